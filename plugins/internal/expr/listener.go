package expr

import (
	"errors"
	"fmt"
	"slices"

	"nexus/plugins/internal/scalar"
	"nexus/sdk"
	"nexus/table"
)

// listener is the groups that one reader has added to since the last checkpoint. It implements sdk.Listener.
type listener struct {
	*groupTable
	memory *memory
	latest int64
	// These have a value for each row of a batch.
	batchPrints []keyPrint
	numbers     []int32
	signs       []int64
	// batchKeys has the rows' keys, each from one of keyEnds to the next.
	batchKeys []byte
	keyEnds   []int64
}

func (m *memory) Listen() sdk.Listener {
	return &listener{groupTable: m.newGroups(m.held), memory: m, latest: sdk.Dawn}
}

func (l *listener) Latest() int64 { return l.latest }

func (l *listener) Notes() []byte {
	note := l.note()
	if note != nil {
		l.held.Add(int64(-l.counted))
		l.groupTable = l.newGroups(l.held)
		l.memory.noted.Store(true)
	}
	return note
}

func (l *listener) Join(notes []byte) error {
	if notes == nil {
		return nil
	}
	return l.merge(notes, nil)
}

var errNoBefore = errors.New("the update does not say what the row was before, so that cannot be taken out of its group; have the source send whole rows")

// numberRows finds each row's group, or -1 for a row that is late or that cannot be used.
func (l *listener) numberRows(b table.Batch, vectors []table.Vector, bad sdk.Rejecter) error {
	l.numbers, l.signs, l.batchPrints = resized(l.numbers, b.Len()), resized(l.signs, b.Len()), resized(l.batchPrints, b.Len())
	keys, closed := table.Keys(vectors[:l.keys]), l.memory.closed.Load()
	l.keyEnds = resized(l.keyEnds, b.Len()+1)
	l.batchKeys, l.keyEnds[0] = l.batchKeys[:0], 0
	for row := range b.Len() {
		l.batchKeys = keys.Append(l.batchKeys, row)
		l.keyEnds[row+1] = int64(len(l.batchKeys))
	}
	l.batchKeys = slices.Grow(l.batchKeys, shortKey)
	all, ends := l.batchKeys, l.keyEnds
	for row := range l.batchPrints {
		l.batchPrints[row] = printOf(all[ends[row]:ends[row+1]])
	}
	l.guess(l.batchPrints, all, ends, l.numbers)
	for row, guessed := range l.numbers {
		kind := b.Kind(row)
		l.numbers[row], l.signs[row] = -1, 1-2*int64(boolInt(kind == table.UpdateBefore || kind == table.Delete))
		var err error
		switch {
		case kind == table.UpdateAfter && (row == 0 || b.Kinds[row-1] != table.UpdateBefore):
			err = bad.Reject(sdk.BadRowOf(b, row, errNoBefore))
		case l.window != nil && vectors[0].Int(row) <= closed:
			err = l.late(b, vectors, row, bad)
		case guessed >= 0:
			l.numbers[row] = guessed
		default:
			l.numbers[row], _ = l.number(all[ends[row]:ends[row+1]])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// late rejects a row whose window has closed, if that is the last of its windows.
func (l *listener) late(b table.Batch, vectors []table.Vector, row int, bad sdk.Rejecter) error {
	starts, times := &vectors[1], &vectors[len(vectors)-1]
	if starts.Int(row) != l.window.last(times.Int(row)) {
		return nil
	}
	l.Env.Meters.Counter("late_rows").Add(1)
	refusal := sdk.BadRowOf(b, row, fmt.Errorf("it is late: its time is %s, and its window has closed; raise lateness", scalar.NewPrinter(times.Type, scalar.Style{})(nil, times, row)))
	refusal.Skip = true
	return bad.Reject(refusal)
}

func (l *listener) Hear(b table.Batch, bad sdk.Rejecter) error {
	vectors := b.Vectors()
	if err := l.numberRows(b, vectors, bad); err != nil {
		return err
	}
	for row, group := range l.numbers {
		if group >= 0 {
			l.rows.of[group] += l.signs[row]
		}
	}
	for i, a := range l.accumulators {
		a.add(l.numbers, l.signs, &arg{Argument: sdk.Argument{Vector: vectors[l.keys+i]}})
	}
	if l.window != nil {
		l.latest = max(l.latest, slices.Max(vectors[len(vectors)-1].Ints(nil)))
		raise(&l.memory.latest, l.latest)
	}
	return l.account()
}
