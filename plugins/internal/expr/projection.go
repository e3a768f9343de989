package expr

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"nexus/plugins/internal/database"
	"nexus/query"
	"nexus/sdk"
	"nexus/table"
)

// output is one column of a result.
type output struct {
	*node
	name string
	at   int
	// clock is for table.Column.Clock.
	clock bool
}

// projection is the WHERE and the select list of a query.
type projection struct {
	in, out *table.Table
	where   *node
	outputs []output
	// needed is the part of the input that the outputs read.
	needed  *table.Table
	columns []int
}

func (q *Query) project(s *query.Select, in *table.Table, declared []table.Column) (_ *program, faults []*query.Error) {
	if faults = checkJoins(s, in); faults != nil {
		return nil, faults
	}
	p, scope := &projection{in: in}, q.scope(s, in)
	for _, item := range s.Items {
		if item.Expr == nil {
			p.outputs = append(p.outputs, scope.star(item, p.outputs)...)
		} else if n, err := scope.compile(item.Expr); err != nil {
			faults = append(faults, asFault(err))
		} else {
			p.outputs = append(p.outputs, output{n, item.Name, item.At, scope.isClock(item.Expr, n)})
		}
	}
	for _, name := range in.PrimaryKey.Names() { // to name a row that fails
		scope.input(in.Index(name))
	}
	p.columns = slices.Sorted(maps.Keys(scope.used))
	if p.needed = in.Project(p.columns, nil); s.Where != nil {
		condition, err := scope.compile(&query.Expr{Form: query.Call, Text: "WHERE CLAUSE", Args: []*query.Expr{s.Where}, At: s.Where.At})
		if p.where = condition; err != nil {
			faults = append(faults, asFault(err))
		}
	}
	if faults == nil && declared != nil {
		faults = p.declare(declared, s.At)
	}
	if faults = append(faults, p.describe()...); len(faults) > 0 {
		return nil, faults
	}
	return &program{in: in, out: p.out, used: slices.Sorted(maps.Keys(scope.used)), apply: p.apply}, nil
}

func init() {
	define("WHERE CLAUSE", 1, 1, func(c *call) *node {
		c.Text = "WHERE"
		c.as(0, boolean)
		return c.args[0]
	})
}

// declare converts the outputs exactly. It keeps what a declaration leaves open: the size of a bare
// DECIMAL, and that a TIMESTAMP is an instant.
func (p *projection) declare(columns []table.Column, at int) (faults []*query.Error) {
	if len(columns) != len(p.outputs) {
		return []*query.Error{query.Errorf(at, "the query gives %d columns, where %d are declared", len(p.outputs), len(columns)).Suggest("select one value for each, in order")}
	}
	for i, c := range columns {
		o := &p.outputs[i]
		bare := c.Type.ID == table.Decimal && c.Type.Precision == 0
		if o.name = c.Name; bare && isExact(o.Type) || c.Type.ID == table.Timestamp && o.ID == table.TimestampTZ {
			continue
		}
		converted := convert(o.node, query.Sized(c.Type), exactly)
		if converted == nil {
			faults = append(faults, query.Errorf(o.at, "the column %s is declared as %s, and gets %s", c.Name, query.Sized(c.Type), o.Type))
			continue
		}
		if converted != o.node && o.input >= 0 && converted.value == nil { // being exact, it keeps a key unique
			converted.input, converted.widened = o.input, true
		}
		o.node = converted
	}
	return faults
}

// describe gives a column that only passes through its identity and its part in keys.
func (p *projection) describe() (faults []*query.Error) {
	var passed []int
	var names []string
	for i, o := range p.outputs {
		if slices.ContainsFunc(p.outputs[:i], func(other output) bool { return other.name == o.name }) {
			faults = append(faults, query.Errorf(o.at, "two columns are named %q", o.name).Suggest("give one another name"))
		}
		if o.unit != "" {
			faults = append(faults, query.Errorf(o.at, "an INTERVAL cannot be a column"))
		}
		if o.input >= 0 && !slices.Contains(passed, o.input) {
			passed, names = append(passed, o.input), append(names, o.name)
		}
	}
	kept := p.in.Project(passed, names)
	p.out = &table.Table{Definition: kept.Definition}
	p.out.StrayDeletes = p.in.StrayDeletes || p.in.Changelog && p.where != nil && p.where.volatile
	p.out.Columns = make([]table.Column, len(p.outputs))
	for i, o := range p.outputs {
		c := table.Column{Name: o.name, Type: storable(o.Type), Volatile: o.volatile, Clock: o.clock}
		if at := kept.Index(o.name); at >= 0 && o.widened {
			c.ID, c.NotNull = kept.Columns[at].ID, kept.Columns[at].NotNull
		} else if at >= 0 {
			c = kept.Columns[at]
		} else if slices.ContainsFunc(kept.Columns, func(other table.Column) bool { return other.ID == o.name }) {
			c.ID = o.name + "#computed"
		}
		if p.out.Columns[i] = c; !c.Type.Equal(o.Type) {
			p.outputs[i].node = nullOf(c.Type)
		}
	}
	return faults
}

func frameOf(b table.Batch, place func(int) int) *frame {
	return newFrame(b.Len(), func(i int) *arg { return newArg(b.Table.Columns[place(i)].Type, b.Rows.Column(place(i)), false) })
}

func itself(i int) int { return i }

// inHalves runs a step that made too much of one batch on each half, without parting an update.
func inHalves(ctx context.Context, b table.Batch, out sdk.Output, apply sdk.Apply) error {
	middle := b.Len() / 2
	if b.Len() > 2 && b.Kind(middle-1) == table.UpdateBefore {
		middle++
	}
	for _, half := range [][2]int{{0, middle}, {middle, b.Len()}} {
		if err := apply(ctx, b.Slice(half[0], half[1]), out); err != nil {
			return err
		}
	}
	return nil
}

// nameRow spells a row's key, or else its first values.
func nameRow(b table.Batch, row int) string {
	const mostValues = 3
	columns := database.KeyIndexes(b.Table, b.Table.PrimaryKey.Names())
	if len(columns) == 0 {
		columns = b.Table.All()[:min(mostValues, len(b.Table.Columns))]
	}
	return database.NameRow(b, columns, row)
}

// passing rejects the rows that failed, and lists the others for which keep, if it is set, is true.
func (f *frame) passing(b table.Batch, what string, out sdk.Rejecter, keep *arg) ([]int32, error) {
	rows := make([]int32, 0, f.rows)
	for row := range f.rows {
		if f.failures != nil && f.failures[row] != nil {
			bad := sdk.BadRowOf(b, row, fmt.Errorf("%s%w", what, f.failures[row]))
			_, bad.Skip = errors.AsType[Skipped](f.failures[row])
			if b.Meta == nil || len(b.Table.PrimaryKey.Columns) > 0 {
				bad.Origin += " (" + nameRow(b, row) + ")"
			}
			if err := out.Reject(bad); err != nil {
				return nil, err
			}
		} else if keep == nil || !keep.null(row) {
			rows = append(rows, int32(row))[:len(rows)+boolInt(keep == nil || keep.bool(row))]
		}
	}
	return rows, nil
}

func (p *projection) apply(ctx context.Context, b table.Batch, out sdk.Output) error {
	narrow := b.Project(p.needed, p.columns)
	if p.where != nil {
		f := frameOf(b, itself)
		condition := p.where.eval(f, nil)
		if f.tooLarge {
			return inHalves(ctx, b, out, p.apply)
		}
		rows, err := f.passing(b, "WHERE: ", out, condition)
		if p.where.volatile && len(p.in.PrimaryKey.Columns) > 0 {
			rows = passRetractions(b, rows, f.failures)
		}
		if err != nil || len(rows) == 0 {
			return err
		}
		narrow = narrow.Keep(rows)
	}
	return p.compute(ctx, narrow, out)
}

// compute takes a batch of the needed columns.
func (p *projection) compute(ctx context.Context, b table.Batch, out sdk.Output) error {
	f := frameOf(b, func(i int) int { return slices.Index(p.columns, i) })
	arrays := make([]arrow.Array, len(p.outputs))
	var failures []error
	for i, o := range p.outputs {
		value := o.eval(f, nil)
		if value.Constant {
			value = f.gather(o.Type, nil, []*arg{value}, make([]int32, f.rows))
		}
		if arrays[i] = value.array; f.tooLarge {
			return inHalves(ctx, b, out, p.compute)
		}
		for row, err := range f.failures {
			if failures == nil {
				failures = make([]error, f.rows)
			}
			if err != nil && failures[row] == nil {
				failures[row] = fmt.Errorf("column %s: %w", o.name, err)
			}
		}
		f.failures = nil
	}
	result := b
	result.Table, result.Rows = p.out, table.NewBatch(p.out, arrays, b.Len()).Rows
	if f.failures = failures; failures != nil {
		rows, err := f.passing(b, "", out, nil)
		if err != nil || len(rows) == 0 {
			return err
		}
		result = result.Keep(rows)
	}
	return out.Emit(result)
}
