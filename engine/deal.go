package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"nexus/engine/checkpoint"
)

const (
	// greetingPatience is how long splits wait for a worker that is opening the job.
	greetingPatience = time.Second
	// shortShift is about the least time that pays for the start and end of a shift.
	shortShift = time.Second
)

// deal hands out the waiting splits, and recalls shifts that have more than their share. It needs the lock.
func (c *crew) deal() {
	defer c.show()
	var ready, idle []*member
	greeting, recalling := false, false
	for _, name := range slices.Sorted(maps.Keys(c.members)) {
		m := c.members[name]
		if m.shift != nil && m.shift.Greeting {
			greeting, recalling = true, recalling || m.misses == 0 && time.Since(m.shift.began) < greetingPatience
		}
		if recalling = recalling || m.reading() && m.shift.recalled; m.ready {
			ready = append(ready, m)
		}
		if m.ready && m.shift == nil {
			idle = append(idle, m)
		}
	}
	switch {
	case c.halted || recalling:
	case len(ready) == 0:
		if !greeting && len(c.waiting) > 0 && c.refusal != nil {
			c.worker.fail(c.refusal)
		}
	case slices.ContainsFunc(c.waiting, isEndless) || slices.ContainsFunc(ready, func(m *member) bool { return m.has(isEndless) }):
		c.dealEndless(ready, idle)
	case len(idle) > 0 && len(c.waiting) > 0:
		c.share(idle)
	case len(idle) > 0:
		recallFullest(ready)
	}
}

func isEndless(split dealt) bool { return split.Endless }

func isWhole(split dealt) bool { return split.Whole }

// dealEndless keeps the endless splits even, by recalling all of them whenever they are not. Since such
// shifts never end, the leader reads any other splits itself.
func (c *crew) dealEndless(ready, idle []*member) {
	for _, a := range assignmentsOf(slices.DeleteFunc(slices.Clone(c.waiting), isEndless)) {
		c.open[a.Source] -= len(a.Splits)
		c.worker.assign([]Assignment{a})
	}
	c.waiting = slices.DeleteFunc(c.waiting, func(split dealt) bool { return !split.Endless })
	if len(idle) == len(ready) {
		c.share(idle)
		return
	}
	byLoad := func(a, b *member) int { return cmp.Compare(a.load(), b.load()) }
	if len(c.waiting) > 0 || slices.MaxFunc(ready, byLoad).load() > slices.MinFunc(ready, byLoad).load()+1 {
		for _, m := range ready {
			m.recall()
		}
	}
}

// share deals in turns, so that neighbours, which are often alike in cost, go to different workers.
func (c *crew) share(idle []*member) {
	shares, wholes := make([][]dealt, len(idle)), make([]int, len(idle))
	var rest []dealt
	for i, split := range c.waiting {
		to := i % len(idle)
		if split.Whole && !split.Endless {
			if wholes[to]++; wholes[to] > c.worker.readers[split.source].source.parallelism<<idle[to].quickShifts {
				rest = append(rest, split)
				continue
			}
		}
		shares[to] = append(shares[to], split)
	}
	c.waiting = rest
	for i, m := range idle {
		if len(shares[i]) > 0 {
			c.begin(m, shares[i])
		}
	}
}

// recallFullest frees splits that no reader has begun. A recall would lose the work on a Whole split, so those are
// dealt a few at a time instead.
func recallFullest(ready []*member) {
	var fullest *member
	for _, m := range ready {
		if m.reading() && m.shift.state.Waiting > 0 && time.Since(m.shift.began) > shortShift && !m.has(isWhole) &&
			(fullest == nil || m.shift.state.Waiting > fullest.shift.state.Waiting) {
			fullest = m
		}
	}
	if fullest != nil {
		fullest.recall()
	}
}

func assignmentsOf(splits []dealt) (assignments []Assignment) {
	for _, split := range splits {
		i := slices.IndexFunc(assignments, func(a Assignment) bool { return a.Source == split.source })
		if i < 0 {
			i, assignments = len(assignments), append(assignments, Assignment{Source: split.source})
		}
		assignments[i].Splits = append(assignments[i].Splits, split.Split)
	}
	return assignments
}

// greet has new workers open the job, as far as there are splits for them. It needs the lock.
func (c *crew) greet(names []string) {
	wanted := 0
	for _, open := range c.open {
		wanted += open
	}
	for name, m := range c.members {
		if m.ready || m.shift != nil {
			wanted--
		} else if names != nil && !slices.Contains(names, name) {
			delete(c.members, name)
		}
	}
	for _, name := range names {
		if c.members[name] == nil {
			c.members[name] = &member{name: name}
		}
		if m := c.members[name]; wanted > 0 && !c.halted && !m.ready && m.shift == nil && time.Now().After(m.shunned) {
			c.begin(m, nil)
			wanted--
		}
	}
}

// begin starts a shift, or without splits a greeting. It needs the lock.
func (c *crew) begin(m *member, splits []dealt) {
	c.shifts++
	s := &shift{Shift: Shift{c.term.ID, c.shifts, c.briefs, splits == nil}, splits: splits, began: time.Now(), recall: make(chan struct{})}
	m.shift = s
	order := assignmentsOf(splits)
	c.running.Go(func() {
		if !s.Greeting {
			if err := checkpoint.Post(c.ctx, c.term, s.orderName(), order); err != nil {
				c.worker.fail(fmt.Errorf("cannot hand out splits: %w", err))
				c.end(m, ShiftState{}, ErrAbsent)
				return
			}
			defer func() { _ = c.term.Remove(c.ctx, s.orderName()) }() // else it goes with the term
		}
		state, err := c.pool.Work(c.ctx, m.name, s.Shift, s.recall, func(state ShiftState) { c.hear(m, state) })
		if err == nil && state.Failure == nil {
			c.hear(m, state)
		}
		c.end(m, state, err)
	})
}
