package engine

import (
	"context"
	"fmt"
	"time"

	"nexus/config"
)

// Settings is a job's env block.
type Settings struct {
	config.Written
	Name          string        `option:"job.name" tuning:"true" doc:"The job's name in messages."`
	Mode          string        `option:"job.mode" default:"BATCH" enum:"BATCH,STREAMING" doc:"A BATCH job ends with its input; a STREAMING one runs until it is stopped."`
	Parallelism   int           `option:"parallelism" alias:"execution.parallelism" min:"1" max:"1024" tuning:"true" doc:"Readers and writers per plugin. By default, the number of cores."`
	Interval      time.Duration `option:"checkpoint.interval" alias:"execution.checkpoint.interval" min:"1" tuning:"true" doc:"The time between checkpoints. By default 10s in BATCH, and 1s in STREAMING unless a sink wants longer."`
	Timeout       time.Duration `option:"checkpoint.timeout" alias:"execution.checkpoint.timeout" default:"10m" min:"1" tuning:"true" doc:"How long a checkpoint may take before the attempt fails."`
	Retries       int           `option:"job.retry.times" default:"3" min:"0" tuning:"true" doc:"Attempts after a passing failure. The count starts anew with each checkpoint."`
	RetryInterval time.Duration `option:"job.retry.interval.seconds" default:"3" unit:"s" tuning:"true" doc:"The wait before another attempt."`
	RowsLimit     int64         `option:"read_limit.rows_per_second" min:"1" tuning:"true" doc:"The most rows a second from each source, times its written parallelism."`
	BytesLimit    int64         `option:"read_limit.bytes_per_second" min:"1" tuning:"true" doc:"The same in bytes."`
	ErrorHandlers

	_ struct{} `inert:"spark.*,flink.*,execution.*,table.*,jars,shade.options" doc:"it tunes a JVM, Flink or Spark"`
	_ struct{} `inert:"min-pause,checkpoint.retain-after-job-cancelled,savemode.execute.location,tag_filter,custom_parameters" doc:"it tunes SeaTunnel's cluster"`
	_ struct{} `refused:"shade.identifier" doc:"write passwords in the clear, or pass them as ${variables}"`
	_ struct{} `refused:"multi_table" doc:"remove it; a table that fails stops the job"`
}

const (
	batchInterval     = 10 * time.Second
	streamingInterval = time.Second
	defaultTimeout    = 10 * time.Minute

	defaultBatchRows  = 8192
	defaultBatchBytes = 512 << 10
	// limitedBatchesPerSecond keeps a rate-limited source smooth and quick to checkpoint.
	limitedBatchesPerSecond = 20
)

// Streaming reports whether the job's mode is STREAMING.
func (s *Settings) Streaming() bool { return s.Mode == "STREAMING" }

func (s *Settings) check(problems *config.Problems) {
	// SeaTunnel takes no checkpoints in such a job, so its timeout may be one that none could meet.
	if !s.Streaming() && s.Has("checkpoint.timeout") && !s.Has("checkpoint.interval") {
		s.Timeout = defaultTimeout
		*problems = append(*problems, s.At("checkpoint.timeout").
			Warnf(`"checkpoint.timeout" has no effect in a BATCH job without checkpoint.interval`))
	}
}

func limitedBatch(usual int, perSecond int64) int {
	if perSecond == 0 {
		return usual
	}
	return int(max(1, min(int64(usual), perSecond/limitedBatchesPerSecond)))
}

// inTime gives one step of a checkpoint its time.
func (s *Settings) inTime(ctx context.Context, action Action) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, s.Timeout, fmt.Errorf("a checkpoint's %s took longer than checkpoint.timeout (%v); "+
		"check that the sinks keep up, or raise it", action, s.Timeout))
}
