package queue

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"nexus/sdk"
)

// Queue is a queue as saved state has it.
type Queue interface {
	fmt.Stringer
	TopicName() string
}

// Work is what remains of one queue for one table.
type Work[Q Queue] struct {
	Table string `json:"table"`
	Queue Q      `json:"queue"`
	Next  int64  `json:"next"`
	// End is where a BATCH job stops. A stream has none.
	End int64 `json:"end,omitempty"`
}

// Planning is the part of a plan that is for one table.
type Planning[Q Queue] struct {
	// Known are the table's Topics in the last plan. The start mode is for the others: a new queue of
	// a known topic is read from its first message.
	Known []string

	table     string
	streaming bool
	open      map[string]bool
	plan      *sdk.Plan[Work[Q]]
}

func (p Planning[Q]) id(q Q) string { return p.table + ": " + q.String() }

// Has reports whether a queue has a split already.
func (p Planning[Q]) Has(q Q) bool { return p.open[p.id(q)] }

// Add gives a queue a split.
func (p Planning[Q]) Add(q Q, next, end int64) {
	split := sdk.Split[Work[Q]]{ID: p.id(q), Work: Work[Q]{Table: p.table, Queue: q, Next: next}, Endless: p.streaming}
	if !p.streaming {
		split.Work.End = end
	}
	p.open[split.ID], p.plan.Add = true, append(p.plan.Add, split)
}

// Plan drops the splits that the job no longer reads, and has planTable add those that it lacks. A
// stream plans again after discovery milliseconds.
func Plan[Q Queue, T interface{ Common() *Table }](tables Tables[T], env sdk.Env, discovery int64, progress sdk.Progress[Work[Q]],
	planTable func(T, Planning[Q]) error,
) (plan sdk.Plan[Work[Q]], err error) {
	before, planned, open := map[string][]string{}, map[string][]string{}, map[string]bool{}
	if progress.Memo != nil {
		if err := json.Unmarshal(progress.Memo, &before); err != nil {
			return plan, sdk.Stale(err)
		}
	}
	for _, split := range progress.Open {
		if split.Endless != env.Streaming {
			return plan, sdk.Stale(errors.New("job.mode has changed"))
		}
		topic := split.Work.Queue.TopicName()
		if t, found := tables.Named(split.Work.Table); !found || !t.Common().Reads(topic) {
			plan.Drop = append(plan.Drop, split.ID)
			if !found && slices.ContainsFunc(tables, func(t T) bool { return before[t.Common().Name()] == nil && t.Common().Reads(topic) }) {
				return plan, sdk.Stale(errors.New("a topic now goes to a table of another name, so its messages could arrive twice"))
			}
		}
		open[split.ID] = true
	}
	for _, t := range tables {
		name := t.Common().Name()
		planned[name] = t.Common().Topics
		if err := planTable(t, Planning[Q]{before[name], name, env.Streaming, open, &plan}); err != nil {
			return plan, err
		}
	}
	plan.Done, plan.Again = !env.Streaming, time.Duration(max(discovery, 0))*time.Millisecond
	plan.Memo, err = json.Marshal(planned)
	return plan, err
}
