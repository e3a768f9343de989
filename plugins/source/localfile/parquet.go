package localfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"golang.org/x/sync/errgroup"

	"nexus/plugins/internal/flaw"
	"nexus/plugins/internal/format"
	"nexus/plugins/internal/parquetfile"
	"nexus/sdk"
	"nexus/table"
)

func withParquet(f *file, use func(*parquetfile.Reader) error) error {
	opened, err := f.open(f.path)
	if err != nil {
		return err
	}
	if f.rowGroups == nil { // its rows are read later
		defer f.keepOpen(f.path, opened)
	} else {
		defer opened.Close()
	}
	const smallFile = 64 << 10 // one read then saves one for each column
	var from parquet.ReaderAtSeeker = opened
	if f.Size <= smallFile {
		whole := make([]byte, f.Size)
		if n, _ := opened.ReadAt(whole, 0); n == len(whole) { // or else the reader finds out why
			from = bytes.NewReader(whole)
		}
	}
	reader, err := parquetfile.NewReader(from)
	if err != nil {
		return fmt.Errorf("%s: %w", f.path, err)
	}
	err = use(reader)
	if changed := f.unchanged(opened); changed != nil {
		return changed
	}
	return err
}

// eachFooter visits the files in their order, and opens remote ones ahead.
func (t *fileTable) eachFooter(ctx context.Context, visit func(*file, *parquetfile.Reader) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(t.where.AtOnce())
	turn := make(chan struct{})
	close(turn)
	for _, f := range t.files {
		mine, next := turn, make(chan struct{})
		turn = next
		group.Go(func() error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return withParquet(f, func(r *parquetfile.Reader) (err error) {
				select {
				case <-ctx.Done():
					return ctx.Err()
				case <-mine:
				}
				if err = visit(f, r); err == nil {
					close(next)
				}
				return err
			})
		})
	}
	return group.Wait()
}

// readFooters learns each file's row groups and, without a schema, the union of the files' columns.
func (t *fileTable) readFooters(ctx context.Context) error {
	declared, found := t.stored != nil, make([]bool, len(t.stored))
	err := t.eachFooter(ctx, func(f *file, r *parquetfile.Reader) error {
		f.rowGroups = r.RowGroups()
		places, err := match(t.stored, r.Names())
		if err == nil && !declared {
			err = t.unite(r, places)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", f.path, err)
		}
		for i := range found {
			found[i] = found[i] || places[i] >= 0
		}
		return nil
	})
	if err != nil {
		return err
	}
	for i, inSomeFile := range found {
		if name := t.stored[i].Name; !inSomeFile && len(t.files) > 0 && !slices.Contains(t.partitionKeys, name) {
			return t.At("schema").Errorf("no file in %s has the column %q", t.Path, name).Suggest("correct its name, or remove it")
		}
	}
	return nil
}

// unite adds a file's columns to those of the files before it. places says where those are in this one.
func (t *fileTable) unite(r *parquetfile.Reader, places []int) error {
	known := make(map[int]int, len(places))
	for column, place := range places {
		known[place] = column
	}
	for i, name := range r.Names() {
		kind, err := r.Type(i)
		if t.ReadColumns != nil && !slices.Contains(t.ReadColumns, name) {
			kind, err = table.Of(table.Null), nil
		}
		if err != nil {
			return err
		}
		column, seen := known[i]
		if !seen {
			t.stored = append(t.stored, table.Column{Name: name, Type: kind})
			continue
		}
		switch before := &t.stored[column].Type; {
		case before.ID == table.Null, before.Integer() && kind.Integer() && kind.ID > before.ID:
			*before = kind
		case kind.ID == table.Null, before.Integer() && kind.Integer(), before.Equal(kind):
		default:
			return fmt.Errorf("column %q is %s here and %s in earlier files; choose one type for it in schema", name, kind, before)
		}
	}
	return nil
}

// parquetRows is the Meta of a batch from a Parquet file.
type parquetRows struct {
	path  string
	first int64
}

func (p parquetRows) Origin(row int) string {
	return fmt.Sprintf("%s: row %d", p.path, p.first+int64(row)+1)
}

// parquetSplit reads the row groups of one split.
type parquetSplit struct {
	*fileTable
	file *file
	// places says where each of the table's columns is in the file, and present lists those that are.
	places, present []int
	types           []table.Type
	batchRows       int
}

func (t *fileTable) readParquet(ctx context.Context, f *file, w work, out sdk.Emitter[work]) error {
	return withParquet(f, func(r *parquetfile.Reader) (err error) {
		const firstBatchRows = 16 // until it is known how large rows are
		s := parquetSplit{fileTable: t, file: f, batchRows: min(firstBatchRows, t.env.BatchRows)}
		if w.From < w.To {
			group := f.rowGroups[w.From]
			s.batchRows = max(1, int(min(int64(s.batchRows), int64(t.env.BatchBytes)/max(group.Bytes/max(group.Rows, 1), 1))))
		}
		if s.places, err = match(t.table.Columns, r.Names()); err != nil {
			return fmt.Errorf("%s: %w", f.path, err)
		}
		for _, place := range s.places {
			if place < 0 {
				continue
			}
			kind, err := r.Type(place)
			if err != nil {
				return fmt.Errorf("%s: %w", f.path, err)
			}
			s.present, s.types = append(s.present, place), append(s.types, kind)
		}
		for ; w.From < w.To; w.From, w.Row = w.From+1, 0 {
			if err := s.readGroup(ctx, r, w, out); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *parquetSplit) readGroup(ctx context.Context, r *parquetfile.Reader, w work, out sdk.Emitter[work]) error {
	group, err := r.Group(ctx, int(w.From), s.present)
	if err != nil {
		return fmt.Errorf("%s: %w", s.file.path, err)
	}
	defer group.Close()
	var groupStart int64
	for _, earlier := range s.file.rowGroups[:w.From] {
		groupStart += earlier.Rows
	}
	for row := int64(0); ; {
		meta := parquetRows{s.file.path, groupStart + row}
		arrays, n, err := group.Next(s.batchRows)
		if err != nil {
			return fmt.Errorf("%s or soon after: %w", meta.Origin(0), err)
		}
		if n == 0 {
			return nil
		}
		b, flaws, err := s.batch(arrays, n, meta)
		if err != nil {
			return err
		}
		s.batchRows = s.env.RowsAfter(b)
		done := int(min(max(w.Row-row, 0), int64(n))) // before the checkpoint
		if row += int64(n); done == n {
			continue
		}
		skipped := 0
		b, err = flaw.Drop(b, flaws, func(bad *sdk.BadRow) error {
			if bad.Row >= done {
				return out.Reject(bad)
			}
			skipped++
			return nil
		})
		if err != nil {
			return err
		}
		if err := out.Emit(b.Slice(done-skipped, b.Len())); err != nil {
			return err
		}
		w.Row = row
		if err := out.Mark(w); err != nil {
			return err
		}
	}
}

// batch gives the arrays that were read the table's columns and types.
func (s *parquetSplit) batch(read []arrow.Array, n int, meta parquetRows) (_ table.Batch, flaws []flaw.Value, err error) {
	arrays, next := make([]arrow.Array, len(s.places)), 0
	for i, c := range s.table.Columns {
		if s.places[i] < 0 {
			nulls := table.NewBuilder(c.Type)
			for range n {
				nulls.Null()
			}
			arrays[i] = nulls.Finish()
			continue
		}
		values, from := read[next], s.types[next]
		var failed []flaw.Value
		if next++; !from.Equal(c.Type) {
			values, failed = format.CastAll(new(table.View(from, values)), c.Type)
		}
		for row := 0; c.NotNull && values.NullN() > 0 && row < n; row++ {
			if values.IsNull(row) {
				failed = append(failed, flaw.Value{Row: row, Cause: errors.New("there is no value, and the schema says nullable = false")})
			}
		}
		for _, f := range failed {
			flaws = append(flaws, flaw.Value{Row: f.Row, Column: i, Cause: fmt.Errorf("column %q: %w", c.Name, f.Cause)})
		}
		arrays[i] = values
	}
	b := table.NewBatch(s.table, arrays, n)
	b.Meta = meta
	b, err = s.withPartition(b, s.file)
	return b, flaws, err
}
