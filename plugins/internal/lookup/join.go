package lookup

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"nexus/plugins/internal/database"
	"nexus/sdk"
	"nexus/table"
)

// mostAddedBytes is about the most that one batch gains.
const mostAddedBytes = 16 << 20

// join is a lookup bound to an input table.
type join struct {
	*Lookup
	out     *table.Table
	key     []int
	readers []KeyReader
	// bytesPerRow is 0 until a row has had a match.
	bytesPerRow atomic.Int64
}

// match is the rows that one key has: some neighbours in an answer. The zero value has none.
type match struct {
	in          *answer
	first, rows int32
}

func (j *join) keysOf(b table.Batch) (table.Batch, error) {
	arrays := make([]arrow.Array, len(j.key))
	for i, column := range j.key {
		var err error
		if arrays[i], err = j.readers[i](b.Rows.Column(column)); err != nil {
			return table.Batch{}, err
		}
	}
	return table.NewBatch(j.selected.Project(j.selected.All()[:len(j.key)], nil), arrays, b.Len()), nil
}

// apply takes a large batch in windows whose matches have about windowBytes, going by the heaviest so far.
func (j *join) apply(ctx context.Context, b table.Batch, out sdk.Output) error {
	const windowBytes = 16 << 20
	if j.Cache == "ALL" {
		return j.applyWindow(ctx, b, out)
	}
	for b.Len() > 0 {
		rows := queryKeys
		if weight := int(j.bytesPerRow.Load()); weight > 0 {
			rows = max(rows, windowBytes/weight)
		}
		if rows = min(rows, b.Len()); rows < b.Len() && b.Kind(rows-1) == table.UpdateBefore {
			rows++
		}
		if err := j.applyWindow(ctx, b.Slice(0, rows), out); err != nil {
			return err
		}
		b = b.Slice(rows, b.Len())
	}
	return nil
}

// weigh notes the mean size of the matches of a row that has any.
func (j *join) weigh(matches []match) {
	size, matched := 0, 0
	for _, m := range matches {
		if m.rows > 0 {
			size, matched = size+int(m.rows)*m.in.bytesPerRow, matched+1
		}
	}
	if weight := int64(size / max(matched, 1)); weight > j.bytesPerRow.Load() {
		j.bytesPerRow.Store(weight)
	}
}

func (j *join) applyWindow(ctx context.Context, b table.Batch, out sdk.Output) error {
	keys, err := j.keysOf(b)
	if err != nil {
		return err
	}
	if whole, ok := j.cache.(*wholeTable); ok {
		if x := whole.loaded.Load(); x != nil && x.large == nil && x.bytesPerRow*b.Len() <= mostAddedBytes {
			if rows := x.soleRows(keys.Vector(0)); rows != nil {
				return j.emitWith(b, out, x.gatherer(rows))
			}
		}
	}
	matches := make([]match, b.Len())
	if err := j.cache.find(ctx, keys, matches); err != nil {
		return err
	}
	if j.Cache != "ALL" {
		j.weigh(matches)
	}
	if b.Table.Changelog || j.Join == "inner" {
		if b, matches, err = j.sift(b, matches, out); err != nil || b.Len() == 0 {
			return err
		}
	}
	if !slices.ContainsFunc(matches, func(m match) bool { return m.rows > 1 }) {
		return j.emit(b, matches, out)
	}
	return j.emitSeveral(b, matches, out)
}

// sift drops the rows that an inner join has no match for. A delete always passes, with one match at
// most, since its row may have gone to the sink when the table was otherwise.
func (j *join) sift(b table.Batch, matches []match, out sdk.Rejecter) (table.Batch, []match, error) {
	rows, kept := make([]int32, 0, b.Len()), matches[:0]
	for row, m := range matches {
		switch kind := b.Kind(row); {
		case kind == table.Delete || kind == table.UpdateBefore:
			m.rows = min(m.rows, 1)
		case m.rows == 0 && j.Join == "inner":
			continue
		case m.rows > 1 && b.Table.Changelog:
			cause := fmt.Errorf("%s has %d rows for %s, and a change stream has one row for each of its keys; make them one, or add columns to on",
				j.whole.Name, m.rows, database.NameRow(b, j.key, row))
			if err := out.Reject(sdk.BadRowOf(b, row, cause)); err != nil {
				return b, nil, err
			}
			continue
		}
		rows, kept = append(rows, int32(row)), append(kept, m)
	}
	return b.Keep(rows), kept, nil
}

// emitSeveral repeats each row for its matches, in batches of the usual size.
func (j *join) emitSeveral(b table.Batch, matches []match, out sdk.Output) error {
	most := j.env.RowsAfter(b)
	var rows []int32
	var single []match
	for row, m := range matches {
		for i := range max(m.rows, 1) {
			rows, single = append(rows, int32(row)), append(single, match{m.in, m.first + i, min(m.rows, 1)})
			if len(rows) < most && (row < len(matches)-1 || i < m.rows-1) {
				continue
			}
			if err := j.emit(b.Take(rows), single, out); err != nil {
				return err
			}
			rows, single = rows[:0], single[:0]
		}
	}
	return nil
}

// emit takes at most one match for each row.
func (j *join) emit(b table.Batch, matches []match, out sdk.Output) error {
	size := 0
	for _, m := range matches {
		if m.rows > 0 {
			size += m.in.bytesOf(m.first)
		}
	}
	// The source's batch may be many times the usual size, which does not suit what follows.
	if middle := b.Len() / 2; (size > mostAddedBytes || b.Len() > j.env.BatchRows || b.Size() > 2*j.env.BytesPerBatch(b.Table)) && b.Len() > 2 {
		if b.Kind(middle-1) == table.UpdateBefore {
			middle++
		}
		if err := j.emit(b.Slice(0, middle), matches[:middle], out); err != nil {
			return err
		}
		return j.emit(b.Slice(middle, b.Len()), matches[middle:], out)
	}
	if in := matches[0].in; in != nil && !slices.ContainsFunc(matches, func(m match) bool { return m.in != in }) {
		rows := make([]int32, len(matches))
		for i, m := range matches {
			rows[i] = m.first
		}
		return j.emitWith(b, out, in.gatherer(rows))
	}
	return j.emitWith(b, out, func(column int) arrow.Array { return gather(j.added[column-len(j.key)].Type, column, matches) })
}

// emitWith adds the columns of the answers, by their position there.
func (j *join) emitWith(b table.Batch, out sdk.Output, values func(column int) arrow.Array) error {
	arrays := slices.Clip(b.Rows.Columns())
	for i := range j.added {
		arrays = append(arrays, values(len(j.key)+i))
	}
	b.Table, b.Rows = j.out, table.NewBatch(j.out, arrays, b.Len()).Rows
	return out.Emit(b)
}

func gather(t table.Type, column int, matches []match) arrow.Array {
	built, size := table.NewBuilder(t), 0
	for i := 0; i < len(matches) && t.ID == table.String; i++ {
		if m := matches[i]; m.rows > 0 {
			size += len(m.in.columns[column].Bytes(int(m.first)))
		}
	}
	built.Reserve(len(matches), size)
	for _, m := range matches {
		if m.rows == 0 {
			built.Null()
		} else {
			built.Copy(&m.in.columns[column], int(m.first))
		}
	}
	return built.Finish()
}

// gatherer is the quicker way for rows that are all of one answer.
func (a *answer) gatherer(rows []int32) func(column int) arrow.Array {
	var taken *packed
	if a.packed != nil && a.packed.width > 0 {
		taken = a.packed.take(rows)
	}
	return func(column int) arrow.Array {
		if taken != nil && taken.fields[column].width > 0 {
			return taken.column(column, len(rows))
		}
		return a.gather(column, rows)
	}
}

func (a *answer) gather(column int, rows []int32) arrow.Array {
	v := &a.columns[column]
	built := table.NewBuilder(v.Type)
	if v.Type.ID != table.String || v.HasNulls() {
		built.Reserve(len(rows), 0)
		for _, row := range rows {
			built.Copy(v, int(row))
		}
		return built.Finish()
	}
	// All places are read before any value, so that the cache misses overlap.
	values, offsets := v.Strings()
	spans, size := make([][2]int32, len(rows)), table.ShortValue
	for i, row := range rows {
		spans[i] = [2]int32(offsets[row:])
		size += int(spans[i][1] - spans[i][0])
	}
	built.Reserve(len(rows), size)
	built.FillStrings(len(rows), func(data []byte, ends []int32) []byte {
		for row, span := range spans {
			data = table.AppendValue(data, values[span[0]:span[1]])
			ends[row] = int32(len(data))
		}
		return data
	})
	return built.Finish()
}
