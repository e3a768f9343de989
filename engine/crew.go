package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"nexus/engine/checkpoint"
	"nexus/sdk"
)

// crew is the workers of a pool as one attempt's leader sees them. To the Coordinator they are more readers
// and writers: they take its assignments, and their reports join its cuts. If one fails or falls silent
// with splits in hand, the attempt fails, as it would for one of its own readers.
type crew struct {
	*attempt
	// ctx outlasts a failure of the attempt, so that the shifts can be recalled.
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	// The coordinator's goroutine alone uses these. spread has the sources that the workers must open.
	spread, planned map[string]bool
	outdated        bool

	mu      sync.Mutex
	changed sync.Cond
	members map[string]*member
	waiting []dealt
	// open counts each source's splits that are waiting or in a shift.
	open            map[string]int
	reports         []postedReport
	briefs, shifts  int
	halted, strayed bool
	// refusal is why the last greeting failed.
	refusal error
}

// dealt is a split of a source.
type dealt struct {
	source string
	checkpoint.Split
}

type postedReport struct {
	name string
	cut  Cut
}

func (a *attempt) newCrew() *crew {
	c := &crew{attempt: a, spread: map[string]bool{}, planned: map[string]bool{}, members: map[string]*member{}, open: map[string]int{}}
	c.ctx, c.cancel = context.WithCancel(context.WithoutCancel(a.worker.ctx))
	c.changed.L = &c.mu
	return c
}

// take keeps the splits that can spread, and returns those that the leader must read itself.
func (c *crew) take(ctx context.Context, assignments []Assignment) (own []Assignment, _ error) {
	var taken []dealt
	for _, a := range assignments {
		if len(a.Splits) == 0 {
			continue
		}
		source := c.worker.readers[a.Source].source
		reason := c.pipeline.whyOneWorker(source, a.Ordered)
		if c.coordinator.Unbroken {
			reason = "a sink needs the whole job in one piece"
		}
		kept := Assignment{Source: a.Source, Ordered: a.Ordered}
		for _, split := range a.Splits {
			if reason != "" || !source.Portable(split.Work) {
				kept.Splits = append(kept.Splits, split)
				continue
			}
			taken, c.outdated = append(taken, dealt{a.Source, split}), c.outdated || !c.spread[a.Source]
			c.spread[a.Source] = true
		}
		own = append(own, kept)
		c.announce(source, reason, len(a.Splits)-len(kept.Splits))
	}
	briefs := c.briefs
	if c.outdated && len(c.spread) > 0 {
		briefs, c.outdated = briefs+1, false
		if err := checkpoint.Post(ctx, c.term, briefName(briefs), c.newBrief()); err != nil {
			return nil, err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, split := range taken {
		c.open[split.source]++
	}
	if c.briefs == 0 && briefs > 0 {
		c.running.Go(c.watchPool)
	}
	c.waiting, c.briefs, c.halted = append(c.waiting, taken...), briefs, false
	c.deal()
	return own, nil
}

// announce says once for each source where it is read.
func (c *crew) announce(source *stage, reason string, spread int) {
	line := fmt.Sprintf("%s spreads over the workers, starting with %d splits", source.name, spread)
	if reason == "" && spread == 0 {
		reason = "its splits are read in one place, in order"
	}
	if reason != "" {
		line = fmt.Sprintf("%s stays on one worker: %s", source.name, reason)
	}
	if !c.planned[source.id] {
		c.planned[source.id] = true
		c.log.Info("plan: " + line)
		c.job.watch.update(func() { source.load.plan = c.job.secrets.replacer.Replace(line) })
	}
}

func (c *crew) newBrief() brief {
	record := c.coordinator.Record
	b := brief{Record: checkpoint.Record{Run: record.Run, Attempt: record.Attempt, Epoch: record.Epoch, Sources: maps.Clone(record.Sources)}, Interval: c.interval}
	maps.DeleteFunc(b.Record.Sources, func(id string, _ *checkpoint.Source) bool { return !c.spread[id] })
	b.Bad, _ = badRows(record)
	return b
}

// watchPool greets the workers that are new, and deals again as time passes.
func (c *crew) watchPool() {
	const tick, ticksPerLook = 250 * time.Millisecond, 8
	for n := 0; n == 0 || sdk.Sleep(c.ctx, tick) == nil; n++ {
		var names []string
		if n%ticksPerLook == 0 {
			names, _ = c.pool.Workers(c.ctx) // those that are known work on, and the next look may do better
		}
		c.mu.Lock()
		c.greet(names)
		c.deal()
		c.mu.Unlock()
	}
}

// addTo puts the workers' reports into a cut. Before the job stops or a table changes, it ends their shifts.
func (c *crew) addTo(ctx context.Context, cut *Cut, stopping bool) error {
	c.mu.Lock()
	var err error
	if c.outdated = c.outdated || len(cut.Altered) > 0; stopping || len(cut.Altered) > 0 {
		err = c.halt(ctx)
	}
	reports := c.reports
	c.reports = nil
	c.mu.Unlock()
	const atOnce = 16
	var removing errgroup.Group
	removing.SetLimit(atOnce)
	for _, r := range reports {
		cut.Marks, cut.Receipts, cut.Counts = append(cut.Marks, r.cut.Marks...), append(cut.Receipts, r.cut.Receipts...), append(cut.Counts, r.cut.Counts...)
		err = cmp.Or(err, c.job.countBadRows(r.cut.Counts))
		removing.Go(func() error { return c.term.Remove(ctx, r.name) })
	}
	return cmp.Or(err, removing.Wait())
}

// halt recalls every shift, and waits for its last report.
func (c *crew) halt(ctx context.Context) error {
	c.halted = true
	for _, m := range c.members {
		m.recall()
	}
	return await(ctx, &c.changed, func() bool { return !c.anyReading() })
}

func (c *crew) anyReading() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(c.members)), (*member).reading)
}

// dismiss ends the shifts of an attempt that is over, and reports whether all of them are known to have ended.
func (c *crew) dismiss() (quiet bool) {
	const patience = 3 * time.Second
	ctx, cancel := context.WithTimeout(c.ctx, patience)
	defer cancel()
	c.mu.Lock()
	if c.anyReading() {
		_ = checkpoint.Post(ctx, c.term, abandonName, true) // else the end of the term stops them
	}
	quiet = c.halt(ctx) == nil && !c.strayed
	c.mu.Unlock()
	c.cancel()
	c.running.Wait()
	c.job.watch.update(func() {
		for i := range c.job.watch.workers {
			c.job.watch.workers[i].Splits, c.job.watch.workers[i].Unreported = 0, 0
		}
	})
	return quiet
}

// show updates the job's Status.
func (c *crew) show() {
	var workers []WorkerStatus
	for _, name := range slices.Sorted(maps.Keys(c.members)) {
		m := c.members[name]
		status := WorkerStatus{Name: name, Rows: m.rows}
		if s := m.shift; s != nil {
			status.Splits, status.Unreported, status.Lag, status.Stuck = len(s.splits), s.state.Rows-s.reported, s.state.Lag, s.state.Stuck
		}
		if m.ready || m.rows > 0 {
			workers = append(workers, status)
		}
	}
	c.job.watch.update(func() { c.job.watch.workers = workers })
}
