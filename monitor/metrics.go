package monitor

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"nexus/engine"
)

// collector reads the job's Status at each scrape, so metrics cost nothing in between.
type collector struct{ *Monitor }

// Describe says nothing, because plugins' counters are not known beforehand.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	send := func(kind prometheus.ValueType) func(name, help string, value float64, pairs ...string) {
		return func(name, help string, value float64, pairs ...string) {
			labels := prometheus.Labels{}
			for i := 0; i < len(pairs); i += 2 {
				labels[pairs[i]] = strings.ToValidUTF8(pairs[i+1], "\uFFFD")
			}
			out <- prometheus.MustNewConstMetric(prometheus.NewDesc("nexus_"+name, help, nil, labels), kind, value)
		}
	}
	counter, gauge := send(prometheus.CounterValue), send(prometheus.GaugeValue)
	s := c.job.Status(c.stuckAfter)
	gauge("job_info", "The job's name.", 1, "name", c.name)
	for _, phase := range []engine.Phase{engine.Starting, engine.Running, engine.Committing, engine.Idle, engine.Retrying, engine.Stuck, engine.Ended} {
		gauge("phase", "1 for what the job is doing.", map[engine.Phase]float64{s.Phase: 1}[phase], "phase", string(phase))
	}
	if s.Lag != nil {
		gauge("lag_seconds", "How far the sinks are behind the present.", *s.Lag)
	}
	counter("retries_total", "Attempts that failed and were repeated.", float64(s.Retries))
	counter("checkpoints_total", "Checkpoints that were saved and committed.", float64(s.Checkpoints))
	if n := len(s.RecentCheckpoints); n > 0 {
		last := s.RecentCheckpoints[n-1]
		gauge("last_checkpoint_duration_seconds", "How long the last checkpoint took.", last.Seconds)
		gauge("last_checkpoint_timestamp_seconds", "When the last checkpoint ended.", float64(last.Time.UnixMilli())/1000)
	}
	for _, stage := range s.Stages {
		gauge("stage_workers", "How many goroutines can be in a stage at once.", float64(stage.Workers), "stage", stage.Name)
		counter("stage_busy_seconds_total", "Time spent in a stage, over all its workers.", stage.BusySeconds, "stage", stage.Name)
		counter("stage_blocked_seconds_total", "Time that a stage waited to pass rows on.", stage.BlockedSeconds, "stage", stage.Name)
		counter("stage_holding_seconds_total", "Time for which the job went at a stage's pace.", stage.HoldingSeconds, "stage", stage.Name)
		if stage.Lag != nil {
			gauge("source_lag_seconds", "How far a source is behind the present.", *stage.Lag, "stage", stage.Name)
		}
		for _, edge := range stage.Inputs {
			counter("edge_rows_total", "Rows handed from one stage to another.", float64(edge.Rows), "from", edge.From, "to", stage.Name)
		}
		for _, t := range stage.Tables {
			counter("rows_total", "Rows that left a source or a transform, or that a sink took.", float64(t.Rows), "stage", stage.Name, "table", t.Name)
			counter("rejected_rows_total", "Rows that were skipped or became dead letters.", float64(t.Rejected), "stage", stage.Name, "table", t.Name)
		}
		for name, value := range stage.Counters {
			counter("plugin_events_total", "What a plugin counts itself.", float64(value), "stage", stage.Name, "counter", name)
		}
	}
}
