package fake

import (
	"slices"
	"strings"
	"time"

	"nexus/plugins/internal/format"
	"nexus/plugins/internal/scalar"
	"nexus/sdk"
	"nexus/table"
)

// fakeTable is one table of the source.
type fakeTable struct {
	*TableOptions
	table *table.Table
}

var kinds = map[string]table.Kind{
	"INSERT": table.Insert, "UPDATE_BEFORE": table.UpdateBefore, "UPDATE_AFTER": table.UpdateAfter, "DELETE": table.Delete,
}

// newTables returns the tables of one block, after checking that its rows can be made.
func newTables(o *TableOptions, env sdk.Env) ([]*fakeTable, error) {
	if o.Schema == nil {
		return nil, o.At("schema").Errorf(`FakeSource needs the option "schema"`).Suggest("add schema { fields { id = bigint } }")
	}
	declared, err := o.Schema.BuildDeclared(env.Output)
	if err != nil {
		return nil, err
	}
	declared.Changelog = slices.ContainsFunc(o.Rows, func(r Row) bool { return r.Kind != "INSERT" })
	first := &fakeTable{o, declared}
	if o.Rows != nil {
		_, err = first.given(time.Now())
		first.warnBesideRows(env)
	} else if err = first.checkLimits(env); err == nil {
		_, err = first.newGenerator(0, time.Now())
	}
	if len(o.TableNames) == 0 {
		return []*fakeTable{first}, err
	}
	var tables []*fakeTable
	for _, name := range o.TableNames {
		named := &table.Table{Definition: declared.Definition}
		named.Name = table.ParseName(name)
		tables = append(tables, &fakeTable{o, named})
	}
	return tables, err
}

func (t *fakeTable) warnBesideRows(env sdk.Env) {
	for _, option := range sdk.Listed[TableOptions](t.Written) {
		agrees := option == "row.num" && t.RowCount == t.perLane()
		if !agrees && option != "schema" && option != "rows" && option != "table-names" {
			env.Warn(t.At(option).Warnf("%q has no effect beside rows", option))
		}
	}
}

func (t *fakeTable) perLane() int64 {
	if t.Rows != nil {
		return int64(len(t.Rows))
	}
	return t.RowCount
}

// literal parses a written value. CURRENT_TIMESTAMP and its kin are now, on this machine's wall clock.
func literal(b *table.Builder, v *sdk.Value, now time.Time) error {
	layout, isTime := map[table.TypeID]string{
		table.Date: time.DateOnly, table.Time: "15:04:05.999999", table.Timestamp: "2006-01-02T15:04:05.999999",
		table.TimestampTZ: "2006-01-02T15:04:05.999999Z07:00",
	}[b.Type.ID]
	if isTime && slices.Contains([]string{"CURRENT_TIMESTAMP", "CURRENT_DATE", "CURRENT_TIME"}, strings.ToUpper(v.Text)) {
		return scalar.NewParser(b.Type, scalar.Style{})(b, []byte(now.Format(layout)))
	}
	if b.Type.ID == table.String && v.Scalar() {
		b.String(v.Text)
		return nil
	}
	return format.NewJSONParser(b.Type)(b, v.AppendJSON(nil))
}

// given returns the rows that the job writes out.
func (t *fakeTable) given(now time.Time) (table.Batch, error) {
	rows := table.NewRows(t.table)
	var problems sdk.Problems
	for _, row := range t.Rows {
		values := row.Fields.Items
		if len(row.Fields.Fields) > 0 { // by name
			values = make([]*sdk.Value, len(t.table.Columns))
			for _, f := range row.Fields.Fields {
				if column, err := sdk.Columns(t.table, []string{f.Key}, f.Pos); err != nil {
					problems.Add(f.Pos, err)
				} else {
					values[column[0]] = f.Value
				}
			}
		}
		if len(values) != len(t.table.Columns) {
			problems = append(problems, row.Fields.Pos.Errorf("the row has %d values, and the schema %d columns", len(values), len(t.table.Columns)).
				Suggest("write one value for each column, or null"))
			continue
		}
		for i, v := range values {
			if v == nil {
				rows.Columns[i].Null()
			} else if err := literal(rows.Columns[i], v, now); err != nil {
				problems = append(problems, v.Pos.Errorf("column %q: %v", t.table.Columns[i].Name, err))
			}
		}
		rows.End(kinds[row.Kind])
	}
	if problems.Failed() {
		return table.Batch{}, problems
	}
	return rows.Batch(), nil
}

func (t *fakeTable) readGiven(w work, now time.Time, env sdk.Env, out sdk.Emitter[work]) error {
	all, err := t.given(now)
	if err != nil {
		return err
	}
	all.Meta = numbered{t.table.Name, 0}
	for w.From < w.To {
		from := int(w.From % t.perLane())
		to := min(all.Len(), from+env.BatchRows)
		if to < all.Len() && all.Kind(to-1) == table.UpdateBefore { // an update stays in one batch
			to++
		}
		w.From += int64(to - from)
		if err := emit(out, all.Slice(from, to), w); err != nil {
			return err
		}
	}
	return nil
}

// checkLimits refuses rows that would not fit in memory, and counters that would overflow.
func (t *fakeTable) checkLimits(env sdk.Env) error {
	if t.sizeOf(t.table.RowType()) > format.MaxRecordSize {
		return t.At("schema").Errorf("a row would be larger than %d MiB", format.MaxRecordSize>>20).Suggest("lower array.size, map.size or the lengths")
	}
	if !t.AutoIncrement {
		return nil
	}
	counted := t.counted()
	if len(counted) == 0 {
		return t.At("auto.increment.enabled").Errorf("there is no integer column in the primary key to count").
			Suggest("add primaryKey { columnNames = [id] } to the schema")
	}
	for _, c := range counted {
		least, most := scalar.IntegerRange(t.table.Columns[c].Type.ID)
		if t.FirstID < least || t.FirstID > most-(t.RowCount*lanes(env)-1) && t.RowCount > 0 {
			return t.At("auto.increment.start").Errorf("the count would not fit column %q", t.table.Columns[c].Name).Suggest("make it a bigint, or start lower")
		}
	}
	return nil
}

func (t *fakeTable) counted() (columns []int) {
	for _, name := range t.table.PrimaryKey.Names() {
		if c := t.table.Index(name); t.AutoIncrement && t.table.Columns[c].Type.Integer() {
			columns = append(columns, c)
		}
	}
	return columns
}

func (t *fakeTable) sizeOf(of table.Type) (size float64) {
	for _, f := range of.Fields {
		size += t.sizeOf(f.Type)
	}
	count := map[table.TypeID]int{table.Array: t.ArraySize, table.Map: t.MapSize, table.Row: 1}[of.ID]
	return size*float64(count) + float64(4+map[table.TypeID]int{table.String: t.StringLength, table.Bytes: t.BytesLength}[of.ID])
}
