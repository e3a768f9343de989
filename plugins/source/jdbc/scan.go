package jdbc

import (
	"cmp"
	"context"

	"golang.org/x/sync/errgroup"

	"nexus/sdk"
	"nexus/table"
)

func (s *source) Present(ctx context.Context) ([]*table.Table, error) { return s.Tables(ctx, nil) }

// Scan reads the parts of a table side by side, as a run would.
func (s *source) Scan(ctx context.Context, t *table.Table, emit func(table.Batch) error) error {
	in := s.input(t.Name.String())
	parts, err := s.partsOf(ctx, in)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, part := range parts {
		select {
		case s.scans <- struct{}{}:
		case <-ctx.Done():
			return cmp.Or(group.Wait(), context.Cause(ctx))
		}
		group.Go(func() error {
			defer func() { <-s.scans }()
			reader := s.newReader(in)
			reader.Full = func(b table.Batch) error {
				shown, err := in.show(b, reader, func(bad *sdk.BadRow) error {
					if s.env.Tolerant { // a run leaves the row out too
						return nil
					}
					return bad
				})
				if err != nil {
					return err
				}
				return emit(shown)
			}
			return s.readPart(ctx, in, part, reader)
		})
	}
	return group.Wait()
}
