package jdbc

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"nexus/plugins/internal/database"
	"nexus/plugins/internal/jdbc"
	"nexus/sdk"
	"nexus/table"
)

// input is one table or query.
type input struct {
	TableOptions
	// stored has the columns as they are read, and shown as they are emitted.
	stored, shown *table.Table
	// query is empty where a table is read as it is, and order nil where it cannot be read in ranges.
	query string
	order *database.Order
}

var (
	startsWithWhere = regexp.MustCompile(`(?i)^where\b`)
	// spansRows finds what makes a condition mean something else for a part of the rows.
	spansRows = regexp.MustCompile(`(?i)\b(limit|offset|fetch|group\s+by|order\s+by)\b`)
	// plainSelect is a query that only picks columns of a table.
	plainSelect = regexp.MustCompile("(?is)^\\s*select\\s+(?:\\*|(?:[\\w`\"]+\\s*,\\s*)*[\\w`\"]+)\\s+from\\s+([\\w.`\"]+)\\s*$")
)

func (s *source) describe(ctx context.Context, block TableOptions) (inputs []*input, err error) {
	name := table.Name{Table: s.env.Output}
	if block.Path != "" && !block.Regex {
		name = s.pool.Resolve("", block.Path)
	}
	err = s.pool.With(ctx, jdbc.Use{Database: name.Database, Patient: s.env.Resumed}, func(conn database.Conn) (err error) {
		names := []table.Name{name}
		if inputs = nil; block.Regex {
			if names, err = matching(ctx, conn, block); err != nil {
				return err
			}
		}
		for _, name := range names {
			in := &input{TableOptions: block, query: database.Bare(block.Query, s.pool.System)}
			if err := s.complete(ctx, conn, in, name); err != nil {
				return err
			}
			inputs = append(inputs, in)
		}
		return nil
	})
	return inputs, err
}

func matching(ctx context.Context, conn database.Conn, block TableOptions) ([]table.Name, error) {
	var pattern sdk.Pattern
	all, err := conn.Tables(ctx)
	if err != nil || pattern.UnmarshalText([]byte(block.Path)) != nil {
		return nil, err
	}
	names := slices.DeleteFunc(all, func(name table.Name) bool {
		matched, _ := pattern.Match(name.String())
		within, _ := pattern.Match(table.Name{Schema: name.Schema, Table: name.Table}.String())
		return !matched && (!within || name.Schema == "") || name.Table == database.CommitsTable
	})
	if len(names) == 0 {
		return nil, block.At("table_path").Errorf("no table that the user may read matches %s", block.Path).Suggest("write a pattern for the whole path, such as shop.order_.*")
	}
	return names, nil
}

func (s *source) complete(ctx context.Context, conn database.Conn, in *input, name table.Name) error {
	var found *database.Table
	var err error
	if in.Path != "" {
		if found, err = conn.Describe(ctx, name); err != nil {
			return err
		}
	}
	switch {
	case in.query != "":
		err = s.describeQuery(ctx, conn, in, name, found)
	case found == nil:
		err = database.NoTable(ctx, conn, name, in.At("table_path"))
	default:
		in.stored = &table.Table{Definition: found.Definition}
	}
	if err != nil {
		return err
	}
	if in.Column != "" {
		i := (&database.Table{Definition: in.stored.Definition}).Find(in.Column)
		if i < 0 {
			return in.At("partition_column").Errorf("%s has no column %q", in.stored.Name, in.Column).Among(in.Column, in.stored.ColumnNames())
		}
		in.Column = in.stored.Columns[i].Name
	}
	if in.stored.PrimaryKey = database.RowKey(&in.stored.Definition); in.query == "" {
		in.order = database.NewOrder(conn.Syntax(), in.stored)
	}
	if in.shown = in.stored; s.BlobText {
		in.shown = &table.Table{Definition: in.stored.Definition}
		in.shown.Columns = slices.Clone(in.stored.Columns)
		for i, c := range in.shown.Columns {
			if c.Type.ID == table.Bytes {
				in.shown.Columns[i].Type = table.Of(table.String)
			}
		}
	}
	return nil
}

// describeQuery reads a query that only picks columns as its table, which has a key and can be cut.
func (s *source) describeQuery(ctx context.Context, conn database.Conn, in *input, name table.Name, named *database.Table) error {
	columns, err := conn.DescribeQuery(ctx, in.query)
	if database.Failed(err, database.Rejected, database.BadValue) {
		return in.At("query").Errorf("the server refuses the query: %v", err)
	} else if err != nil {
		return err
	}
	in.stored = &table.Table{Definition: table.Definition{Name: name, Columns: columns}}
	names := in.stored.ColumnNames()
	for i, column := range names {
		if slices.Contains(names[:i], column) {
			return in.At("query").Errorf("the query has two columns named %q", column).Suggest("rename one with AS")
		}
	}
	if len(columns) == 0 {
		return in.At("query").Errorf("the query returns no columns").Suggest("write a SELECT")
	}
	parts := plainSelect.FindStringSubmatch(in.query)
	if parts == nil {
		return nil
	}
	if s.pool.System == database.PostgreSQL && !strings.Contains(parts[1], `"`) {
		parts[1] = strings.ToLower(parts[1])
	}
	from := s.pool.Resolve(name.Database, parts[1])
	if s.pool.System == database.MySQL {
		from = s.pool.Resolve("", parts[1])
	}
	if in.Path == "" {
		if named, err = conn.Describe(ctx, from); err != nil && !database.Failed(err, database.Rejected) { // the query needs no catalog
			return err
		}
	}
	if named == nil || named.Name != from {
		return nil
	}
	whole := &table.Table{Definition: named.Definition}
	if picked := database.KeyIndexes(whole, names); !slices.Contains(picked, -1) {
		in.stored, in.query = whole.Project(picked, nil), ""
	}
	return nil
}
