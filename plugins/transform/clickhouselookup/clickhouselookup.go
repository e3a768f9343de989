// Package clickhouselookup is the ClickhouseLookup transform.
package clickhouselookup

import (
	"context"
	"fmt"
	"slices"

	"nexus/plugins/internal/clickhouse"
	"nexus/plugins/internal/database"
	"nexus/plugins/internal/lookup"
	"nexus/sdk"
	"nexus/table"
)

// Plugin is the ClickhouseLookup transform.
var Plugin = sdk.NewTransform("ClickhouseLookup", "Adds the columns of the matching rows of a ClickHouse table.", open)

// Options are the options of the ClickhouseLookup transform.
type Options struct {
	URL      string            `option:"url" alias:"host" required:"true" doc:"The JDBC URL, such as jdbc:clickhouse://localhost:8123/default."`
	User     string            `option:"username" alias:"user" tuning:"true" doc:"The user's name; default by default."`
	Password sdk.Secret        `option:"password" doc:"The user's password."`
	Config   map[string]string `option:"clickhouse.config" tuning:"true" credentials:"true" doc:"Parameters of the connection, such as ssl, and settings for the server."`
	lookup.Options
}

type dimension struct {
	*clickhouse.Client
	options lookup.Options
	server  *clickhouse.Server
	stored  *clickhouse.Table
	columns []clickhouse.Column
}

func open(o Options, env sdk.Env) (sdk.Transform, error) {
	client, err := clickhouse.NewClient(clickhouse.Login{At: o.At("url"), Address: o.URL, User: o.User, Password: o.Password, Parameters: o.Config}, "", env)
	if err != nil {
		return nil, err
	}
	return lookup.New(o.Options, env, &dimension{Client: client, options: o.Options})
}

func (d *dimension) Try(ctx context.Context, work func() error) error {
	return d.Patience.Try(ctx, work)
}

func (d *dimension) Describe(ctx context.Context, wishes []table.Field) (_ *table.Table, err error) {
	name := d.Resolve(d.options.Schema, d.options.Table)
	if d.server, err = d.Connect(ctx); err != nil {
		return nil, err
	}
	if d.stored, err = d.server.Describe(ctx, name); err != nil {
		return nil, database.Settled(err)
	}
	if d.stored == nil {
		return nil, d.options.At("table-name").Errorf("there is no table %s", name).Among(name.Table, d.server.Tables(ctx, name.Database))
	}
	for _, wish := range wishes {
		if i := d.stored.Find(wish.Name); i >= 0 {
			d.stored.Columns[i].Type.ReadLike(wish.Type)
		}
	}
	d.columns = slices.DeleteFunc(slices.Clone(d.stored.Columns), d.stored.Bookkeeping)
	t := clickhouse.TableOf(name, d.columns)
	if d.stored.Replaces() && !d.stored.Distributed && !slices.Contains(database.KeyIndexes(t, d.stored.SortingKey), -1) {
		t.PrimaryKey = table.KeyOf("", d.stored.SortingKey...)
	}
	return t, nil
}

func (d *dimension) Key(column int, from table.Type) (lookup.KeyReader, error) {
	c := d.columns[column]
	if !c.Type.Comparable() {
		return nil, fmt.Errorf("%s is %s, which cannot be a key", c.Name, c.Type.Declared)
	}
	return d.server.KeyReader(from, c)
}

func (d *dimension) Select(ctx context.Context, selected *table.Table, wanted lookup.Wanted, emit func(table.Batch) error) error {
	selection := clickhouse.Selection{Table: selected, From: d.stored.Live()}
	for _, c := range selected.Columns {
		selection.Columns = append(selection.Columns, d.stored.Columns[d.stored.Find(c.Name)])
	}
	if wanted.Range != nil {
		selection.From = d.stored.Live(wanted.Range.Of(clickhouse.Quote(selected.Columns[0].Name)))
	} else if wanted.Keys.Len() > 0 {
		selection.From = d.stored.Live(d.among(selection.Columns, wanted.Keys))
	}
	err := d.server.SelectAll(ctx, selection, emit)
	if clickhouse.NotText(err) {
		return sdk.Permanent(fmt.Errorf("%w; read it with types { column = bytes }", err))
	}
	return err
}

func (d *dimension) among(columns []clickhouse.Column, keys table.Batch) string {
	vectors := keys.Vectors()
	if condition, ok := clickhouse.AmongIntegers(columns[0], &vectors[0]); ok && len(vectors) == 1 {
		return condition
	}
	spellers := make([]lookup.Speller, len(vectors))
	for i := range vectors {
		spellers[i] = d.server.Speller(columns[i], &vectors[i])
	}
	return lookup.In(clickhouse.List(clickhouse.Quote, keys.Table.ColumnNames()), spellers, keys.Len())
}
