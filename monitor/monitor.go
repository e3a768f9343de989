// Package monitor turns the measurements of a running job into rates and estimates, and serves them
// over HTTP: as a page, as JSON, as a health check and as Prometheus metrics. It imports engine and sdk.
package monitor

import (
	"sync"
	"time"

	"nexus/engine"
	"nexus/sdk"
)

const (
	// Interval is how often Sample is to be called.
	Interval = time.Second
	// Rates are those of the last rateSamples, and the charts go back by historySamples.
	rateSamples, historySamples = 5, 600
)

// Monitor watches one job.
type Monitor struct {
	job        *engine.Job
	name       string
	stuckAfter time.Duration

	mu      sync.Mutex
	samples []*engine.Status
	history []Point
}

// New returns the monitor of a job, which counts as stuck after a time without progress.
func New(job *engine.Job, name string, stuckAfter time.Duration) *Monitor {
	return &Monitor{job: job, name: name, stuckAfter: stuckAfter}
}

// View is a job's Status, with what the last few seconds say of it.
type View struct {
	Name string `json:"name"`
	*engine.Status
	Stages     []Stage            `json:"stages"`
	Read       Flow               `json:"read"`
	Written    Flow               `json:"written"`
	Rejected   int64              `json:"rejected"`
	Bottleneck *engine.Bottleneck `json:"bottleneck,omitempty"`
	// SecondsLeft is known when every source table has an estimate.
	SecondsLeft *float64 `json:"secondsLeft,omitempty"`
	History     []Point  `json:"history"`
}

// Flow is the rows of the run so far, and how many come each second.
type Flow struct {
	Total int64   `json:"total"`
	Rate  float64 `json:"rate"`
}

// Stage is a stage with its rates. Busy and Blocked are shares of its workers' time.
type Stage struct {
	engine.StageStatus
	Busy     float64            `json:"busy"`
	Blocked  float64            `json:"blocked"`
	HitRates map[string]float64 `json:"hitRates"`
	Inputs   []Edge             `json:"inputs"`
	Tables   []Table            `json:"tables"`
}

// Edge is an edge with its rows a second.
type Edge struct {
	engine.EdgeStatus
	Rate float64 `json:"rate"`
}

// Table is a table with its rows a second, and the time that the rest of its estimate would take.
type Table struct {
	engine.TableStatus
	Rate        float64  `json:"rate"`
	SecondsLeft *float64 `json:"secondsLeft,omitempty"`
}

// Point is one sample for the charts.
type Point struct {
	Time    time.Time `json:"time"`
	Read    float64   `json:"read"`
	Written float64   `json:"written"`
	Lag     *float64  `json:"lagSeconds,omitempty"`
}

// Sample takes a measurement to keep.
func (m *Monitor) Sample() {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.job.Status(m.stuckAfter)
	v := compare(now, m.samples[max(0, len(m.samples)-1):])
	m.history = append(m.history[max(0, len(m.history)+1-historySamples):], Point{now.Time, v.Read.Rate, v.Written.Rate, now.Lag})
	m.samples = append(m.samples[max(0, len(m.samples)+1-rateSamples):], now)
}

// View describes the job as it is now.
func (m *Monitor) View() *View {
	m.mu.Lock()
	defer m.mu.Unlock()
	v := compare(m.job.Status(m.stuckAfter), m.samples)
	v.Name, v.History = m.name, append([]Point{}, m.history...)
	return v
}

// compare measures from the first of some samples, or else from the start.
func compare(now *engine.Status, samples []*engine.Status) *View {
	before := &engine.Status{Stages: make([]engine.StageStatus, len(now.Stages))}
	if len(samples) > 0 {
		before = samples[0]
	}
	v := &View{Status: now, Bottleneck: now.Bottleneck(before)}
	seconds := max(now.Seconds-before.Seconds, time.Millisecond.Seconds())
	left, estimated := int64(0), true
	for i := range now.Stages {
		s := compareStage(&now.Stages[i], &before.Stages[i], seconds)
		v.Stages = append(v.Stages, s)
		for _, t := range s.Tables {
			switch v.Rejected += t.Rejected; {
			case s.Role == sdk.SourceRole:
				v.Read = Flow{v.Read.Total + t.Total, v.Read.Rate + t.Rate}
				left, estimated = left+max(0, t.Estimate-t.Total), estimated && t.Estimate > 0
			case s.Role == sdk.SinkRole && !s.DeadLetters:
				v.Written = Flow{v.Written.Total + t.Total, v.Written.Rate + t.Rate}
			}
		}
	}
	if estimated {
		v.SecondsLeft = timeFor(left, v.Read.Rate)
	}
	return v
}

func compareStage(now, before *engine.StageStatus, seconds float64) Stage {
	workerSeconds := seconds * float64(now.Workers)
	s := Stage{
		StageStatus: *now, HitRates: now.HitRates(), Inputs: []Edge{}, Tables: []Table{},
		Busy: min(1, (now.BusySeconds-before.BusySeconds)/workerSeconds), Blocked: min(1, (now.BlockedSeconds-before.BlockedSeconds)/workerSeconds),
	}
	for i, edge := range now.Inputs {
		rows := edge.Rows
		if before.Inputs != nil {
			rows -= before.Inputs[i].Rows
		}
		s.Inputs = append(s.Inputs, Edge{edge, float64(rows) / seconds})
	}
	earlier := make(map[string]int64, len(before.Tables))
	for _, t := range before.Tables {
		earlier[t.Name] = t.Rows
	}
	for _, t := range now.Tables {
		rate := float64(t.Rows-earlier[t.Name]) / seconds
		s.Tables = append(s.Tables, Table{t, rate, timeFor(t.Estimate-t.Total, rate)})
	}
	return s
}

func timeFor(rows int64, rate float64) *float64 {
	const year = 365 * 24 * 3600 // a generator's rows are as good as endless
	if rows <= 0 || rate <= 0 || float64(rows)/rate > year {
		return nil
	}
	return new(float64(rows) / rate)
}
