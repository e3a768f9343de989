package expr

import (
	"context"
	"slices"

	"nexus/query"
	"nexus/sdk"
	"nexus/table"
)

// exploder repeats each row for each element of an array.
type exploder struct {
	query.View
	array *node
	out   *table.Table
	// place is that of the element, which replaces a column of its name.
	place int
	env   sdk.Env
}

func (s *scope) explode(view query.View, env sdk.Env) (*program, error) {
	array, err := s.compile(view.Array)
	if err != nil {
		return nil, err
	}
	if array.ID != table.Array {
		return nil, query.Errorf(view.Array.At, "EXPLODE needs an array, and gets %s", array.Type).Suggest("make one with SPLIT or ARRAY")
	}
	in := s.table
	e := &exploder{View: view, array: array, out: in.Project(in.All(), nil), place: findColumn(in, view.Name), env: env}
	element := table.Column{Name: view.Name, Type: array.Fields[0].Type, Volatile: array.volatile}
	if e.out.PrimaryKey, e.out.Constraints = (table.Key{}), nil; e.place < 0 {
		e.place, e.out.Columns = len(in.Columns), append(e.out.Columns, element)
	} else {
		element.Name = in.Columns[e.place].Name
		e.out.Columns[e.place] = element
	}
	return &program{in: in, out: e.out, used: in.All(), apply: e.apply}, nil
}

func (e *exploder) apply(ctx context.Context, b table.Batch, out sdk.Output) error {
	f := frameOf(b, itself)
	arrays := e.array.eval(f, nil)
	if f.tooLarge {
		return inHalves(ctx, b, out, e.apply)
	}
	good, err := f.passing(b, "EXPLODE: ", out, nil)
	others := slices.DeleteFunc(b.Table.All(), func(i int) bool { return i == e.place })
	repeated := b.Project(b.Table.Project(others, nil), others)
	most, elements := e.env.RowsAfter(repeated), table.NewBuilder(e.out.Columns[e.place].Type)
	var rows []int32
	emit := func() error {
		taken := repeated.Take(rows)
		for i, kind := range taken.Kinds { // the halves of an update are no longer side by side
			taken.Kinds[i] = [...]table.Kind{table.Insert, table.Delete, table.Insert, table.Delete}[kind]
		}
		taken.Table, taken.Rows = e.out, table.NewBatch(e.out, slices.Insert(slices.Clone(taken.Rows.Columns()), e.place, elements.Finish()), len(rows)).Rows
		rows = nil
		return out.Emit(taken)
	}
	for _, row := range good {
		from, to := 0, 0
		if !arrays.null(int(row)) {
			from, to = arrays.Range(arrays.At(int(row)))
		}
		if from == to && e.Outer {
			rows = append(rows, row)
			elements.Null()
		}
		for ; from < to && err == nil; from++ {
			elements.Copy(&arrays.Children[0], from)
			if rows = append(rows, row); len(rows) >= most {
				err = emit()
			}
		}
	}
	if err != nil || len(rows) == 0 {
		return err
	}
	return emit()
}
