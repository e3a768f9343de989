package engine

import (
	"encoding/json"

	"nexus/engine/checkpoint"
	"nexus/sdk"
	"nexus/table"
)

// Action is one step of the commit protocol, which the Coordinator asks its runner to take.
type Action string

// The actions.
const (
	// ActCut ends the epoch; its Result has the Cut.
	ActCut Action = "cut"
	// ActFinish lets the sinks check the run's row counts.
	ActFinish Action = "finish"
	// ActSave stores the record.
	ActSave Action = "save"
	// ActCommit publishes the receipts that are due.
	ActCommit Action = "commit"
	// ActAcknowledge tells the sources what is published.
	ActAcknowledge Action = "acknowledge"
	// ActMigrate makes the sinks fit their tables; its Result has the Inputs.
	ActMigrate Action = "migrate"
	// ActPlan asks the sources in Coordinator.ToPlan for splits; its Result has the Plans.
	ActPlan Action = "plan"
	// ActDiscard removes what was staged and is in no receipt.
	ActDiscard Action = "discard"
	// ActAssign starts reading Coordinator.ToAssign, and lets paused readers go on.
	ActAssign Action = "assign"
	// ActShow has the aggregates absorb the notes that are saved, and emit their results.
	ActShow Action = "show"
	// ActForget removes the record, so that the job's next start is a new run.
	ActForget Action = "forget"
)

// EventKind is something that happens while the Coordinator has nothing to do.
type EventKind string

// The events.
const (
	CheckpointDue EventKind = "checkpoint-due"
	PlanDue       EventKind = "plan-due"
	SourceDrained EventKind = "source-drained"
	TableAltered  EventKind = "table-altered"
	StopRequested EventKind = "stop-requested"
)

// Event is an EventKind with its details.
type Event struct {
	Kind   EventKind `json:"kind"`
	Source string    `json:"source,omitempty"`
	// AllDrained says that no source has a split left to read.
	AllDrained bool `json:"allDrained,omitempty"`
}

// Result is the outcome of an Action.
type Result struct {
	Cut    Cut                                    `json:"cut,omitzero"`
	Plans  []SourcePlan                           `json:"plans,omitempty"`
	Inputs map[string]map[string]checkpoint.Input `json:"inputs,omitempty"`
	Late   Late                                   `json:"late,omitzero"`
}

// Late is the rows that targets refused during ActCommit or ActFinish.
type Late struct {
	// Letters are staged at the sinks of dead letters. If a commit has any, it has left those sinks out.
	Letters []Receipt `json:"letters,omitempty"`
	Counts  []Count   `json:"counts,omitempty"`
}

// Cut is what happened in one epoch.
type Cut struct {
	Marks    []Mark    `json:"marks,omitempty"`
	Receipts []Receipt `json:"receipts,omitempty"`
	Counts   []Count   `json:"counts,omitempty"`
	Altered  []Altered `json:"altered,omitempty"`
	// Remembers says that the job has aggregates. Memories is nil unless their state has changed.
	Remembers bool                         `json:"remembers,omitempty"`
	Memories  map[string]checkpoint.Memory `json:"memories,omitempty"`
}

// lastMarks has the newest of each split.
func (c Cut) lastMarks() map[markKey]Mark {
	marks := map[markKey]Mark{}
	for _, m := range c.Marks {
		marks[markKey{m.Source, m.Split.ID}] = m
	}
	return marks
}

// Mark is how far a split has got.
type Mark struct {
	Source string           `json:"source"`
	Split  checkpoint.Split `json:"split"`
	Ended  bool             `json:"ended,omitempty"`
}

// Receipt is what one writer staged.
type Receipt struct {
	Sink string `json:"sink"`
	Data []byte `json:"data"`
}

// Count is the rows of one table that left a source or reached a sink.
type Count struct {
	Sink   bool            `json:"sink,omitempty"`
	Plugin string          `json:"plugin"`
	Table  string          `json:"table"`
	Rows   checkpoint.Rows `json:"rows"`
}

// Altered is a new version of a source's table.
type Altered struct {
	Source string       `json:"source"`
	Table  *table.Table `json:"table"`
}

// SourcePlan is one source's answer to ActPlan.
type SourcePlan struct {
	Source string                    `json:"source"`
	Plan   sdk.Plan[json.RawMessage] `json:"plan"`
}

// Assignment is splits for the readers of one source.
type Assignment struct {
	Source  string             `json:"source"`
	Splits  []checkpoint.Split `json:"splits"`
	Ordered bool               `json:"ordered,omitempty"`
}
