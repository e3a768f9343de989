package main

import "fmt"

const byCustomer = "SELECT customer_id, COUNT(*) AS orders, SUM(price) AS spent, MAX(quantity) AS most FROM orders GROUP BY customer_id"

// In these, Nexus writes its results, in STREAMING every change of them, and Flink drops them.
func (b *bench) aggregateScenarios() []scenario {
	flink := func(mode string) func(string) contender {
		return func(in string) contender {
			return contender{name: "Flink", run: func() (cost, error) {
				return b.lessStart(in, func(in string) (cost, error) { return b.flinkAggregate(mode, in) })
			}}
		}
	}
	batch := selection("GROUP BY: 100,000 keys, batch", orders(b.rows), csvForm, byCustomer)
	batch.jvm = flink("BATCH")
	stream := selection("GROUP BY: 100,000 keys, streaming", orders(b.rows), csvForm, byCustomer)
	stream.env, stream.jvm, stream.alone = "job.mode = STREAMING, checkpoint.interval = 2s", flink("STREAMING"), true
	stream.transform += "\nRowKindExtractor {}"
	stream.result = "SELECT * EXCLUDE (row_kind) FROM written QUALIFY row_number() OVER (PARTITION BY customer_id ORDER BY orders DESC) = 1"
	return b.scenariosOf(batch, stream,
		selection("GROUP BY: ten rows", tenRows(), csvForm, byCustomer),
		selection("GROUP BY: 100,000 text keys", textKeys(b.lesser()), csvForm, byCustomer),
		selection("GROUP BY: distinct values", orders(b.lesser()), csvForm,
			"SELECT status, substring(sku, 1, 6) AS p, COUNT(DISTINCT quantity) AS d, MIN(email) AS e FROM orders GROUP BY status, p"),
		fileJob{name: "GROUP BY: hourly windows", data: orders(b.lesser()), from: csvForm,
			transform: sqlTransform("SELECT status, window_start, COUNT(*) AS n, SUM(price) AS spent " +
				"FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(created_at), INTERVAL '1' HOUR)) GROUP BY status, window_start, window_end"),
			query: "SELECT status, date_trunc('hour', created_at) AS window_start, COUNT(*) AS n, SUM(price) AS spent FROM orders GROUP BY ALL"},
	)
}

// flinkAggregate has mini-batches and two phases, its fast settings for a stream. It cannot skip a header, so that line is a group of NULLs.
func (b *bench) flinkAggregate(mode, folder string) (cost, error) {
	command, err := b.flinkCommand(mode,
		fmt.Sprintf(`CREATE TABLE orders (id BIGINT, customer_id INT, sku STRING, status STRING, quantity INT, price DECIMAL(12,2), weight DOUBLE, created_at STRING,
			email STRING, note STRING) WITH ('connector' = 'filesystem', 'path' = '%s', 'format' = 'csv', 'csv.ignore-parse-errors' = 'true')`, folder),
		"CREATE TABLE nowhere (a INT, b BIGINT, c DECIMAL(38,2), d INT) WITH ('connector' = 'blackhole')", "INSERT INTO nowhere "+byCustomer)
	if err != nil {
		return cost{}, err
	}
	if mode == "STREAMING" {
		command.Args = append([]string{command.Args[0], "-Dtable.exec.mini-batch.enabled=true", "-Dtable.exec.mini-batch.allow-latency=2s", "-Dtable.exec.mini-batch.size=500000"}, command.Args[1:]...)
	}
	return timeCommand(command)
}
