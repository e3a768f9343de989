package sqljob

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

var (
	icebergSource = mapping{"Iceberg", map[string]string{
		"catalog-name": "catalog_name", "hive-conf-dir": "iceberg.hadoop-conf-path", "hadoop-conf-dir": "iceberg.hadoop-conf-path", "tag": "branch",
		"snapshot-id": "use_snapshot_id", "as-of-timestamp": "use_snapshot_timestamp", "start-snapshot-id": "start_snapshot_id", "end-snapshot-id": "end_snapshot_id",
		"start-snapshot-timestamp": "start_snapshot_timestamp", "case-sensitive": "case_sensitive", "monitor-interval": "increment.scan-interval",
	}, readIceberg}
	icebergSink = mapping{"Iceberg", map[string]string{
		"catalog-name": "catalog_name", "hive-conf-dir": "iceberg.hadoop-conf-path", "hadoop-conf-dir": "iceberg.hadoop-conf-path",
		"branch": "iceberg.table.commit-branch", "overwrite-enabled": "overwrite", "write-parallelism": "parallelism",
		"write.upsert.enabled": "iceberg.table.upsert-mode-enabled", "upsert-enabled": "iceberg.table.upsert-mode-enabled",
	}, writeIceberg}

	catalogKeys   = regexp.MustCompile(`^(catalog-impl|uri|warehouse|io-impl|token|credential|scope|oauth2-server-uri|(s3|client|header|rest|jdbc)\..*)$`)
	propertyKeys  = regexp.MustCompile(`^(format-version|(write|commit|history)\..*)$`)
	icebergTuning = regexp.MustCompile(`^(clients|cache-enabled|cache\..*|property-version|split-.*|max-planning-snapshot-count|(write\.)?distribution-mode)$`)
)

// collect moves the options that match a pattern into one block, after some others.
func (p *properties) collect(option string, keys *regexp.Regexp, parts ...string) {
	for _, each := range slices.Clone(p.left) {
		if name := each.key.Text; keys.MatchString(name) && name != "write.upsert.enabled" {
			parts = append(parts, quote(name)+" = "+quote(p.take(name).Text))
		}
	}
	if parts != nil {
		p.set(option, "{ "+strings.Join(parts, ", ")+" }", p.at)
	}
}

// icebergTable has Flink's defaults.
func (p *properties) icebergTable() {
	for _, each := range slices.Clone(p.left) {
		if icebergTuning.MatchString(each.key.Text) {
			p.warn(p.take(each.key.Text).At, "the option %q has no effect", each.key.Text)
		}
	}
	var kind []string
	if written := p.take("catalog-type").Text; written != "" || !p.has("catalog-impl") {
		kind = []string{"type = " + quote(cmp.Or(written, "hive"))}
	}
	p.collect("iceberg.catalog.config", catalogKeys, kind...)
	namespace, name := p.take("catalog-database"), p.take("catalog-table")
	p.set("namespace", quote(cmp.Or(namespace.Text, "default_database")), namespace.At)
	p.set("table", quote(cmp.Or(name.Text, p.table.name.Text)), name.At)
}

func readIceberg(p *properties) {
	p.icebergTable()
	p.pickColumns()
	strategy := p.take("starting-strategy")
	if !strings.EqualFold(p.take("streaming").Text, "true") {
		p.boundedIceberg = append(p.boundedIceberg, p.at)
		return
	}
	if p.unbounded = true; strategy.Text == "" && p.has("start-snapshot-id") {
		p.refuse(p.at, "Flink starts after 'start-snapshot-id', and Nexus at it").Suggest("name the first snapshot to read, and add 'starting-strategy' = 'INCREMENTAL_FROM_SNAPSHOT_ID'")
	}
	p.set("stream_scan_strategy", quote(strings.TrimPrefix(cmp.Or(strategy.Text, "TABLE_SCAN_THEN_INCREMENTAL"), "INCREMENTAL_")), strategy.At)
}

func writeIceberg(p *properties) {
	p.icebergTable()
	p.collect("iceberg.table.auto-create-props", propertyKeys)
	if p.table.key != nil {
		p.set("iceberg.table.primary-keys", quote(strings.Join(p.table.key, ",")), p.at)
	}
	if p.table.partitionBy != nil {
		p.set("iceberg.table.partition-keys", quote(strings.Join(p.table.partitionBy, ",")), p.at)
	}
}
