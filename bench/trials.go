package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"nexus/internal/duckdb"
)

// trialScenarios time the plugins that are for trying a job out.
func (b *bench) trialScenarios() []scenario {
	return []scenario{
		{"FakeSource to Parquet", b.rows, b.fakers},
		{"Parquet to Console", b.lesser(), b.printers},
		{"Parquet to Assert", b.rows, b.asserters},
	}
}

// expect fails unless a query gives one row with these values.
func expect(query string, want ...string) error {
	result, err := duckdb.Query(query)
	if err == nil && strings.Join(result.Rows[0], ", ") != strings.Join(want, ", ") {
		return fmt.Errorf("%s gives %s, not %s", query, result.Rows[0], want)
	}
	return err
}

func (b *bench) fakers() ([]contender, error) {
	job := fmt.Sprintf("source { FakeSource { row.num = %d, string.length = 16, int.max = 1000, double.max = 1\n"+
		"schema { fields { a = bigint, b = int, c = double, d = string, e = timestamp } } } }\n%s", b.rows, parquetForm.sinkBlock(b.output()))
	query := fmt.Sprintf("SELECT (hash(i) >> 1)::BIGINT a, (random() * 1000)::INT b, random() c, hex(hash(-i) | (1::UBIGINT << 63)) d, "+
		"make_timestamp(1577836800000000 + (random() * 189000000)::BIGINT * 1000000) e FROM range(%d) r(i)", b.rows)
	check := func() error {
		return expect("SELECT count(*), count(*) FILTER (a >= 0 AND b BETWEEN 0 AND 1000 AND c BETWEEN 0 AND 1 AND length(d) = 16 AND year(e) BETWEEN 2020 AND 2025), "+
			"approx_count_distinct(d) > count(*) / 2 FROM "+parquetForm.scan(dataset{}, b.output(), false), fmt.Sprint(b.rows), fmt.Sprint(b.rows), "True")
	}
	return []contender{
		{"nexus run", func() (cost, error) { return b.commandLine(job) }, check},
		{"DuckDB", func() (cost, error) { return duck(parquetForm.copyTo(query, b.output())) }, check},
	}, nil
}

// printers write JSON to one file.
func (b *bench) printers() ([]contender, error) {
	data := orders(b.lesser())
	in, err := parquetForm.folder(data)
	printed, all := filepath.Join(b.output(), "printed.json"), "FROM "+parquetForm.scan(data, in, false)
	run := func() (cost, error) {
		path, err := b.writeJob(parquetForm.sourceBlock(data, in, false) + "sink { Console {} }")
		if err = cmp.Or(err, os.Mkdir(b.output(), 0o755)); err != nil {
			return cost{}, err
		}
		out, err := os.Create(printed)
		if err != nil {
			return cost{}, err
		}
		defer out.Close()
		command, start := b.nexusRun(path), time.Now()
		command.Stdout = out
		if err := command.Run(); err != nil {
			return cost{}, err
		}
		return costOf(command.ProcessState, time.Since(start)), nil
	}
	check := func() error {
		return same(all, fmt.Sprintf("SELECT unnest(from_json(line[instr(line, '{'):], '%s')) FROM read_csv(%s, delim = '\x01', quote = '', header = false, columns = {line: VARCHAR})",
			data.jsonShape(), duckdb.Quote(printed)))
	}
	return []contender{{"nexus run", run, check}, {"DuckDB", func() (cost, error) {
		if err := os.Mkdir(b.output(), 0o755); err != nil {
			return cost{}, err
		}
		return duck(fmt.Sprintf("COPY (%s) TO %s (FORMAT json)", all, duckdb.Quote(printed)))
	}, check}}, cmp.Or(err, warm(in))
}

// asserters check as they run.
func (b *bench) asserters() ([]contender, error) {
	data := orders(b.rows)
	in, err := parquetForm.folder(data)
	job := parquetForm.sourceBlock(data, in, false) + fmt.Sprintf(`transform { Filter { include_fields = [quantity, price, note] } }
		sink { Assert { rules { row_rules = [{ rule_type = MIN_ROW, rule_value = %d }, { rule_type = MAX_ROW, rule_value = %[1]d }]
		field_rules = [{ field_name = quantity, field_value = [{ rule_type = MIN, rule_value = 1 }, { rule_type = NOT_NULL }] }
		{ field_name = price, field_value = [{ rule_type = MAX, rule_value = 10000 }] }
		{ field_name = note, field_value = [{ rule_type = MAX_LENGTH, rule_value = 53 }] }] } } }`, b.rows)
	query := fmt.Sprintf("SELECT if(count(*) FILTER (quantity > 0 AND price <= 10000 AND length(note) <= 53) = %d, true, error('a rule is broken')) FROM %s",
		b.rows, parquetForm.scan(data, in, false))
	return []contender{
		{name: "nexus run", run: func() (cost, error) { return b.commandLine(job) }},
		{name: "DuckDB", run: func() (cost, error) { return duck(query) }},
	}, cmp.Or(err, warm(in))
}
