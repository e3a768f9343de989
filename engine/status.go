package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"nexus/sdk"
)

// Phase is what a job is doing.
type Phase string

// The phases. Committing, Idle and Stuck are kinds of Running that only a Status tells apart.
const (
	Starting   Phase = "starting"
	Running    Phase = "running"
	Committing Phase = "committing"
	Idle       Phase = "idle"
	Retrying   Phase = "retrying"
	Stuck      Phase = "stuck"
	Ended      Phase = "ended"
)

// Status is a job at one instant. Counts and times are those of this process, unless they say
// otherwise, and never go down. It holds no secret.
type Status struct {
	Time  time.Time `json:"time"`
	Phase Phase     `json:"phase"`
	// Reason says why the job is stuck or retrying.
	Reason     string  `json:"reason,omitempty"`
	Streaming  bool    `json:"streaming"`
	Seconds    float64 `json:"seconds"`
	CPUSeconds float64 `json:"cpuSeconds"`
	// Lag is the greatest of the sources', plus the time for which a sink has been on one call.
	Lag    *float64      `json:"lagSeconds,omitempty"`
	Stages []StageStatus `json:"stages"`
	// LimitSeconds and StoreSeconds are how long read_limit, and saving checkpoints, held the job back.
	LimitSeconds float64 `json:"limitSeconds"`
	StoreSeconds float64 `json:"storeSeconds"`
	Retries      int64   `json:"retries"`
	Checkpoints  int64   `json:"checkpoints"`
	// RecentCheckpoints and Warnings are the last few, the oldest first.
	RecentCheckpoints []Checkpoint `json:"recentCheckpoints"`
	Warnings          []Warning    `json:"warnings"`
	// Workers are those of a pool that have opened the job.
	Workers []WorkerStatus `json:"workers,omitempty"`
}

func (s *Status) rowsRead() (rows int64) {
	for _, stage := range s.Stages {
		for _, t := range stage.Tables {
			if stage.Role == sdk.SourceRole {
				rows += t.Rows
			}
		}
	}
	return rows
}

// StageStatus is one block of a job.
type StageStatus struct {
	// Name is unique in the job, such as "sink Jdbc #2".
	Name   string   `json:"name"`
	Role   sdk.Role `json:"role"`
	Plugin string   `json:"plugin"`
	// Target is what a source or sink reads or writes, or else the block's output.
	Target      string `json:"target,omitempty"`
	DeadLetters bool   `json:"deadLetters,omitempty"`
	// Plan says where in a pool a source is read.
	Plan string `json:"plan,omitempty"`
	// Workers is how many goroutines can be in the stage at once. Busy and blocked time add up over them.
	Workers        int     `json:"workers"`
	BusySeconds    float64 `json:"busySeconds"`
	BlockedSeconds float64 `json:"blockedSeconds"`
	// HoldingSeconds is the stage's share of the time: how long the job went at its pace.
	HoldingSeconds float64 `json:"holdingSeconds"`
	// Lag is how far behind the present a source is, if it can tell.
	Lag      *float64         `json:"lagSeconds,omitempty"`
	Inputs   []EdgeStatus     `json:"inputs"`
	Tables   []TableStatus    `json:"tables"`
	Counters map[string]int64 `json:"counters"`

	node *node
	// fixed says why more parallelism would not help the stage.
	fixed string
}

// EdgeStatus is the rows that a stage has been handed by another.
type EdgeStatus struct {
	From string `json:"from"`
	Rows int64  `json:"rows"`
}

// TableStatus is the rows of one table that left a source or a transform, or that a sink took.
type TableStatus struct {
	Name     string `json:"name"`
	Rows     int64  `json:"rows"`
	Rejected int64  `json:"rejected"`
	// Total is Rows over the whole run, less those that a sink rejected, and Estimate what a source expects that to come to.
	Total    int64 `json:"total"`
	Estimate int64 `json:"estimate,omitempty"`
}

// Checkpoint is one that was saved and committed.
type Checkpoint struct {
	Number  int64     `json:"number"`
	Time    time.Time `json:"time"`
	Seconds float64   `json:"seconds"`
	// Rows were read since the one before.
	Rows int64 `json:"rows"`
}

// Warning is a line of the log that tells of trouble.
type Warning struct {
	Time    time.Time `json:"time"`
	Plugin  string    `json:"plugin,omitempty"`
	Message string    `json:"message"`
}

// HitRates returns, for each pair of counters X_hits and X_misses, the share of hits under X.
func (s *StageStatus) HitRates() map[string]float64 {
	rates := map[string]float64{}
	for name, hits := range s.Counters {
		stem, isHits := strings.CutSuffix(name, "_hits")
		if misses, paired := s.Counters[stem+"_misses"]; isHits && paired && hits+misses > 0 {
			rates[stem] = float64(hits) / float64(hits+misses)
		}
	}
	return rates
}

// Status describes the job, and may be called while it runs. The job is stuck once one call, its
// start, a run of failures or a source's silence has lasted for stuckAfter.
func (j *Job) Status(stuckAfter time.Duration) *Status {
	s := &Status{Streaming: j.Settings.Streaming()}
	w := &j.watch
	w.update(func() {
		w.advance(time.Now())
		for l := range w.lanes {
			l.settle()
		}
		s.Time, s.Seconds, s.Retries, s.Checkpoints = w.at, w.at.Sub(w.started).Seconds(), w.retries, w.checkpoints
		s.CPUSeconds = (cpuTime() - w.cpuBefore).Seconds()
		s.LimitSeconds, s.StoreSeconds = w.limit.load.holding.Seconds(), w.store.load.holding.Seconds()
		s.RecentCheckpoints, s.Warnings = append([]Checkpoint{}, w.recent...), append([]Warning{}, w.warnings...)
		s.Phase, s.Reason = w.health(stuckAfter)
		s.Workers = slices.Clone(w.workers)
		for _, n := range j.nodes {
			stage := w.describe(n)
			if s.Stages = append(s.Stages, stage); stage.Lag != nil && (s.Lag == nil || *stage.Lag > *s.Lag) {
				s.Lag = stage.Lag
			}
		}
		if s.Lag != nil {
			s.Lag = new(*s.Lag + w.heldInSinks().Seconds())
		}
	})
	return s
}

func (w *watch) health(stuckAfter time.Duration) (_ Phase, reason string) {
	const idleAfter = 3 * time.Second
	var slowest *lane
	working := false
	for l := range w.lanes {
		if slowest == nil || l.overdue() > slowest.overdue() {
			slowest = l
		}
		working = working || l.holder() != nil && l.overdue() > idleAfter
	}
	switch troubled := w.at.Sub(w.troubled); {
	case w.phase == Ended:
		return Ended, ""
	case slowest != nil && slowest.overdue() > stuckAfter:
		what := "has been on one step"
		if slowest.idle {
			what = "has not heard from its server"
		}
		return Stuck, fmt.Sprintf("%s %s for %v", slowest.in.name, what, w.at.Sub(slowest.entered).Round(time.Second))
	case !w.troubled.IsZero() && troubled > stuckAfter:
		return Stuck, fmt.Sprintf("no checkpoint for %v: %s", troubled.Round(time.Second), cmp.Or(w.trouble, "the job is still starting"))
	case !w.committing.IsZero() && w.at.Sub(w.committing) > time.Second/2 && w.at.Sub(w.lastRow) > time.Second/2:
		return Committing, ""
	case w.phase == Running && !working && w.at.Sub(cmp.Or(w.lastRow, w.started)) > idleAfter:
		return Idle, ""
	case w.phase == Retrying:
		return Retrying, w.trouble
	}
	return w.phase, ""
}

// heldInSinks is the longest call of a sink that is going on, unless the readers' own lag shows it.
func (w *watch) heldInSinks() (longest time.Duration) {
	for l := range w.lanes {
		if l.class == writerClass && l.in != nil && l.in.role == sdk.SinkRole {
			longest = max(longest, l.overdue())
		}
	}
	for l := range w.lanes {
		if l.blocked {
			return max(0, longest-w.at.Sub(l.entered))
		}
	}
	return longest
}

func (w *watch) describe(n *node) StageStatus {
	l := &n.load
	s := StageStatus{
		Name: n.name, Role: n.role, Plugin: n.plugin, Target: l.label, Plan: l.plan, DeadLetters: n.letters, Workers: n.workers(),
		BusySeconds: l.busy.Seconds(), BlockedSeconds: l.blocked.Seconds(), HoldingSeconds: l.holding.Seconds(),
		Lag: w.lag(n), Inputs: []EdgeStatus{}, Tables: []TableStatus{}, Counters: n.meters.Counters(), node: n, fixed: n.whyFixed(),
	}
	for _, input := range slices.Concat(n.inputs, n.rejecters) {
		s.Inputs = append(s.Inputs, EdgeStatus{input.name, l.received[input]})
	}
	estimates := n.meters.Estimates()
	for _, name := range slices.Sorted(maps.Keys(l.tables)) {
		t := l.tables[name]
		s.Tables = append(s.Tables, TableStatus{name, t.rows, t.rejected, t.net(n.role) + t.earlier, estimates[name]})
	}
	return s
}

// lag stands still while a reader is idle for as long as it said.
func (w *watch) lag(source *node) *float64 {
	if len(source.load.reached) == 0 {
		return nil
	}
	excused := map[string]time.Duration{}
	for l := range w.lanes {
		if l.source == source && l.idle {
			excused[l.split] = min(w.at.Sub(l.entered), l.patience)
		}
	}
	var most time.Duration
	for split, reached := range source.load.reached {
		most = max(most, w.at.Sub(reached)-excused[split])
	}
	return new(most.Seconds())
}

// workers is how many goroutines can be in a node. A transform runs in those of its sources.
func (n *node) workers() int {
	if n.role == sdk.SinkRole {
		return n.parallelism
	}
	readers := 0
	for _, source := range n.sources() {
		readers += max(source.load.mostReaders, 1)
	}
	if n.role == sdk.TransformRole && n.common.Parallelism > 0 {
		return min(readers, n.common.Parallelism)
	}
	return readers
}

// sources returns those whose rows reach a node, itself included.
func (n *node) sources() (found []*node) {
	upstream := map[*node]bool{}
	markUsed(n, upstream)
	for other := range upstream {
		if other.role == sdk.SourceRole {
			found = append(found, other)
		}
	}
	return found
}
