package jdbc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"nexus/plugins/internal/database"
	"nexus/sdk"
	"nexus/table"
)

func isRefusal(err error) bool { return database.Failed(err, database.BadValue, database.Duplicate) }

func transact(ctx context.Context, conn database.Conn, work func() error) error {
	begin := "BEGIN"
	if conn.Syntax().System == database.SQLite {
		begin = "BEGIN IMMEDIATE"
	}
	if err := conn.Exec(ctx, begin); err != nil {
		return err
	}
	if err := work(); err != nil {
		return err // the pool closes the connection, which rolls back
	}
	return conn.Exec(ctx, "COMMIT")
}

// undoable takes back what a try did before it was refused.
func undoable(ctx context.Context, conn database.Conn, name string, try func() error) error {
	if err := conn.Exec(ctx, "SAVEPOINT "+name); err != nil {
		return err
	}
	err := try()
	if isRefusal(err) || errors.Is(err, database.ErrNotLoaded) {
		return cmp.Or(conn.Exec(ctx, "ROLLBACK TO SAVEPOINT "+name), err)
	}
	if err == nil && conn.Syntax().System == database.PostgreSQL { // where savepoints pile up, each with a lock
		return conn.Exec(ctx, "RELEASE SAVEPOINT "+name)
	}
	return err
}

// refusal is a row that the target did not take.
type refusal struct {
	batch table.Batch
	row   int
	cause error
}

// bisect tries ever smaller parts of a batch, in order, until it has the single rows that are refused.
func bisect(b table.Batch, from, to int, try func(table.Batch) error, refused func(refusal) error) error {
	err := try(b.Slice(from, to))
	switch middle := (from + to) / 2; {
	case !isRefusal(err):
		return err
	case to-from == 1:
		return refused(refusal{b, from, err})
	default:
		if err := bisect(b, from, middle, try, refused); err != nil {
			return err
		}
		return bisect(b, middle, to, try, refused)
	}
}

// write applies batches inside a transaction. refused gets each row that the target does not take.
func (p *plan) write(ctx context.Context, conn database.Conn, batches []table.Batch, refused func(refusal) error) error {
	p.once.Do(func() { p.prepare(conn.Syntax()) })
	if !hasChanges(batches) {
		if loaded, err := p.load(ctx, conn, batches); loaded || err != nil {
			return err
		}
	}
	err := undoable(ctx, conn, "applying", func() error { return p.apply(ctx, conn, batches) })
	if !isRefusal(err) || p.actual != nil && p.actual.NoRollback && !p.upserts {
		return err
	}
	// Smaller parts also follow the source's own order, in which no unique index was ever broken.
	for _, b := range batches {
		err := bisect(b, 0, b.Len(), func(part table.Batch) error {
			return undoable(ctx, conn, "applying", func() error { return p.apply(ctx, conn, []table.Batch{part}) })
		}, refused)
		if err != nil {
			return err
		}
	}
	return nil
}

// load tries the bulk path, which only appends.
func (p *plan) load(ctx context.Context, conn database.Conn, batches []table.Batch) (loaded bool, _ error) {
	const leastRows, pause = 64, 16
	rows := 0
	for _, b := range batches {
		rows += b.Len()
	}
	if p.custom != nil || p.upserts && !p.matched || rows < leastRows {
		return false, nil
	}
	if p.loadPause.Load() > 0 {
		p.loadPause.Add(-1)
		return false, nil
	}
	fitted := make([]table.Batch, len(batches))
	err := undoable(ctx, conn, "loading", func() (err error) {
		for i, b := range batches {
			if fitted[i], err = p.fitted(b, p.insert.Fields); err != nil {
				return err
			}
		}
		if err = conn.Load(ctx, p.actual, p.insert.Fields, fitted); database.Failed(err, database.Rejected) { // such as a view
			return database.ErrNotLoaded
		}
		return err
	})
	if isRefusal(err) || errors.Is(err, database.ErrNotLoaded) {
		p.loadPause.Store(pause)
		return false, nil
	}
	return err == nil, err
}

func (p *plan) run(ctx context.Context, conn database.Conn, s *database.Statement, batches ...table.Batch) error {
	for _, b := range batches {
		fitted, err := p.fitted(b, s.Fields)
		if err == nil {
			err = conn.Run(ctx, s, fitted)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var errNoDelete = &database.ServerError{Failure: database.BadValue, Message: "the query cannot delete a row; replace it with table, and Nexus writes the statements"}

func hasChanges(batches []table.Batch) bool {
	return slices.ContainsFunc(batches, func(b table.Batch) bool {
		return slices.ContainsFunc(b.Kinds, func(kind table.Kind) bool { return kind != table.Insert })
	})
}

// apply deletes before it inserts, so that a value can pass from one row to another.
func (p *plan) apply(ctx context.Context, conn database.Conn, batches []table.Batch) error {
	var deleted, added []table.Batch
	switch {
	case p.upserts && p.matched:
		return p.applyByKey(ctx, conn, foldByKey(batches, p.key()))
	case p.upserts:
		f := foldByKey(batches, p.key())
		deleted, added = f.take(removed, updated, inserted), f.take(updated, inserted)
	case !hasChanges(batches):
		added = batches
	case p.custom == nil:
		f := foldByRow(batches)
		deleted, added = f.take(removed), f.take(inserted)
	case slices.ContainsFunc(batches, func(b table.Batch) bool { return slices.Contains(b.Kinds, table.Delete) }):
		return errNoDelete
	default:
		added = afterImages(batches)
	}
	if err := p.run(ctx, conn, p.delete, deleted...); err != nil {
		return err
	}
	return p.run(ctx, conn, p.insert, added...)
}

func (p *plan) applyByKey(ctx context.Context, conn database.Conn, f *folded) error {
	if err := p.run(ctx, conn, p.delete, f.take(removed)...); err != nil {
		return err
	}
	key, rest := p.key(), []fate{updated, inserted}
	if p.guarded || len(key) > 1 || !p.source.Columns[key[0]].Type.Integer() { // the order may matter
		return p.run(ctx, conn, p.upsert, f.take(rest...)...)
	}
	if hasChanges(f.batches) {
		loaded, err := p.load(ctx, conn, f.take(inserted))
		if err != nil {
			return err
		}
		if loaded {
			rest = rest[:1]
		}
	}
	return p.run(ctx, conn, p.upsert, f.takeSorted(key[0], rest...)...)
}

// badRow names a refused row by its table and key.
func (s *sink) badRow(p *plan, r refusal) *sdk.BadRow {
	row := "a row"
	if key := p.key(); len(key) > 0 {
		row = "the row " + database.NameRow(r.batch, key, r.row)
	} else if len(r.batch.Table.Columns) > 0 {
		row = "a row with " + database.NameRow(r.batch, []int{0}, r.row)
	}
	advice := "; correct the row or the target, or set skip_refused_rows = true to skip and count such rows"
	if s.SkipBad || s.env.Tolerant {
		advice = ""
	}
	bad := sdk.BadRowOf(r.batch, r.row, fmt.Errorf("%s refuses %s: %w%s", p.target(), row, r.cause, advice))
	bad.Skip = s.SkipBad
	return bad
}
