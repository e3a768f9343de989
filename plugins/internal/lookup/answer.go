package lookup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"nexus/sdk"
	"nexus/table"
)

// answer is rows of the table, with those of a key side by side. It is never changed.
type answer struct {
	// columns are the key's, and then the added ones in their final types.
	columns []table.Vector
	size    int
	// bytesPerRow is for a row of the usual size. large has the others.
	bytesPerRow int
	large       map[int32]int
	// packed is set for a whole table.
	packed *packed
	// kept counts the rows that an LRU cache still refers to, under its lock.
	kept int
}

func (a *answer) rows() int { return a.columns[0].Len() }

func (a *answer) bytesOf(row int32) int {
	if a.large == nil {
		return a.bytesPerRow
	}
	return max(a.bytesPerRow, a.large[row])
}

func newAnswer(b table.Batch) *answer {
	const large = 16 << 10
	a := &answer{columns: b.Vectors(), size: b.Size()}
	a.bytesPerRow = a.size / max(b.Len(), 1)
	uneven := a.size > large && mayHaveLarge(a.columns, large)
	for row := 0; row < b.Len() && uneven; row++ {
		if size := table.RowSize(a.columns, row); size > large {
			if a.large == nil {
				a.large = map[int32]int{}
			}
			a.large[int32(row)] = size
		}
	}
	return a
}

// mayHaveLarge is false only if no row has more than so many bytes of text.
func mayHaveLarge(columns []table.Vector, large int) bool {
	for i := range columns {
		if id := columns[i].Type.ID; id == table.String || id == table.Bytes {
			large -= longest(&columns[i])
		} else if columns[i].Type.Nested() {
			return true
		}
	}
	return large < 0
}

// shape is the table of an answer.
func (l *Lookup) shape() *table.Table {
	return table.New("", slices.Concat(l.selected.Columns[:len(l.on)], l.added)...)
}

// errCrowded ends the answer for a range that has many more rows than numbers.
var errCrowded = sdk.Permanent(errors.New("the range has too many rows"))

func (l *Lookup) ask(ctx context.Context, wanted Wanted) (found *index, err error) {
	select {
	case l.turns <- struct{}{}:
		defer func() { <-l.turns }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	const indexBytesPerRow = 48
	var rows *table.Rows
	err = l.table.Try(ctx, func() error {
		size := 0
		rows = table.NewRows(l.shape())
		return l.table.Select(ctx, l.selected, wanted, func(b table.Batch) error {
			for at := 0; at < b.Len(); at += l.FetchRows {
				part := b.Slice(at, min(at+l.FetchRows, b.Len()))
				if size += part.Size() + indexBytesPerRow*part.Len(); size > l.MaxMB<<20 {
					return l.tooLarge(wanted.Keys)
				}
				if r := wanted.Range; r != nil && int64(rows.Len()) > 2*(r.Most-r.Least+1) {
					return errCrowded
				}
				if err := l.take(rows, part); err != nil {
					return err
				}
			}
			return nil
		})
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", l.whole.Name, err)
	}
	if found = newIndex(rows.Batch(), len(l.on)); wanted.Range == nil && wanted.Keys.Len() == 0 {
		found.packed, found.counted = pack(found.answer, len(l.on)), found.isCounted()
	}
	return found, nil
}

func (l *Lookup) tooLarge(keys table.Batch) error {
	if keys.Len() == 0 {
		return sdk.Permanent(fmt.Errorf("it takes more than %d MB; set lookup.cache-type = LRU, list fewer fields, or raise lookup.cache.max-mb", l.MaxMB))
	}
	return sdk.Permanent(fmt.Errorf("the rows of %d keys take more than %d MB; add columns to on, list fewer fields, or raise lookup.cache.max-mb", keys.Len(), l.MaxMB))
}

// take appends rows of the selected columns.
func (l *Lookup) take(rows *table.Rows, b table.Batch) error {
	arrays := slices.Clone(b.Rows.Columns()[:len(l.on)])
	for i, convert := range l.conversions {
		values, failures := convert(b.Rows.Column(l.places[i]))
		if row := slices.IndexFunc(failures, func(err error) bool { return err != nil }); row >= 0 {
			return sdk.Permanent(fmt.Errorf("column %s: %w", l.selected.Columns[l.places[i]].Name, failures[row]))
		}
		arrays = append(arrays, values)
	}
	appendAll(rows, arrays, b.Len())
	return nil
}

func appendAll(rows *table.Rows, arrays []arrow.Array, count int) {
	for i, column := range rows.Columns {
		v := table.View(column.Type, arrays[i])
		switch id := column.Type.ID; {
		case v.HasNulls() || column.Type.Nested() || id == table.Boolean:
			for row := range count {
				column.Copy(&v, row)
			}
		case id == table.String || id == table.Bytes:
			column.CopyStrings(&v)
		default:
			values, _ := v.Fixed()
			copy(column.Extend(count), values)
		}
	}
	rows.EndInserts(count)
}

// span is the rows of one key in an answer.
type span struct{ first, rows int32 }

// index finds the rows of an answer by their key.
type index struct {
	*answer
	// counted says that the keys go up by one from row to row, as ids often do.
	counted bool
	byBytes map[string]span
	// A key of one integer is found by its value, in byNumber, or where the values are dense, at its distance from least.
	byNumber map[int64]span
	dense    []span
	least    int64
}

func hasNull(keys table.Keys, row int) bool {
	for i := range keys {
		if keys[i].IsNull(row) {
			return true
		}
	}
	return false
}

// newIndex puts the rows of a key in the order of their bytes, so that every cache gives them alike.
func newIndex(b table.Batch, keyColumns int) *index {
	x := &index{answer: newAnswer(b)}
	if x.build(keyColumns) {
		return x
	}
	spelled, order := make([][]byte, b.Len()), make([]int32, b.Len())
	for row := range order {
		spelled[row], order[row] = table.Keys(x.columns).Append(nil, row), int32(row)
	}
	slices.SortFunc(order, func(a, b int32) int { return bytes.Compare(spelled[a], spelled[b]) })
	x = &index{answer: newAnswer(b.Take(order))}
	x.build(keyColumns)
	return x
}

// build reports whether no key has several rows. Otherwise the index is right only if they are side by side.
func (x *index) build(keyColumns int) (unique bool) {
	keys, rows := table.Keys(x.columns[:keyColumns]), x.rows()
	numbered := keyColumns == 1 && keys[0].Type.Integer()
	var values []int64
	if !numbered {
		x.byBytes = make(map[string]span, rows)
	} else if values = keys[0].Ints(nil); rows > 0 && uint64(slices.Max(values)-slices.Min(values)) < 4*uint64(rows) {
		x.least = slices.Min(values)
		x.dense = make([]span, slices.Max(values)-x.least+1)
	} else {
		x.byNumber = make(map[int64]span, rows)
	}
	unique = true
	grown := func(s span, row int) span {
		if s.rows == 0 {
			return span{int32(row), 1}
		}
		unique = false
		return span{s.first, s.rows + 1}
	}
	var key []byte
	for row := range rows {
		switch {
		case hasNull(keys, row):
		case x.dense != nil:
			x.dense[values[row]-x.least] = grown(x.dense[values[row]-x.least], row)
		case numbered:
			x.byNumber[values[row]] = grown(x.byNumber[values[row]], row)
		default:
			key = keys.Append(key[:0], row)
			x.byBytes[string(key)] = grown(x.byBytes[string(key)], row)
		}
	}
	return unique
}

func (x *index) isCounted() bool {
	for at, s := range x.dense {
		if s.rows != 1 || int(s.first) != at {
			return false
		}
	}
	return x.dense != nil
}

// soleRows returns the row of each key if they are dense and each has just one, and otherwise nil.
func (x *index) soleRows(keys *table.Vector) []int32 {
	if x.dense == nil || keys.HasNulls() {
		return nil
	}
	rows, dense := make([]int32, keys.Len()), x.dense
	for i := range rows {
		at := uint64(keys.Int(i) - x.least)
		switch {
		case at >= uint64(len(dense)):
			return nil
		case x.counted: // which saves a miss of the processor's cache
			rows[i] = int32(at)
		case dense[at].rows != 1:
			return nil
		default:
			rows[i] = dense[at].first
		}
	}
	return rows
}

// find sets the match of each key.
func (x *index) find(keys table.Keys, matches []match) {
	if x.dense != nil && !keys[0].HasNulls() {
		for row, value := range keys[0].Ints(nil) {
			if at := uint64(value - x.least); at < uint64(len(x.dense)) && x.dense[at].rows > 0 {
				matches[row] = match{x.answer, x.dense[at].first, x.dense[at].rows}
			}
		}
		return
	}
	var key []byte
	for row := range matches {
		var s span
		switch {
		case hasNull(keys, row):
		case x.byBytes != nil:
			key = keys.Append(key[:0], row)
			s = x.byBytes[string(key)]
		case x.byNumber != nil:
			s = x.byNumber[keys[0].Int(row)]
		default:
			if at := uint64(keys[0].Int(row) - x.least); at < uint64(len(x.dense)) {
				s = x.dense[at]
			}
		}
		if s.rows > 0 {
			matches[row] = match{x.answer, s.first, s.rows}
		}
	}
}
