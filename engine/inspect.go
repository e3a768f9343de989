package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync/atomic"
	"time"

	"nexus/config"
	"nexus/sdk"
	"nexus/table"
)

// Inspection is a job that is open for reading only: it has no state, and no sink gets a row.
type Inspection struct {
	Arrivals []*Arrival

	job      *Job
	pipeline *pipeline
	inOrder  bool
	arrivals map[*delivery]*Arrival
	// flows has one for each table as its source emits it, which is pruned as in a run.
	flows map[*table.Table]*pruned
}

// Arrival is one way in which a source's table reaches a sink.
type Arrival struct {
	Table *table.Table
	// Sink is the plugin's name, and Target where it sends the table.
	Sink, Target string
	// Place is the same for all that go to one target, even through several blocks.
	Place string

	input input
	job   *Job
}

// InspectOptions are the surroundings of an inspection.
type InspectOptions struct {
	// Targets lets the sinks look at their targets.
	Targets bool
	// BatchRows, if set, is about how many rows a source reads at a time.
	BatchRows int
	// InOrder reads each source with one reader, so that its first rows come first.
	InOrder bool
	Log     *slog.Logger
}

// Inspect opens a job whose Compile found no error. Its sources read as in a new BATCH job.
func (j *Job) Inspect(ctx context.Context, o InspectOptions) (*Inspection, error) {
	adjust := func(role sdk.Role, env *sdk.Env) {
		env.Offline, env.Streaming = role == sdk.SinkRole && !o.Targets, role != sdk.SourceRole && env.Streaming
		env.BatchRows, env.BatchBytes = cmp.Or(o.BatchRows, defaultBatchRows), defaultBatchBytes
		if o.InOrder && role == sdk.SourceRole {
			env.Parallelism = 1
		}
	}
	log := slog.New(redactingHandler{o.Log.Handler(), j.secrets})
	p, problems := j.openPipeline(surroundings{adjust: adjust, warn: func(*config.Problem) {}, log: log, stdout: io.Discard})
	errs := []error{problems.Err()}
	for _, s := range p.sources {
		if scanner, ok := s.Impl.(sdk.Scanner); ok {
			s.Source = presentSource{s.Source, scanner}
		}
		errs = append(errs, p.bindSource(ctx, s, nil))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, j.secrets.err(errors.Join(err, p.close()))
	}
	in := &Inspection{job: j, pipeline: p, inOrder: o.InOrder, arrivals: map[*delivery]*Arrival{}, flows: map[*table.Table]*pruned{}}
	for _, s := range p.sources {
		for _, f := range s.flows {
			in.flows[f.table] = &pruned{flow: f}
			if narrowed := prune(s, f); narrowed != nil {
				in.flows[narrowed.narrow] = narrowed
			}
		}
	}
	for _, input := range p.inputs() {
		target := j.secrets.replacer.Replace(input.route.Target)
		a := &Arrival{Table: input.table, Sink: input.sink.plugin, Target: target, Place: input.sink.target + "\x00" + target, input: input, job: j}
		in.Arrivals, in.arrivals[input.delivery] = append(in.Arrivals, a), a
	}
	return in, nil
}

// presentSource gives a Scanner's tables in place of those that a run would start with.
type presentSource struct {
	sdk.RawSource
	scanner sdk.Scanner
}

func (s presentSource) Tables(ctx context.Context, _ []*table.Table) ([]*table.Table, error) {
	return s.scanner.Present(ctx)
}

// Close closes the plugins.
func (in *Inspection) Close() error { return in.job.secrets.err(in.pipeline.close()) }

// Hide takes the job's secrets out of an error.
func (in *Inspection) Hide(err error) error { return in.job.secrets.err(err) }

// Interval is the time between the checkpoints of the job as a stream.
func (in *Inspection) Interval() time.Duration {
	interval := streamingInterval
	for _, s := range in.pipeline.sinks {
		if paced, ok := s.Impl.(sdk.Paced); ok && paced.Pace().Interval != sdk.Never {
			interval = max(interval, paced.Pace().Interval)
		}
	}
	return cmp.Or(in.job.Settings.Interval, interval)
}

// Stored describes the arrival's target. The error wraps errors.ErrUnsupported if the two cannot be compared.
func (a *Arrival) Stored(ctx context.Context) (sdk.Stored, error) {
	verifiable, ok := a.input.sink.Impl.(sdk.Verifiable)
	switch source := a.input.source; {
	case !ok:
		return sdk.Stored{}, fmt.Errorf("%s cannot be read back: %w", a.Sink, errors.ErrUnsupported)
	case source.Acknowledges:
		return sdk.Stored{}, fmt.Errorf("%s does not give the rows again that it has delivered: %w", source.plugin, errors.ErrUnsupported)
	}
	stored, err := verifiable.Stored(ctx, a.Table)
	return stored, a.job.secrets.err(a.input.sink.fail(err))
}

// Watcher takes the rows of a scan, from several goroutines.
type Watcher struct {
	// Wants says whether more rows are of use. Reading ends where none are.
	Wants func(*Arrival) bool
	// Take gets a batch. One that a run would apply later has a greater order.
	Take func(a *Arrival, order uint64, b table.Batch) error
	// Reject gets the bad rows that a run would go on past. Any other ends the scan.
	Reject func(*sdk.BadRow)
	// Hasty ends a split as soon as a batch of it is not wanted, although another table's rows may follow.
	Hasty bool
}

// Scan reads the sources through the transforms. It may be repeated.
func (in *Inspection) Scan(ctx context.Context, w Watcher) error {
	var pieces atomic.Uint64
	memories, err := in.pipeline.findMemories()
	if err != nil {
		return err
	}
	for _, source := range in.pipeline.sources {
		s := &scan{Inspection: in, Watcher: w, source: source, readers: source.parallelism, pieces: &pieces}
		if in.inOrder {
			s.readers = 1
		}
		if err := s.run(ctx); err != nil {
			return in.Hide(source.fail(err))
		}
	}
	for _, m := range memories {
		p := (&scan{Inspection: in, Watcher: w, source: m.feeders[0].source, pieces: &pieces}).newPiece(ctx)
		show := func(b table.Batch) error { return m.step.keeping.Show(p.ctx, b, pieceOutput{piece: p, step: m.step}) }
		if err := p.outcome(m.Absorb(ctx, m.takeNotes(sdk.Moment{Ended: true}), show)); err != nil {
			return in.Hide(m.step.transform.fail(err))
		}
	}
	return nil
}
