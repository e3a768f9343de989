// Package jdbclookup is the JdbcLookup transform.
package jdbclookup

import (
	"context"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/google/uuid"

	"nexus/plugins/internal/database"
	"nexus/plugins/internal/expr"
	"nexus/plugins/internal/jdbc"
	"nexus/plugins/internal/lookup"
	"nexus/sdk"
	"nexus/table"
)

// Plugin is the JdbcLookup transform.
var Plugin = sdk.NewTransform("JdbcLookup", "Adds the columns of the matching rows of a MySQL, MariaDB, PostgreSQL or SQLite table.", open)

// Options are the options of the JdbcLookup transform.
type Options struct {
	Connection jdbc.Options `inline:"true"`
	lookup.Options
}

type dimension struct {
	*jdbc.Pool
	options lookup.Options
	env     sdk.Env
	stored  *table.Table
}

func open(o Options, env sdk.Env) (sdk.Transform, error) {
	pool, err := jdbc.NewPool(&o.Connection, env, sdk.SourceRole)
	if err != nil {
		return nil, err
	}
	return lookup.New(o.Options, env, &dimension{Pool: pool, options: o.Options, env: env})
}

func (d *dimension) Describe(ctx context.Context, _ []table.Field) (*table.Table, error) {
	name := d.Resolve("", strings.TrimPrefix(d.options.Schema+"."+d.options.Table, "."))
	err := d.With(ctx, jdbc.Use{Database: name.Database, Patient: d.env.Resumed}, func(conn database.Conn) error {
		found, err := conn.Describe(ctx, name)
		if found != nil {
			d.stored = &table.Table{Definition: found.Definition}
		} else if err == nil {
			err = database.NoTable(ctx, conn, name, d.options.At("table-name"))
		}
		return err
	})
	return d.stored, err
}

func (d *dimension) Key(column int, from table.Type) (lookup.KeyReader, error) {
	c := d.stored.Columns[column]
	convert := expr.Exactly(from, c.Type)
	// SQLite keeps these in any spelling, so it could not find them. Floats have values that SQL cannot spell.
	loose := d.System == database.SQLite && (c.Type.ID == table.Decimal || c.Type.ID >= table.Time)
	if convert == nil || loose || c.Type.ID == table.Float || c.Type.ID == table.Double {
		return nil, fmt.Errorf("%s is %s, and cannot be looked up by a %s", c.Name, c.Type, from)
	}
	return func(values arrow.Array) (arrow.Array, error) {
		converted, _ := convert(values) // what the column cannot hold matches nothing
		if c.Type.ID == table.String && (d.System == database.PostgreSQL || c.Native.Type == "uuid") {
			converted = storable(table.View(c.Type, converted), c.Native.Type == "uuid")
		}
		return converted, nil
	}, nil
}

// storable leaves out the strings that would fail the whole query, and spells a UUID as its column does.
func storable(v table.Vector, uuids bool) arrow.Array {
	b := table.NewBuilder(v.Type)
	for row := range v.Len() {
		if v.IsNull(row) || strings.Contains(string(v.Bytes(row)), "\x00") {
			b.Null()
		} else if !uuids {
			b.Copy(&v, row)
		} else if id, err := uuid.ParseBytes(v.Bytes(row)); err == nil {
			b.String(id.String())
		} else {
			b.Null()
		}
	}
	return b.Finish()
}

func (d *dimension) Select(ctx context.Context, selected *table.Table, wanted lookup.Wanted, emit func(table.Batch) error) error {
	return d.With(ctx, jdbc.Use{Database: d.stored.Name.Database, UTC: true}, func(conn database.Conn) error {
		selection := database.Selection{From: d.stored.Name}
		if wanted.Range != nil {
			selection.Where = []string{wanted.Range.Of(conn.Syntax().Quote(selected.Columns[0].Name))}
		} else if wanted.Keys.Len() > 0 {
			selection.Where = []string{in(conn.Syntax(), wanted.Keys)}
		}
		reader := &database.Reader{Rows: table.NewRows(selected), MostRows: d.options.FetchRows, MostBytes: d.env.BytesPerBatch(selected), Full: emit}
		return conn.Select(ctx, selection, reader)
	})
}

func in(syntax *database.Syntax, keys table.Batch) string {
	var names []string
	var spellers []lookup.Speller
	for i, c := range keys.Table.Columns {
		name, v, literal := syntax.Quote(c.Name), keys.Vector(i), syntax.Literal(database.Field{Type: c.Type, To: c})
		switch isString, isSQLite := c.Type.ID == table.String, syntax.System == database.SQLite; {
		case isSQLite && isString: // its syntax has no quoting, since all its other values are bound
			literal = database.Between("CAST(x'", database.Text(table.Of(table.Bytes)), "' AS TEXT)")
		case isSQLite && c.Type.ID == table.Bytes:
			literal = database.Between("x'", literal, "'")
		case isSQLite && c.Type.ID == table.Date:
			literal = database.Between("'", literal, "'")
		case isString && syntax.System == database.PostgreSQL && c.Native.Type != "uuid":
			name += "::text" // an enum or an address would refuse other text
		case isString && c.Native.Collation != "" && syntax.System == database.MySQL: // a narrow character set would too
			literal = database.Between("CONVERT(", literal, " USING "+c.Native.Charset+") COLLATE "+c.Native.Collation)
		}
		names, spellers = append(names, name), append(spellers, func(dst []byte, row int) []byte { return literal(dst, v, row) })
	}
	return lookup.In(strings.Join(names, ", "), spellers, keys.Len())
}
