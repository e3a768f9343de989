package localfile

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"nexus/plugins/internal/format"
	"nexus/table"
)

// infer finds the columns of CSV or JSON files. It looks at every row, on all cores: a sample would
// miss the late 007 or the late key, and the job would then fail halfway or lose data.
func (t *fileTable) infer(ctx context.Context) ([]table.Column, error) {
	var splits []work
	size := t.splitSize()
	for _, f := range t.files {
		splits = append(splits, t.splits(f, size)...)
	}
	seen, faults := make([]format.Evidence, len(splits)), make([]error, len(splits))
	var group errgroup.Group
	group.SetLimit(t.env.Parallelism)
	for i, w := range splits {
		group.Go(func() error {
			faults[i] = t.scan(t.byPath[w.File], w, func(r *records) error { return t.gather(ctx, r, &seen[i]) })
			return nil
		})
	}
	_ = group.Wait() // the faults are in file order
	var all format.Evidence
	for i := range seen {
		if faults[i] != nil {
			return nil, faults[i]
		}
		if t.Format != jsonFormat {
			seen[i].AdoptNames(&all)
		}
		all.Merge(&seen[i])
	}
	for _, doubt := range all.Doubts() {
		t.env.Warn(t.At("path").Warnf("%s", doubt))
	}
	return all.Columns(t.Format == jsonFormat)
}

func (t *fileTable) gather(ctx context.Context, r *records, evidence *format.Evidence) error {
	var consumer format.Consumer = format.NewJSONInferrer(evidence)
	if t.Format != jsonFormat {
		consumer = format.NewDelimitedInferrer(r.dialect, r.header, evidence)
	}
	return r.consume(consumer, func(n int, fault error) error {
		if fault != nil && !holdsNoData(fault) {
			return fmt.Errorf("%s: %w", r.origin(fault), fault)
		}
		r.pass(n)
		return ctx.Err()
	})
}
