package engine

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"nexus/sdk"
	"nexus/table"
)

// pruned is the flow of a table of which a source reads only some columns.
type pruned struct {
	*flow
	narrow *table.Table
	// nulls stand in for the others. They are as long as a usual batch.
	nulls []arrow.Array
}

// offerCondition lets a source leave out the rows that all transforms after it would drop.
func offerCondition(source *stage, f *flow) {
	skipper, ok := source.Impl.(sdk.Skipper)
	if !ok || len(f.deliveries) > 0 {
		return
	}
	needed := sdk.Condition{Test: sdk.AnyOf}
	for _, s := range f.steps {
		needed.Parts = append(needed.Parts, sdk.Needs(s.transform.Transform, f.table))
	}
	skipper.SkipUnless(f.table, needed)
}

// prune narrows a source's tables, once.
func (s *stage) prune() {
	if h := s.job.handlers[sdk.TransformRole]; s.pruned != nil || h != nil && h.withData { // a dead letter has the whole row
		return
	}
	s.pruned = map[*table.Table]*pruned{}
	for _, f := range s.flows {
		if p := prune(s, f); p != nil {
			s.pruned[p.narrow] = p
		}
	}
}

// prune offers a source to leave out the rows and columns that nothing after it uses. It returns nil
// if no column is left out.
func prune(source *stage, f *flow) *pruned {
	offerCondition(source, f)
	pruner, ok := source.Impl.(sdk.Pruner)
	if !ok || len(f.deliveries) > 0 {
		return nil
	}
	var used []int
	for _, s := range f.steps {
		used = append(used, sdk.Uses(s.transform.Transform, f.table)...)
	}
	if used = slices.Compact(slices.Sorted(slices.Values(used))); len(used) == len(f.table.Columns) {
		return nil
	}
	if len(used) == 0 { // rows are still to be counted
		used = []int{0}
	}
	p := &pruned{flow: f, narrow: pruner.Prune(f.table, used), nulls: make([]arrow.Array, len(f.table.Columns))}
	if p.narrow == nil {
		return nil
	}
	for i, c := range f.table.Columns {
		if p.narrow.Index(c.Name) < 0 {
			p.nulls[i] = array.MakeArrayOfNull(arrowmemory.DefaultAllocator, c.Type.Arrow(), defaultBatchRows)
		}
	}
	return p
}

// widen gives a batch of the narrow table all of the columns.
func (p *pruned) widen(b table.Batch) table.Batch {
	arrays := make([]arrow.Array, len(p.nulls))
	for i, nulls := range p.nulls {
		switch {
		case nulls == nil:
			arrays[i] = b.Rows.Column(p.narrow.Index(p.table.Columns[i].Name))
		case b.Len() <= nulls.Len():
			arrays[i] = array.NewSlice(nulls, 0, int64(b.Len()))
		default:
			arrays[i] = array.MakeArrayOfNull(arrowmemory.DefaultAllocator, nulls.DataType(), b.Len())
		}
	}
	b.Table, b.Rows = p.table, table.NewBatch(p.table, arrays, b.Len()).Rows
	return b
}
