package engine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"nexus/engine/checkpoint"
)

// member is one worker of a crew. The crew's lock guards it.
type member struct {
	name string
	// ready says that it has opened the job. If it could not, it is not asked again before shunned, which
	// is later with each of its misses.
	ready   bool
	shunned time.Time
	misses  int
	warned  string
	// shift is nil while it is idle.
	shift *shift
	// quickShifts counts its last ones that were short. Each doubles its share of Whole splits.
	quickShifts int
	rows        int64
}

// shift is a Shift as the leader sees it.
type shift struct {
	Shift
	// splits have not ended. Each is at the mark of its last report.
	splits   []dealt
	began    time.Time
	recall   chan struct{}
	recalled bool
	state    ShiftState
	// reports are those that have been read, and reported their rows.
	reports  int
	reported int64
}

// reading reports whether it may have rows that are in no report.
func (m *member) reading() bool { return m.load() > 0 }

func (m *member) has(wanted func(dealt) bool) bool {
	return m.shift != nil && slices.ContainsFunc(m.shift.splits, wanted)
}

func (m *member) load() int {
	if m.shift == nil {
		return 0
	}
	return len(m.shift.splits)
}

func (m *member) recall() {
	if m.reading() && !m.shift.recalled {
		m.shift.recalled = true
		close(m.shift.recall)
	}
}

// hear reads the reports that a shift has posted. Only the shift's goroutine calls it.
func (c *crew) hear(m *member, state ShiftState) {
	s := m.shift
	for ; s.reports < state.Reports; s.reports++ {
		name := s.reportName(s.reports + 1)
		r, err := checkpoint.Fetch[report](c.ctx, c.term, name)
		if err == nil {
			err = c.term.Receive(c.ctx, r.Files)
		}
		if err != nil {
			c.worker.fail(fmt.Errorf("cannot read the report of the worker %s: %w", m.name, err))
			return
		}
		c.accept(s, name, r)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if state.Rows > s.state.Rows {
		m.rows += state.Rows - s.state.Rows
		c.job.watch.update(func() { c.job.watch.lastRow = time.Now() })
	}
	state.Rows = max(state.Rows, s.state.Rows)
	s.state = state
}

func (c *crew) accept(s *shift, name string, r report) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reports = append(c.reports, postedReport{name, r.Cut})
	s.reported += c.job.watch.addCounts(c.pipeline, r.Cut.Counts)
	marks := r.Cut.lastMarks()
	var left []dealt
	for _, split := range s.splits {
		m, marked := marks[markKey{split.source, split.ID}]
		if marked {
			split.Split = m.Split
		}
		if !m.Ended {
			left = append(left, split)
		} else if c.open[split.source]--; c.open[split.source] == 0 || split.Endless {
			c.worker.notify(Event{Kind: SourceDrained, Source: split.source, AllDrained: true})
		}
	}
	if s.splits = left; r.Full {
		c.worker.notify(Event{Kind: CheckpointDue})
	}
}

// end takes back the splits of a shift that is over, or fails the attempt if it may have rows in no report.
func (c *crew) end(m *member, state ShiftState, err error) {
	const longestShun, mostDoublings = 30 * time.Second, 8
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.changed.Broadcast()
	s, absent := m.shift, errors.Is(err, ErrAbsent)
	if m.shift = nil; time.Since(s.began) < shortShift {
		m.quickShifts = min(m.quickShifts+1, mostDoublings)
	}
	if s.Greeting || time.Since(s.began) > 4*shortShift {
		m.quickShifts = 0
	}
	var failure error
	if err != nil {
		failure = fmt.Errorf("the worker %s is lost (%w), so %w", m.name, err, errPool)
	} else if state.Failure != nil {
		failure = state.Failure.marked()
	}
	if m.ready = (failure == nil || absent && s.recalled) && !state.Leaving; !m.ready {
		m.misses++
		m.shunned = time.Now().Add(min(time.Duration(m.misses)*time.Second, longestShun))
	}
	switch {
	case s.Greeting && state.Failure != nil:
		if c.refusal = failure; m.warned != failure.Error() {
			m.warned = failure.Error()
			c.log.Warn(fmt.Sprintf("the worker %s is left out: %v", m.name, failure))
		}
	case s.Greeting && failure != nil && c.refusal == nil:
		c.refusal = failure
	case len(s.splits) == 0:
	case failure != nil && !absent:
		c.halted, c.strayed = true, c.strayed || err != nil
		c.worker.fail(failure)
	default:
		c.waiting = append(s.splits, c.waiting...)
	}
	if c.worker.ctx.Err() == nil {
		c.deal()
	}
}
