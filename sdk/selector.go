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

// choose returns nil for a table that passes through.
func (s *selector) choose(in *table.Table) (Transform, error) {
	if specific, ok := s.byTable[in.Name.String()]; ok {
		return specific, nil
	}
	if matched, err := s.pattern.Match(in.Name.String()); !matched {
		return nil, err
	}
	return s.general, nil
}

func (s *selector) Bind(ctx context.Context, in *table.Table) ([]*table.Table, Apply, error) {
	chosen, err := s.choose(in)
	if err != nil {
		return nil, nil, err
	}
	if chosen == nil {
		return Passing(in)
	}
	return chosen.Bind(ctx, in)
}

func (s *selector) Uses(in *table.Table) []int {
	chosen, _ := s.choose(in) // Bind has reported any error
	return Uses(chosen, in)
}

func (s *selector) Needs(in *table.Table) Condition {
	chosen, _ := s.choose(in)
	return Needs(chosen, in)
}

func (s *selector) Keep(in *table.Table) *Keeping {
	chosen, _ := s.choose(in)
	return Keep(chosen, in)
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
