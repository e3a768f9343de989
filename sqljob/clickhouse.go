package sqljob

import "strings"

var (
	clickHouseNames  = map[string]string{"url": "host", "sink.buffer-flush.max-rows": "bulk_size", "sink.batch-size": "bulk_size", "scan.fetch-size": "batch_size"}
	clickHouseSource = mapping{"Clickhouse", clickHouseNames, func(p *properties) {
		p.databaseAsSchema()
		readTable(p)
	}}
	clickHouseSink = mapping{"Clickhouse", clickHouseNames, writeClickHouse}

	// lookupNames gives ChunJun's name for each of Flink's options.
	lookupNames = map[string]string{
		"lookup.partial-cache.max-rows": "lookup.cache.max-rows", "lookup.partial-cache.expire-after-write": "lookup.cache.ttl",
		"lookup.full-cache.periodic-reload.interval": "lookup.cache-period", "database-name": "schema",
	}
	clickHouseLookup, jdbcLookup = mapping{"ClickhouseLookup", lookupNames, chooseCache}, mapping{"JdbcLookup", lookupNames, chooseCache}
)

func (p *properties) databaseAsSchema() {
	for i, each := range p.left {
		if each.key.Text == "database-name" {
			p.left[i].key.Text = "schema"
		}
	}
}

// writeClickHouse upserts into a table that has a key, as Flink does.
func writeClickHouse(p *properties) {
	p.databaseAsSchema()
	path := p.tablePath()
	if p.set("table", quote(path.Text), path.At); p.table.key != nil {
		p.set("primary_key", list(p.table.key), p.at)
		p.set("support_upsert", "true", p.at)
	}
}

func chooseCache(p *properties) {
	if cache := p.take("lookup.cache"); cache.Text != "" {
		p.set("lookup.cache-type", quote(strings.NewReplacer("PARTIAL", "LRU", "FULL", "ALL").Replace(strings.ToUpper(cache.Text))), cache.At)
	}
}
