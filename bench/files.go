package main

import "slices"

// lesser is the size of the many paths that vary a main one.
func (b *bench) lesser() int { return max(b.rows/5, 1) }

func (b *bench) fileScenarios() []scenario {
	large, untidy := orders(b.rows), messy(b.rows/2)
	return b.scenariosOf(
		fileJob{data: large, from: csvForm, api: true},
		fileJob{data: large, from: jsonForm},
		fileJob{data: large, to: jsonForm},
		fileJob{data: large, to: csvForm},
		fileJob{data: untidy, from: csvForm},
		fileJob{data: untidy, from: jsonForm},
		fileJob{data: untidy, to: jsonForm},
		fileJob{data: tenRows(), from: csvForm, api: true},
	)
}

func (b *bench) formatScenarios() []scenario {
	latin, zipped, tarred, partitioned := csvForm.named("Latin-1 CSV"), csvForm.named("CSV in zip"), csvForm.named("CSV in tar"), parquetForm.named("Parquet by status")
	latin.source, latin.reading = latin.source+", encoding = ISO-8859-1", ", encoding = 'latin-1'"
	zipped.archive, zipped.source = "zip", zipped.source+", archive_compress_codec = zip"
	tarred.archive, tarred.source = "tar", tarred.source+", archive_compress_codec = tar"
	partitioned.sink, partitioned.writing = partitioned.sink+", partition_by = [status]", partitioned.writing+", PARTITION_BY (status)"
	both := []form{textForm, csvForm.packed("gzip"), jsonForm.packed("zstd"), parquetWith("none"), parquetWith("zstd"), parquetWith("gzip"), parquetWith("lz4")}
	data := orders(b.lesser())
	jobs := []fileJob{
		{name: "orders: CSV without a schema to Parquet", data: data, from: csvForm, infer: true},
		{name: "orders: JSON without a schema to Parquet", data: data, from: jsonForm, infer: true},
		{data: data},
	}
	for _, from := range slices.Concat(both, []form{latin, zipped, tarred}) {
		jobs = append(jobs, fileJob{data: data, from: from})
	}
	for _, to := range slices.Concat(both, []form{partitioned,
		changeForm("debezium_json", "t AS after, NULL AS before, 'c' AS op, {db: '', schema: '', \"table\": 'orders'} AS source, epoch_ms(now()) AS ts_ms", "after"),
		changeForm("canal_json", "[t] AS data, NULL AS old, 'INSERT' AS type, '' AS database, 'orders' AS \"table\", false AS isDdl, [] AS pkNames, epoch_ms(now()) AS ts", "data[1]"),
		changeForm("maxwell_json", "t AS data, 'insert' AS type, '' AS database, 'orders' AS \"table\", epoch_ms(now()) // 1000 AS ts", "data"),
	}) {
		jobs = append(jobs, fileJob{data: data, to: to})
	}
	few, brotli := orders(max(b.rows/250, 1)), parquetWith("brotli") // DuckDB writes it at its slowest level
	return b.scenariosOf(append(jobs, fileJob{data: orders(max(b.rows/25, 1)), from: brotli}, fileJob{data: few, to: brotli})...)
}

func (b *bench) untunedScenarios() []scenario {
	var jobs []fileJob
	for _, data := range append(untuned(b.lesser()), smallFiles(b.lesser())) {
		jobs = append(jobs, fileJob{data: data, from: csvForm}, fileJob{data: data, from: jsonForm}, fileJob{data: data, to: csvForm})
	}
	tree := nested(b.lesser()) // which CSV cannot hold in a way that both read
	return b.scenariosOf(append(jobs, fileJob{data: tree, from: jsonForm}, fileJob{data: tree, to: jsonForm})...)
}

// growthScenarios repeat the input of three main paths ten times.
func (b *bench) growthScenarios() (scenarios []scenario) {
	data := orders(b.rows)
	for _, j := range []fileJob{
		{name: "CSV to Parquet", from: csvForm},
		{name: "SQL from Parquet", transform: sqlTransform(filterAndFive), query: filterAndFive},
		{name: "GROUP BY", from: csvForm, transform: sqlTransform(byCustomer), query: byCustomer},
	} {
		j.name, j.data, j.alone = "growth: "+j.name, data, true
		usual := b.scenariosOf(j)[0]
		j.times = 10
		tenfold := b.scenariosOf(j)[0]
		scenarios = append(scenarios, scenario{usual.name, usual.rows, func() ([]contender, error) {
			small, err := usual.prepare()
			if err != nil {
				return nil, err
			}
			large, err := tenfold.prepare()
			if err != nil {
				return nil, err
			}
			return append(small, contender{"nexus run, ten times the rows", func() (cost, error) {
				spent, err := large[0].run()
				spent.rows = tenfold.rows
				return spent, err
			}, large[0].check}), nil
		}})
	}
	return scenarios
}
