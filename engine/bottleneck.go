package engine

import (
	"fmt"
	"math"
	"runtime"
	"slices"

	"nexus/sdk"
)

// Bottleneck is what held a job back over some time.
type Bottleneck struct {
	// Stage is a stage's name, "read_limit" or "the checkpoint store".
	Stage string `json:"stage"`
	// Share is the part of the time for which the job went at its pace.
	Share float64 `json:"share"`
	// Parallelism is about what would clear it, or 0 if none would. Advice says so in words.
	Parallelism int    `json:"parallelism,omitempty"`
	Advice      string `json:"advice"`
}

func (b *Bottleneck) String() string {
	return fmt.Sprintf("%s set the pace %.0f%% of the time; %s", b.Stage, 100*b.Share, b.Advice)
}

const limitName, storeName = "read_limit", "the checkpoint store"

// Bottleneck looks at the time since an earlier Status of the job, or since its start if that is nil.
// It returns nil if the job mostly waited for input.
func (s *Status) Bottleneck(earlier *Status) *Bottleneck {
	if earlier == nil {
		earlier = &Status{Stages: make([]StageStatus, len(s.Stages))}
	}
	seconds := s.Seconds - earlier.Seconds
	limit, store := s.LimitSeconds-earlier.LimitSeconds, s.StoreSeconds-earlier.StoreSeconds
	stages, held, worst := slices.Clone(s.Stages), limit+store, 0
	for i := range stages {
		stages[i].BusySeconds -= earlier.Stages[i].BusySeconds
		stages[i].HoldingSeconds -= earlier.Stages[i].HoldingSeconds
		if held += stages[i].HoldingSeconds; stages[i].HoldingSeconds > stages[worst].HoldingSeconds {
			worst = i
		}
	}
	stage := &stages[worst]
	switch {
	case seconds <= 0 || held < seconds/2:
		return nil
	case limit > max(store, stage.HoldingSeconds):
		return &Bottleneck{Stage: limitName, Share: limit / seconds, Advice: "raise it to go faster"}
	case store > stage.HoldingSeconds:
		return &Bottleneck{Stage: storeName, Share: store / seconds, Advice: "raise checkpoint.interval"}
	}
	b := &Bottleneck{Stage: stage.Name, Share: stage.HoldingSeconds / seconds, Advice: stage.fixed}
	const saturated = 0.85
	if used := (s.CPUSeconds - earlier.CPUSeconds) / seconds / float64(runtime.GOMAXPROCS(0)); used > saturated {
		b.Advice = "every core is in use, so only more cores would help"
	} else if b.Advice == "" {
		b.Parallelism, b.Advice = clearing(stage, stages, used)
	}
	return b
}

// clearing finds the parallelism at which a stage would take no longer than the other side of the
// queues: the slowest sink for a source or a transform, and the readers for a sink.
func clearing(stage *StageStatus, stages []StageStatus, coresUsed float64) (parallelism int, advice string) {
	const most = 64
	var reading, readers, slowestSink float64
	for _, other := range stages {
		switch other.Role {
		case sdk.SinkRole:
			slowestSink = max(slowestSink, other.BusySeconds/float64(other.Workers))
		case sdk.SourceRole:
			readers += float64(other.Workers)
			fallthrough
		default:
			reading += other.BusySeconds
		}
	}
	needed, where := reading/slowestSink, "it"
	if stage.Role == sdk.SinkRole {
		needed = stage.BusySeconds / (reading / readers)
	} else if stage.Role == sdk.TransformRole && stage.node.common.Parallelism == 0 {
		where = "its source"
	}
	if filling := float64(stage.Workers) / coresUsed; filling < min(needed, most) { // more rows a second take more of the cores
		parallelism = int(math.Ceil(filling))
		return parallelism, fmt.Sprintf("parallelism = %d on %s would fill the cores, if its system keeps up", parallelism, where)
	}
	if !(needed < most) { // also when nothing else took any time
		parallelism = max(most, 2*stage.Workers)
		return parallelism, fmt.Sprintf("raise parallelism on %s as far as its system allows: it would take %d or more to clear", where, parallelism)
	}
	parallelism = max(int(math.Ceil(needed)), stage.Workers+1)
	return parallelism, fmt.Sprintf("parallelism = %d on %s would clear that, if its system keeps up", parallelism, where)
}

func (n *node) whyFixed() string {
	if n.role == sdk.SinkRole {
		if n.load.serial {
			return "its target takes one writer at a time, so more parallelism would not help"
		}
		if n.load.inReaders > n.load.busy/2 {
			return "its input is read in whole pieces, each with one writer, so only more pieces would help"
		}
		if n.load.ordered {
			return "each of its targets takes its rows in order, so more parallelism would not help"
		}
		return ""
	}
	if n.role == sdk.TransformRole && n.common.Parallelism == n.workers() {
		return ""
	}
	for _, source := range n.sources() {
		if !source.load.endless && source.load.mostReaders >= source.parallelism {
			return ""
		}
	}
	return "its input has no more splits to read at once, so more parallelism would not help"
}
