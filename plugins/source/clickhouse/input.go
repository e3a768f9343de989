package clickhouse

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"nexus/plugins/internal/clickhouse"
	"nexus/plugins/internal/database"
	"nexus/plugins/internal/flaw"
	"nexus/sdk"
	"nexus/table"
)

// input is one table or query.
type input struct {
	TableOptions
	server *clickhouse.Server
	// stored is nil for a query.
	stored     *clickhouse.Table
	columns    []clickhouse.Column
	table      *table.Table
	conditions []string
}

// from is what follows FROM to read the rows that meet one more condition, which may be empty.
func (in *input) from(condition string) string {
	conditions := slices.Clip(in.conditions)
	if condition != "" {
		conditions = append(conditions, condition)
	}
	if in.stored != nil {
		return in.stored.Live(conditions...)
	}
	return "(" + strings.TrimRight(in.Query, "; \t\r\n") + "\n)" + clickhouse.Where(conditions)
}

var firstFrom = regexp.MustCompile("(?i)\\bfrom\\s+([\\w.`]+)(?:[\\s;]|$)")

func (s *source) describe(ctx context.Context, server *clickhouse.Server, block TableOptions) (_ *input, err error) {
	in, name := &input{TableOptions: block, server: server}, table.Name{Table: s.env.Output}
	if block.Path != "" {
		name = s.client.Resolve("", block.Path)
	} else if from := firstFrom.FindStringSubmatch(block.Query); from != nil {
		name = s.client.Resolve("", from[1])
	}
	if block.Query == "" {
		err = in.describeTable(ctx, name)
	} else if in.columns, err = server.DescribeQuery(ctx, in.from("")); database.Failed(err, database.Rejected) {
		err = block.At("sql").Errorf("the server refuses the query: %v", err)
	}
	if err != nil {
		return nil, err
	}
	binary, err := sdk.Columns(clickhouse.TableOf(name, in.columns), block.Binary, block.At("binary_fields"))
	if err != nil {
		return nil, err
	}
	for i, c := range in.columns {
		c.Type.Binary, c.Type.WallClock = slices.Contains(binary, i), s.Connection.Zone != ""
		if slices.ContainsFunc(in.columns[:i], func(other clickhouse.Column) bool { return other.Name == c.Name }) {
			return nil, block.At("sql").Errorf("the query has two columns named %q", c.Name).Suggest("rename one with AS")
		}
	}
	in.table = clickhouse.TableOf(name, in.columns)
	if in.stored != nil && in.stored.Replaces() && !slices.Contains(database.KeyIndexes(in.table, in.stored.SortingKey), -1) {
		in.table.PrimaryKey = table.KeyOf("", in.stored.SortingKey...)
	}
	if strings.TrimSpace(block.Filter) == "" {
		return in, nil
	}
	in.conditions = append(in.conditions, block.Filter)
	if _, err = server.Texts(ctx, "SELECT 'row' FROM "+in.from("")+" LIMIT 0"); database.Failed(err, database.Rejected) {
		err = block.At("filter_query").Errorf("the server refuses the filter: %v", err)
	}
	return in, err
}

func (in *input) describeTable(ctx context.Context, name table.Name) (err error) {
	if in.stored, err = in.server.Describe(ctx, name); err != nil {
		return err
	}
	if in.stored == nil {
		return in.At("table_path").Errorf("there is no table %s", name).Among(name.Table, in.server.Tables(ctx, name.Database))
	}
	in.columns = slices.DeleteFunc(slices.Clone(in.stored.Columns), func(c clickhouse.Column) bool { return c.Generated || in.stored.Bookkeeping(c) })
	switch {
	case len(in.Partitions) == 0:
	case in.stored.PartitionKey == "":
		return in.At("partition_list").Errorf("%s has no partitions", name).Suggest("remove the option, or use filter_query")
	default:
		spell := func(partition string) string { return clickhouse.Literal(strings.Trim(partition, "'")) } // old servers show a date in quotes
		in.conditions = append(in.conditions, fmt.Sprintf("toString((%s)) IN (%s)", in.stored.PartitionKey, clickhouse.List(spell, in.Partitions)))
	}
	return nil
}

// cut returns conditions that deal the rows into ranges of the first column of the sorting key, which the
// server's index finds. The bounds come from a sample that the server sorts.
func (s *source) cut(ctx context.Context, in *input) ([]string, error) {
	const leastRows, mostRows, sharesPerReader, samplesPerSplit, mostSplits = 100_000, 4_000_000, 2, 32, 10_000
	if in.stored == nil || !strings.HasSuffix(in.stored.Engine, "MergeTree") {
		return []string{""}, nil
	}
	unmerged := clickhouse.Path(in.stored.Name) + clickhouse.Where(in.conditions)
	counted, err := in.server.Texts(ctx, "SELECT toString(count()) FROM "+unmerged)
	rows := database.FirstNumber(counted)
	s.env.Meters.Estimate(in.table.Name, rows)
	splits := min(max(rows/mostRows, min(rows/leastRows, int64(sharesPerReader*s.env.Parallelism))), mostSplits)
	at := slices.IndexFunc(in.stored.Columns, func(c clickhouse.Column) bool {
		return len(in.stored.SortingKey) > 0 && c.Name == in.stored.SortingKey[0] && c.Type.Sortable()
	})
	if err != nil || splits < 2 || at < 0 {
		return []string{""}, err
	}
	key := clickhouse.Column{Name: in.stored.Columns[at].Name, Type: clickhouse.ParseType(in.stored.Columns[at].Type.Declared)}
	quoted, columns := clickhouse.Quote(key.Name), []clickhouse.Column{key}
	sample := clickhouse.Selection{Columns: columns, Table: clickhouse.TableOf(in.stored.Name, columns), From: clickhouse.Path(in.stored.Name) +
		clickhouse.Where(append(slices.Clip(in.conditions), fmt.Sprintf("rand() %% %d = 0", rows/splits/samplesPerSplit))) + " ORDER BY " + quoted}
	var values []string
	err = in.server.Select(ctx, sample, func(b table.Batch, failures []flaw.Value) error {
		spell := in.server.Speller(key, b.Vector(0))
		for row := 0; row < b.Len() && failures == nil; row++ {
			if literal := spell(nil, row); len(literal) < 1<<10 {
				values = append(values, string(literal))
			}
		}
		return nil
	})
	var conditions []string
	from := "1"
	for i, last := samplesPerSplit, ""; i < len(values)-samplesPerSplit/2; i += samplesPerSplit {
		if values[i] != last {
			conditions = append(conditions, fmt.Sprintf("%s AND %s < %s", from, quoted, values[i]))
			from, last = quoted+" >= "+values[i], values[i]
		}
	}
	return append(conditions, from), err
}
