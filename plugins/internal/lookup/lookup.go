package lookup

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"nexus/plugins/internal/database"
	"nexus/plugins/internal/expr"
	"nexus/sdk"
	"nexus/table"
)

// Lookup is the transform. All of its input tables share one cache.
type Lookup struct {
	Options
	env        sdk.Env
	table      Table
	on, fields []pair

	// once guards what describe sets.
	once sync.Mutex
	// whole is the table, and selected its key followed by the fields.
	whole, selected *table.Table
	// added are the fields under their new names, and conversions give them their types.
	added       []table.Column
	conversions []expr.Conversion
	// places gives the column of selected for each of added.
	places []int
	cache  cache
	// byRange says that the key is one integer, and that no query for a range of it has failed.
	byRange atomic.Bool
	// turns limits the queries.
	turns chan struct{}
}

// New checks the options.
func New(o Options, env sdk.Env, t Table) (*Lookup, error) {
	var problems sdk.Problems
	l := &Lookup{Options: o, env: env, table: t, on: pairs(o.On, "on", &problems), fields: pairs(o.Fields, "fields", &problems)}
	l.turns = make(chan struct{}, cmp.Or(o.Parallelism, 2*max(env.Parallelism, 1)))
	if len(l.on) == 0 {
		problems = append(problems, o.At("on").Errorf("on is empty").Suggest("write on { input_column = table_column }"))
	}
	if o.Types != nil && o.Types.ID != table.Row {
		problems = append(problems, o.At("types").Errorf("types must be a block").Suggest("write types { photo = bytes }"))
	}
	for option, needs := range map[string]string{"lookup.cache-period": "ALL", "lookup.cache.max-rows": "LRU", "lookup.cache.ttl": "LRU"} {
		if o.Has(option) && o.Cache != needs {
			env.Warn(o.At(option).Warnf("%q has no effect without lookup.cache-type = %s", option, needs))
		}
	}
	return l, problems.Err()
}

// Close implements io.Closer.
func (l *Lookup) Close() error {
	if l.cache != nil {
		l.cache.close()
	}
	return l.table.Close()
}

// Check implements sdk.Checker.
func (l *Lookup) Check(ctx context.Context) error { return l.describe(ctx) }

// find returns the position of a column, in any letter case if there is none of the exact name.
func find(t *table.Table, name string, at sdk.Pos, problems *sdk.Problems) int {
	i := (&database.Table{Definition: t.Definition}).Find(name)
	if i < 0 {
		*problems = append(*problems, at.Errorf("table %s has no column %q", t.Name, name).Among(name, t.ColumnNames()))
	}
	return i
}

func (l *Lookup) describe(ctx context.Context) (err error) {
	l.once.Lock()
	defer l.once.Unlock()
	if l.selected != nil {
		return nil
	}
	var wishes []table.Field
	if l.Types != nil {
		wishes = l.Types.Fields
	}
	if l.whole, err = l.table.Describe(ctx, wishes); err != nil {
		return err
	}
	var problems sdk.Problems
	var columns []int
	for _, p := range l.on {
		if i := find(l.whole, p.right, p.at, &problems); i >= 0 && slices.Contains(columns, i) {
			problems = append(problems, p.at.Errorf("on lists %s twice", p.right).Suggest("compare the other column in a Sql transform"))
		} else {
			columns = append(columns, i)
		}
	}
	wished := map[int]table.Type{}
	for _, f := range wishes {
		wished[find(l.whole, f.Name, l.At("types"), &problems)] = f.Type
	}
	fields := l.fields
	for i, c := range l.whole.Columns {
		if l.Fields == nil && !slices.Contains(columns, i) {
			fields = append(fields, pair{c.Name, c.Name, l.At("fields")})
		}
	}
	l.added, l.conversions, l.places = nil, nil, nil
	for _, f := range fields {
		if i := find(l.whole, f.left, f.at, &problems); i >= 0 {
			if !slices.Contains(columns, i) {
				columns = append(columns, i)
			}
			to, written := wished[i]
			if !written {
				to = l.whole.Columns[i].Type
			}
			problems.Add(l.At("types"), l.add(l.whole.Columns[i], f.right, to, slices.Index(columns, i)))
		}
	}
	if len(problems) == 0 {
		l.selected, l.cache = l.whole.Project(columns, nil), l.newCache()
		key := l.selected.Columns[0]
		l.byRange.Store(len(l.on) == 1 && key.Type.Integer() && key.Native.Type != "year") // MySQL would read the bound 50 as 2050
	}
	return problems.Err()
}

func (l *Lookup) add(c table.Column, name string, to table.Type, place int) error {
	convert := expr.Exactly(c.Type, to)
	if convert == nil {
		return l.At("types").Errorf("the column %s is %s, and cannot be read as %s", c.Name, c.Type, to)
	}
	// It is volatile because the table may change between a row's insert and its delete, or before a replay.
	added := table.Column{Name: name, Type: to, Comment: c.Comment, Volatile: true}
	if to.Equal(c.Type) {
		added.Length, added.Native = c.Length, c.Native
	}
	l.added, l.conversions, l.places = append(l.added, added), append(l.conversions, convert), append(l.places, place)
	return nil
}

// family groups the types whose values can be equal.
func family(t table.Type) table.TypeID {
	switch {
	case t.Numeric() || t.ID == table.Boolean:
		return table.Decimal
	case t.ID == table.Bytes:
		return table.String
	case t.ID == table.Timestamp || t.ID == table.TimestampTZ:
		return table.Date
	}
	return t.ID
}

// Bind implements sdk.Transform.
func (l *Lookup) Bind(ctx context.Context, in *table.Table) ([]*table.Table, sdk.Apply, error) {
	var problems sdk.Problems
	j := &join{Lookup: l}
	for _, p := range l.on {
		j.key = append(j.key, find(in, p.left, p.at, &problems))
	}
	if in.Changelog && len(in.PrimaryKey.Columns) == 0 {
		problems = append(problems, l.At("on").Errorf("%s is a change stream without a key, so a sink could not find a row whose match has changed", in.Name).
			Suggest("give the source's table a primary key"))
	}
	if len(problems) > 0 {
		return nil, nil, problems
	}
	if l.env.Offline {
		return nil, nil, sdk.ErrOffline
	}
	if err := l.describe(ctx); err != nil {
		return nil, nil, err
	}
	for i, p := range l.on {
		from, to := in.Columns[j.key[i]], l.selected.Columns[i]
		reader, err := l.table.Key(l.whole.Index(to.Name), from.Type)
		if from.Type.ID != table.Null && family(from.Type) != family(to.Type) || to.Type.Nested() {
			err = fmt.Errorf("%s is %s, and %s of %s is %s", from.Name, from.Type, to.Name, l.whole.Name, to.Type)
		}
		if j.readers = append(j.readers, reader); err != nil {
			problems = append(problems, p.at.Errorf("%v", err).Suggest("convert the input's column with a CAST in a Sql transform"))
		}
	}
	j.out = l.output(in, &problems)
	return []*table.Table{j.out}, j.apply, problems.Err()
}

func (l *Lookup) output(in *table.Table, problems *sdk.Problems) *table.Table {
	out := in.Project(in.All(), nil)
	out.StrayDeletes = in.StrayDeletes || in.Changelog && l.Join == "inner"
	for _, c := range l.added {
		if slices.ContainsFunc(out.Columns, func(other table.Column) bool { return other.Name == c.Name }) {
			*problems = append(*problems, l.At("fields").Errorf("the rows already have a column %q", c.Name).Suggest("rename the table's with fields { %s = other_%[1]s }", c.Name))
		} else if database.WithIdentity(out, c.Name) >= 0 {
			c.ID = c.Name + "#found"
		}
		out.Columns = append(out.Columns, c)
	}
	key, unique := l.selected.ColumnNames()[:len(l.on)], database.RowKey(&l.whole.Definition).Names()
	single := len(unique) > 0 && !slices.ContainsFunc(unique, func(name string) bool { return !slices.Contains(key, name) })
	if !single && !in.Changelog { // several matches would share the key, and a sink would keep one of them
		out.PrimaryKey = table.Key{}
		out.Constraints = slices.DeleteFunc(out.Constraints, func(k table.Key) bool { return k.Type == table.UniqueKey })
	}
	return out
}
