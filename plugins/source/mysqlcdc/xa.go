package mysqlcdc

import (
	"context"
	"slices"
	"strings"

	"nexus/plugins/internal/binlog"
)

// mostXABytes bounds the rows of prepared transactions in memory. Others are read again when they commit.
const mostXABytes = 16 << 20

// xaState holds the rows of XA transactions until their outcome is known.
type xaState struct {
	// open says that the current transaction is a first phase. id is known from its XA END on.
	open     bool
	id       string
	current  xaRows
	prepared map[string]xaRows
	bytes    int
}

type xaRows struct {
	events []binlog.Rows
	bytes  int
	// incomplete says that some rows were not kept.
	incomplete bool
}

func (x *xaState) keep(rows *binlog.Rows, wanted bool) {
	const overhead = 128
	if size := rows.Size() + overhead; x.bytes+size > mostXABytes {
		x.current.incomplete = true
	} else if wanted {
		x.current.events, x.current.bytes, x.bytes = append(x.current.events, rows.Clone()), x.current.bytes+size, x.bytes+size
	}
}

// abandon ends the current transaction. If it was prepared, its rows have moved on.
func (x *xaState) abandon() {
	x.bytes -= x.current.bytes
	x.open, x.current = false, xaRows{}
}

// forget drops all rows, because a table that they left out may now be followed.
func (x *xaState) forget() { x.prepared, x.bytes = nil, x.current.bytes }

func (x *xaState) take(id string) (rows xaRows, ok bool) {
	rows, ok = x.prepared[id]
	delete(x.prepared, id)
	x.bytes -= rows.bytes
	return rows, ok && !rows.incomplete
}

// xaStatement returns the verb and the transaction's id of a statement such as XA COMMIT.
func xaStatement(text []byte) (verb, id string) {
	if len(text) < 3 || string(text[:3]) != "XA " {
		return "", ""
	}
	verb, id, _ = strings.Cut(string(text[3:]), " ")
	return verb, strings.TrimSuffix(id, " ONE PHASE")
}

func (f *follower) prepared(ctx context.Context, e *binlog.Event) error {
	x := &f.xa
	if x.prepared == nil {
		x.prepared = map[string]xaRows{}
	}
	if x.prepared[x.id], x.current = x.current, (xaRows{}); e.OnePhase {
		return f.commitXA(ctx, e, x.id)
	}
	return nil
}

func (f *follower) commitXA(ctx context.Context, e *binlog.Event, id string) error {
	if rows, ok := f.xa.take(id); ok {
		for i := range rows.events {
			if err := f.changed(ctx, e, &rows.events[i]); err != nil {
				return err
			}
		}
		return nil
	}
	start, err := f.findPrepare(ctx, id, binlog.Position{File: f.stream.Place().File, Offset: e.Offset})
	if err != nil {
		return err
	}
	return f.server.Scan(ctx, start, func(_ *binlog.Stream, earlier *binlog.Event) (bool, error) {
		if earlier.Kind == binlog.Changed {
			return true, f.changed(ctx, e, &earlier.Rows)
		}
		return earlier.Kind != binlog.Prepared, nil
	})
}

// findPrepare looks back from a position for the start of a transaction's first phase.
func (f *follower) findPrepare(ctx context.Context, id string, before binlog.Position) (start binlog.Position, err error) {
	if err := f.flush(ctx); err != nil { // a checkpoint need not wait for the search
		return start, err
	}
	files, err := f.server.Files(ctx)
	files = slices.DeleteFunc(files, func(end binlog.Position) bool { return !before.Reached(binlog.Position{File: end.File}) })
	for i := len(files) - 1; i >= 0 && start.File == "" && err == nil; i-- {
		file := files[i].File
		err = f.server.Scan(ctx, binlog.Position{File: file, Offset: binlog.FirstOffset}, func(stream *binlog.Stream, e *binlog.Event) (bool, error) {
			if e.Kind == binlog.Ran {
				if verb, other := xaStatement(e.Query.Text); verb == "END" && other == id {
					start = stream.Place()
				}
			}
			return stream.Place().File == file && !stream.Place().Reached(before), nil
		})
	}
	if err == nil && start.File == "" {
		err = &binlog.PurgedError{Needed: "where the XA transaction " + id + " was prepared", Oldest: files[0].File}
	}
	return start, err
}
