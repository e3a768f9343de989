package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"nexus/sdk"
	"nexus/table"
)

// Target is one table of a sink, with the tables that feed it.
type Target struct {
	Name  string
	Feeds []*Feed

	number uint32
	// columns are the names of those that are compared, and key the places among them that name a row.
	columns []string
	key     []int
	// replaces says that a later row of a key takes the place of an earlier one.
	replaces bool
	// stored has the types that the target's rows come in, or nothing if it had no rows.
	stored []table.Type
	// common has the types in which the columns are compared.
	common []table.Type

	// balance is the sum of the hashes of the source's rows, less that of the target's.
	balance atomic.Uint64
	rows    [2]atomic.Int64
	// open says that the next look needs the target.
	open    bool
	outcome Outcome
}

// Feed is a table as it reaches a sink.
type Feed struct {
	Table  *table.Table
	Stored sdk.Stored

	target *Target
	// places are those of the compared columns in the table.
	places []int
}

// Wanted reports whether the scan that is under way needs the feed's rows.
func (f *Feed) Wanted() bool { return f.target.open }

func namesOf(t *table.Table, columns []int) []string { return t.Project(columns, nil).ColumnNames() }

func hasFolded(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

// choose settles which columns are compared: those that every feed has, with the same values each time.
func (t *Target) choose(o *Options) error {
	first := t.Feeds[0]
	for _, f := range t.Feeds {
		for _, c := range f.Table.Columns {
			unsteady := slices.ContainsFunc(t.Feeds, func(other *Feed) bool {
				i := other.Table.Index(c.Name)
				return i < 0 || other.Table.Columns[i].Volatile
			})
			if unsteady || hasFolded(o.Ignore, c.Name) {
				t.outcome.Ignored = append(t.outcome.Ignored, c.Name)
			} else if f == first {
				t.columns = append(t.columns, c.Name)
			}
		}
	}
	t.outcome.Ignored = slices.Compact(slices.Sorted(slices.Values(t.outcome.Ignored)))
	for _, f := range t.Feeds {
		f.target = t
		for _, name := range t.columns {
			f.places = append(f.places, f.Table.Index(name))
		}
	}
	if t.replaces = len(first.Stored.Key) > 0; t.replaces {
		key := namesOf(first.Table, first.Stored.Key)
		if t.key = t.find(key); t.key == nil {
			return fmt.Errorf("the key of %s (%s) must be compared, so it can be neither ignored nor new in each run", t.Name, strings.Join(key, ", "))
		}
		return nil
	}
	for _, key := range [][]string{o.Key, namesOf(first.Table, first.Stored.Unique), first.Table.PrimaryKey.Names()} {
		if t.key == nil {
			t.key = t.find(key)
		}
	}
	return nil
}

// find returns the places of some columns among those compared, or nil if one is not there.
func (t *Target) find(names []string) (places []int) {
	for _, name := range names {
		at := slices.Index(t.columns, name)
		if at < 0 {
			at = slices.IndexFunc(t.columns, func(other string) bool { return strings.EqualFold(other, name) })
		}
		if at < 0 {
			return nil
		}
		places = append(places, at)
	}
	return places
}

func typesOf(b table.Batch, places []int) (types []table.Type) {
	for _, place := range places {
		types = append(types, b.Table.Columns[place].Type)
	}
	return types
}

var errSeen = errors.New("one batch is enough")

// peek learns the target's types from its first rows.
func (t *Target) peek(ctx context.Context) error {
	var once sync.Once
	first := t.Feeds[0]
	err := first.Stored.Read(ctx, func(b table.Batch) error {
		once.Do(func() { t.stored = typesOf(b, first.places) })
		return errSeen
	})
	if t.stored != nil {
		return nil
	}
	return err
}

// settle works out the common types from those of the source, which a sink's Convert may have changed.
func (t *Target) settle() error {
	first := t.Feeds[0]
	empty, err := first.convert(table.NewRows(first.Table).Batch())
	if err != nil {
		return err
	}
	t.common = typesOf(empty, first.places)
	for i, stored := range t.stored {
		t.common[i] = commonType(t.common[i], stored)
	}
	return nil
}

func (f *Feed) convert(b table.Batch) (table.Batch, error) {
	if f.Stored.Convert == nil {
		return b, nil
	}
	converted, err := f.Stored.Convert(b)
	converted.Kinds = b.Kinds
	return converted, err
}

func (t *Target) prepare(ctx context.Context, o *Options) error {
	if err := t.choose(o); err != nil {
		return err
	}
	return t.named(cmp.Or(t.peek(ctx), t.settle()))
}

func (t *Target) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", t.Name, err)
}
