package engine

import (
	"bytes"
	"maps"
	"slices"

	"nexus/engine/checkpoint"
	"nexus/table"
)

// Coordinator decides every step of the commit protocol. It does no I/O, reads no clock, and is plain
// JSON, so any runner can drive it: take Agenda[0], perform it, call Complete; when Agenda is empty,
// wait for an Event and call Notify; until Ended.
type Coordinator struct {
	Record    *checkpoint.Record `json:"record"`
	Streaming bool               `json:"streaming,omitempty"`
	// Unbroken says that a sink needs the whole job in one epoch.
	Unbroken bool `json:"unbroken,omitempty"`
	// Holding are the sinks that publish only at the end, and Acknowledging the sources that want
	// to hear of commits.
	Holding       map[string]bool `json:"holding,omitempty"`
	Acknowledging map[string]bool `json:"acknowledging,omitempty"`
	// Letters are the sinks of dead letters.
	Letters map[string]bool `json:"letters,omitempty"`

	Agenda   []Action        `json:"agenda,omitempty"`
	ToPlan   []string        `json:"toPlan,omitempty"`
	ToAssign []Assignment    `json:"toAssign,omitempty"`
	Done     map[string]bool `json:"done,omitempty"`
	Started  bool            `json:"started,omitempty"`
	Stopping bool            `json:"stopping,omitempty"`
}

// Start begins an attempt. What the record decided is carried out before anything new.
func (c *Coordinator) Start() {
	c.Done = map[string]bool{}
	if c.Record.Final {
		c.Agenda = []Action{ActCommit, ActAcknowledge, ActSave, ActDiscard, ActForget}
		return
	}
	// Planning may refuse to resume, so it comes before save modes. The plan is saved before it is read.
	c.ToPlan = slices.Sorted(maps.Keys(c.Record.Sources))
	c.Agenda = []Action{ActCommit, ActAcknowledge, ActPlan, ActMigrate, ActSave, ActDiscard, ActAssign}
	if c.unshown() {
		c.Agenda = slices.Insert(c.Agenda, len(c.Agenda)-1, ActShow)
	}
}

// unshown reports whether an aggregate owes the results of saved notes.
func (c *Coordinator) unshown() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(c.Record.Memories)), func(m checkpoint.Memory) bool { return m.Unshown })
}

// Ended reports whether the attempt is over: finished if Record.Final, else stopped.
func (c *Coordinator) Ended() bool { return len(c.Agenda) == 0 && (c.Record.Final || c.Stopping) }

// Published reports whether every row of the record has been, or is about to be, made visible.
func (c *Coordinator) Published() bool { return c.Record.Final || len(c.Holding) == 0 }

// Notify reacts to an event.
func (c *Coordinator) Notify(e Event) {
	cut := false
	switch e.Kind {
	case CheckpointDue:
		cut = !c.Unbroken
	case TableAltered:
		cut = true
	case SourceDrained:
		cut = e.AllDrained || c.Streaming || !c.Done[e.Source]
	case StopRequested:
		c.Stopping, cut = true, !c.Unbroken
	case PlanDue:
		if !c.Done[e.Source] {
			c.ToPlan, c.Agenda = []string{e.Source}, []Action{ActPlan}
		}
	}
	if cut {
		c.Agenda = []Action{ActCut}
	}
}

// Complete takes the result of Agenda[0].
func (c *Coordinator) Complete(result Result) {
	action := c.Agenda[0]
	c.Agenda = c.Agenda[1:]
	switch action {
	case ActCut:
		c.afterCut(result.Cut)
	case ActPlan:
		c.afterPlan(result.Plans)
	case ActCommit:
		c.afterCommit(result.Late)
	case ActFinish:
		if c.addLate(result.Late); !c.Record.Final && len(result.Late.Counts) > 0 { // a stopped stream has one more epoch
			c.Record.Epoch++
			c.Agenda = []Action{ActSave, ActCommit, ActSave, ActDiscard}
		}
	case ActAcknowledge:
		for _, source := range c.Record.Sources {
			if c.Published() {
				source.Unacknowledged = nil
			}
		}
	case ActMigrate:
		c.Record.Altering = false
		for id, sink := range c.Record.Sinks {
			sink.Inputs = result.Inputs[id]
		}
	case ActAssign:
		if c.ToAssign, c.Started = nil, true; c.exhausted() {
			c.Agenda = []Action{ActCut}
		}
	case ActSave, ActDiscard, ActShow, ActForget:
	}
}

// afterCommit has the dead letters of a commit published in a second one. The save between them says
// at once that the first is done and that its letters are due, so a crash loses and doubles none.
func (c *Coordinator) afterCommit(late Late) {
	again := len(late.Letters) > 0
	for id, sink := range c.Record.Sinks {
		if sink.Due && (!again || !c.Letters[id]) {
			sink.Receipts, sink.Due = nil, false
		}
	}
	if c.addLate(late); again {
		c.Agenda = append([]Action{ActSave, ActCommit}, c.Agenda...)
	}
}

func (c *Coordinator) addLate(late Late) {
	c.count(late.Counts)
	for _, r := range late.Letters {
		sink := c.Record.Sinks[r.Sink]
		sink.Receipts, sink.Due = append(sink.Receipts, r.Data), c.Record.Final || !c.Holding[r.Sink]
	}
}

func (c *Coordinator) exhausted() bool {
	for id, source := range c.Record.Sources {
		if !c.Done[id] || len(source.Open) > 0 {
			return false
		}
	}
	return true
}

func (c *Coordinator) afterCut(cut Cut) {
	drained := c.exhausted()
	if c.apply(cut); cut.Memories != nil {
		c.Record.Memories = cut.Memories
	}
	// An aggregate learns of the end at the cut after it, and its last results need one more.
	c.Record.Final = c.exhausted() && (!cut.Remembers || drained && !c.unshown())
	if changed := len(cut.Marks)+len(cut.Receipts)+len(cut.Counts)+len(cut.Memories) > 0; changed || c.Record.Final {
		c.Record.Epoch++
		for id, sink := range c.Record.Sinks {
			sink.Due = c.Record.Final || !c.Holding[id] && len(sink.Receipts) > 0
		}
		c.Agenda = []Action{ActSave, ActCommit, ActAcknowledge}
	}
	// The second save says that the commit is done, which lets Discard remove its last traces.
	switch {
	case c.Record.Final:
		c.Agenda = slices.Concat([]Action{ActFinish}, c.Agenda, []Action{ActSave, ActDiscard, ActForget})
		return
	case c.Stopping && c.Streaming && c.unshown() && !c.Record.Altering:
		c.Agenda = append(c.Agenda, ActShow, ActCut)
		return
	case c.Stopping && c.Streaming:
		c.Agenda = append(c.Agenda, ActSave, ActDiscard, ActFinish)
		return
	case c.Stopping:
		c.Agenda = append(c.Agenda, ActSave, ActDiscard)
		return
	case len(cut.Altered) > 0:
		c.Agenda = append(c.Agenda, ActMigrate, ActSave)
	}
	if c.unshown() {
		c.Agenda = append(c.Agenda, ActShow)
	}
	for _, id := range slices.Sorted(maps.Keys(c.Record.Sources)) {
		if len(c.Record.Sources[id].Ended) > 0 {
			c.ToPlan = append(c.ToPlan, id)
		}
	}
	if len(c.ToPlan) > 0 {
		c.Agenda = append(c.Agenda, ActPlan)
	} else {
		c.Agenda = append(c.Agenda, ActAssign)
	}
}

func (c *Coordinator) apply(cut Cut) {
	marks := cut.lastMarks()
	for id, source := range c.Record.Sources {
		var open, moved []checkpoint.Split
		for _, split := range source.Open {
			m, marked := marks[markKey{id, split.ID}]
			if marked {
				split, moved = m.Split, append(moved, m.Split)
			}
			if !m.Ended {
				open = append(open, split)
			} else if !c.Done[id] {
				source.Ended = append(source.Ended, split)
			}
		}
		if source.Open = open; c.Acknowledging[id] {
			source.Unacknowledged = append(slices.DeleteFunc(source.Unacknowledged, func(old checkpoint.Split) bool {
				_, newer := marks[markKey{id, old.ID}]
				return newer
			}), moved...)
		}
	}
	for _, r := range cut.Receipts {
		c.Record.Sinks[r.Sink].Receipts = append(c.Record.Sinks[r.Sink].Receipts, r.Data)
	}
	c.count(cut.Counts)
	for _, a := range cut.Altered {
		c.Record.Altering = true
		source := c.Record.Sources[a.Source]
		if i := slices.IndexFunc(source.Tables, func(t *table.Table) bool { return t.Name == a.Table.Name }); i >= 0 {
			source.Tables[i] = a.Table
		} else {
			source.Tables = append(source.Tables, a.Table)
		}
	}
}

func (c *Coordinator) count(counts []Count) {
	for _, count := range counts {
		var rows *map[string]checkpoint.Rows
		if count.Sink {
			rows = &c.Record.Sinks[count.Plugin].Rows
		} else {
			rows = &c.Record.Sources[count.Plugin].Rows
		}
		if *rows == nil {
			*rows = map[string]checkpoint.Rows{}
		}
		(*rows)[count.Table] = (*rows)[count.Table].Plus(count.Rows)
	}
}

func (c *Coordinator) afterPlan(plans []SourcePlan) {
	changed := false
	for _, p := range plans {
		source, assigned := c.Record.Sources[p.Source], p.Plan.Add
		if p.Plan.Memo != nil && !bytes.Equal(p.Plan.Memo, source.Memo) {
			source.Memo, changed = p.Plan.Memo, true
		}
		if !c.Started {
			source.Open = slices.DeleteFunc(source.Open, func(s checkpoint.Split) bool { return slices.Contains(p.Plan.Drop, s.ID) })
			assigned = slices.Concat(source.Open, assigned)
		}
		changed = changed || len(p.Plan.Add) > 0
		source.Open, source.Ended, source.Planned = append(source.Open, p.Plan.Add...), nil, true
		c.Done[p.Source] = p.Plan.Done
		c.ToAssign = append(c.ToAssign, Assignment{p.Source, assigned, p.Plan.Ordered})
	}
	if c.ToPlan = nil; !c.Started {
		return
	}
	if changed {
		c.Agenda = append(c.Agenda, ActSave)
	}
	c.Agenda = append(c.Agenda, ActAssign)
}
