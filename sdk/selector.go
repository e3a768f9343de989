package sdk

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	"nexus/table"
)

// selector gives each table to the transform that the block configures for it.
type selector struct {
	pattern Pattern
	general Transform
	byTable map[string]Transform
}

func (s *selector) Bind(ctx context.Context, in *table.Table) ([]*table.Table, Apply, error) {
	if specific, ok := s.byTable[in.Name.String()]; ok {
		return specific.Bind(ctx, in)
	}
	matched, err := s.pattern.Match(in.Name.String())
	if err != nil {
		return nil, nil, err
	}
	if matched && s.general != nil {
		return s.general.Bind(ctx, in)
	}
	return []*table.Table{in}, func(_ context.Context, b table.Batch, out Output) error { return out.Emit(b) }, nil
}

func (s *selector) each(call func(Transform) error) error {
	err := call(s.general)
	for _, path := range slices.Sorted(maps.Keys(s.byTable)) {
		err = errors.Join(err, call(s.byTable[path]))
	}
	return err
}

func (s *selector) Check(ctx context.Context) error {
	return s.each(func(t Transform) error {
		if checker, ok := t.(Checker); ok {
			return checker.Check(ctx)
		}
		return nil
	})
}

func (s *selector) Close() error {
	return s.each(func(t Transform) error {
		if closer, ok := t.(io.Closer); ok {
			return closer.Close()
		}
		return nil
	})
}
