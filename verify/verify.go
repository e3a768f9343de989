// Package verify compares the rows that reach a sink with those in its target, in bounded memory.
//
// A first pass adds up the hashes of both sides' rows in buckets chosen by key. If each bucket is in
// balance, that is all. Otherwise a look reads both sides again, and sorts the rows of the other
// buckets by key, on disk if there are many. While the source changes, more looks follow.
package verify

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"nexus/sdk"
	"nexus/table"
)

// Scan reads the rows of the feeds that are Wanted. It may call take from several goroutines. Of two
// batches with rows of one key, the later has the greater order.
type Scan func(ctx context.Context, take func(f *Feed, order uint64, b table.Batch) error) error

// Options tune a comparison.
type Options struct {
	// Wait is the pause before another look at rows that differ. With 0 there is none.
	Wait time.Duration
	// Key names the rows of tables that have these columns, where the target replaces none.
	Key []string
	// Ignore names columns that are not compared.
	Ignore []string
	// Found gets each difference, in no useful order.
	Found func(Difference) error
	Log   *slog.Logger

	// runBytes is how much is sorted in memory.
	runBytes int
}

// Kind says how a row differs.
type Kind string

// The kinds.
const (
	Missing Kind = "missing"
	Extra   Kind = "extra"
	Differs Kind = "differs"
	// Changing is a row that both sides changed too often to be compared. It is no difference.
	Changing Kind = "changing"
)

// Difference is a key whose rows are not the same in a source and its target.
type Difference struct {
	Target string `json:"target"`
	Kind   Kind   `json:"kind"`
	// Key spells the key, or the start of a row that has none.
	Key     string   `json:"key"`
	Columns []string `json:"columns,omitempty"`
	// Rows is more than 1 where several rows share the key.
	Rows int64 `json:"rows"`
}

// Outcome is what was found in one target.
type Outcome struct {
	Target     string `json:"target"`
	SourceRows int64  `json:"sourceRows"`
	TargetRows int64  `json:"targetRows"`
	Missing    int64  `json:"missing"`
	Extra      int64  `json:"extra"`
	Differing  int64  `json:"differing"`
	Changing   int64  `json:"changing"`
	// Ignored are the columns that were not compared.
	Ignored []string `json:"ignored,omitempty"`
}

// Differences counts the rows that are wrong.
func (o Outcome) Differences() int64 { return o.Missing + o.Extra + o.Differing }

const (
	bucketBits = 18
	mostLooks  = 4
	runBytes   = 16 << 20
)

type side uint8

const (
	sourceSide side = iota
	targetSide
)

type comparison struct {
	Options
	targets []*Target
	scan    Scan
	// buckets hold balances in the first pass. After it, a bucket that is not 0 is one to look at.
	buckets []atomic.Uint64
	sorter  sorter
	// looks counts those that have begun.
	looks int
}

// Compare returns an outcome for each target.
func Compare(ctx context.Context, targets []*Target, scan Scan, o Options) ([]Outcome, error) {
	c := &comparison{Options: o, targets: targets, scan: scan, buckets: make([]atomic.Uint64, 1<<bucketBits)}
	c.sorter.runBytes = cmp.Or(o.runBytes, runBytes)
	defer c.sorter.close()
	for i, t := range targets {
		t.number, t.open = uint32(i), true
	}
	if err := c.eachOpen(ctx, func(ctx context.Context, t *Target) error { return t.prepare(ctx, &o) }); err != nil {
		return nil, err
	}
	if err := c.checkNames(); err != nil {
		return nil, err
	}
	if err := c.pass(ctx); err != nil {
		return nil, err
	}
	for _, t := range targets {
		t.outcome.Target, t.outcome.SourceRows, t.outcome.TargetRows = t.Name, t.rows[sourceSide].Load(), t.rows[targetSide].Load()
		t.open = t.balance.Load() != 0
	}
	if slices.ContainsFunc(targets, func(t *Target) bool { return t.open }) {
		if err := c.investigate(ctx); err != nil {
			return nil, err
		}
	}
	outcomes := make([]Outcome, len(targets))
	for i, t := range targets {
		outcomes[i] = t.outcome
	}
	return outcomes, nil
}

func (c *comparison) checkNames() error {
	var known []string
	for _, t := range c.targets {
		known = slices.Concat(known, t.columns, t.outcome.Ignored)
	}
	for _, name := range slices.Concat(c.Key, c.Ignore) {
		if !hasFolded(known, name) {
			return fmt.Errorf("no table has a column %q; %s", name, sdk.Choose(name, slices.Compact(slices.Sorted(slices.Values(known)))))
		}
	}
	return nil
}

func (c *comparison) eachOpen(ctx context.Context, do func(context.Context, *Target) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, t := range c.targets {
		if t.open {
			group.Go(func() error { return do(ctx, t) })
		}
	}
	return group.Wait()
}

// pass reads both sides of the open targets at the same time.
func (c *comparison) pass(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return c.scan(ctx, func(f *Feed, order uint64, b table.Batch) error {
			b, err := f.convert(b)
			if err != nil {
				return f.target.named(err)
			}
			return c.take(f, sourceSide, order, b)
		})
	})
	group.Go(func() error {
		return c.eachOpen(ctx, func(ctx context.Context, t *Target) error {
			first := t.Feeds[0]
			return t.named(first.Stored.Read(ctx, func(b table.Batch) error { return c.take(first, targetSide, 0, b) }))
		})
	})
	return group.Wait()
}

// investigate looks until no row differs, or none that does has moved since the last look.
func (c *comparison) investigate(ctx context.Context) error {
	for {
		c.looks++
		if err := c.pass(ctx); err != nil {
			return err
		}
		suspects, moved, err := c.narrow(ctx)
		if err != nil || suspects == 0 {
			return err
		}
		if c.Wait == 0 || c.looks == mostLooks || c.looks > 1 && !moved {
			return c.report(ctx)
		}
		c.Log.Info(fmt.Sprintf("%d keys differ for now; looking again in %v", suspects, c.Wait))
		if err := sdk.Sleep(ctx, c.Wait); err != nil {
			return err
		}
	}
}

// narrow leaves open just the buckets and targets with keys that have never been seen to agree.
func (c *comparison) narrow(ctx context.Context) (suspects int64, moved bool, err error) {
	clear(c.buckets)
	for _, t := range c.targets {
		t.open = false
	}
	err = c.eachHistory(ctx, func(h *history) error {
		moved = moved || h.moved() && !h.agreed(c.looks-1)
		if !h.agreed(c.looks) {
			suspects++
			h.target.open = true
			c.bucket(h.key).Store(1)
		}
		return nil
	})
	return suspects, moved, err
}

func (c *comparison) report(ctx context.Context) error {
	return c.eachHistory(ctx, func(h *history) error {
		if h.agreed(c.looks) {
			return nil
		}
		d, o := h.verdict(), &h.target.outcome
		*map[Kind]*int64{Missing: &o.Missing, Extra: &o.Extra, Differs: &o.Differing, Changing: &o.Changing}[d.Kind] += d.Rows
		return c.Found(d)
	})
}
