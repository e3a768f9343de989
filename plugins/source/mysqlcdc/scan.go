package mysqlcdc

import (
	"context"
	"fmt"
	"time"

	"nexus/plugins/internal/database"
	"nexus/table"
)

// Present returns the tables as they are now, wherever the job would start. Neither it nor Scan reads
// the binlog, which would take the server-id from a running job.
func (s *source) Present(ctx context.Context) ([]*table.Table, error) {
	if !s.copies() {
		s.Startup = initial
	}
	return s.Tables(ctx, nil)
}

// Scan reads a table in ranges of its key, so that no query holds up a schema change for long.
func (s *source) Scan(ctx context.Context, shown *table.Table, emit func(table.Batch) error) error {
	const rangeRows = 250_000
	t, err := s.track(shown)
	if err != nil {
		return err
	}
	conn, err := s.dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	order, rows := database.NewOrder(conn.Syntax(), t.stored), 0
	var last table.Batch
	reader := &database.Reader{Rows: table.NewRows(t.stored), MostRows: s.env.BatchRows, MostBytes: s.env.BytesPerBatch(t.stored)}
	reader.Full = func(b table.Batch) error {
		last, rows, b.Meta = b, rows+b.Len(), origins{table: shown.Name, read: time.Now()}
		b, err := t.show(b)
		if err != nil {
			return err
		}
		return emit(b)
	}
	if order == nil {
		return conn.Select(ctx, database.Selection{From: t.stored.Name}, reader)
	}
	for after := database.Bound(nil); ; rows = 0 {
		selection := order.Range(after, nil)
		selection.Limit = fmt.Sprint(rangeRows)
		if err := conn.Select(ctx, selection, reader); err != nil || rows < rangeRows {
			return err
		}
		if after, err = order.BoundAt(last, last.Len()-1); err != nil {
			return err
		}
	}
}
