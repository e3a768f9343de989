package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"

	"nexus/config"
	"nexus/sdk"
	"nexus/table"
)

// stage is an opened plugin.
type stage struct {
	*node
	sdk.Instance
	// id names the plugin in saved state: its output name, or else its kind and target.
	id, target                          string
	job                                 *Job
	next                                []*stage
	log                                 *slog.Logger
	firstSkip, firstLetter, firstNulled sync.Once
	// handler may be nil. letterRoute is where its dead letters go; for their sink, how they come.
	handler     *handler
	letterRoute *delivery

	flows   []*flow       // of a source: one for each table
	turns   chan struct{} // of a transform with a written parallelism
	writers *writerPool   // of a sink
	// pruned has a source's narrow tables, and does not change once it is made.
	pruned map[*table.Table]*pruned
	// outdated says that a Hand has left out tables which are no longer as the leader saw them.
	outdated bool
}

// fail says which plugin an error comes from. A Problem says so by its place.
func (s *stage) fail(err error) error {
	if _, placed := errors.AsType[*config.Problem](err); placed || err == nil {
		return err
	}
	if _, named := errors.AsType[*stageError](err); named {
		return err
	}
	return &stageError{s, err}
}

type stageError struct {
	stage *stage
	cause error
}

func (e *stageError) Error() string { return e.stage.plugin + ": " + e.cause.Error() }
func (e *stageError) Unwrap() error { return e.cause }

// pipeline is the opened plugins of one attempt, bound to their tables.
type pipeline struct {
	stages, sources, sinks []*stage
	// binding serialises Bind calls, and guards the flows of the sources.
	binding sync.Mutex
	late    late
	// memories are in an order in which none feeds an earlier one.
	memories []*memory
	// saved is the number of the last saved checkpoint.
	saved atomic.Int64
}

// surroundings is what the caller of Run or Validate lends to plugins.
type surroundings struct {
	offline, resumed bool
	warn             func(*config.Problem)
	log              *slog.Logger
	stdout           io.Writer
	stateDir         string
	persist          func() error
	fence            sdk.Fence
	// adjust, if set, changes each plugin's Env.
	adjust func(sdk.Role, *sdk.Env)
}

// openPipeline opens every plugin that it can, and returns the failures of the others.
func (j *Job) openPipeline(around surroundings) (*pipeline, config.Problems) {
	p := &pipeline{}
	var problems config.Problems
	opened, taken := map[*node]*stage{}, map[string]int{}
	for _, n := range j.nodes {
		if n.open == nil {
			continue
		}
		s := &stage{node: n, job: j, target: n.plugin, log: around.log.With("plugin", n.plugin)}
		if !n.letters {
			s.handler = j.handlers[n.role]
		}
		env := sdk.Env{
			Job: j.ID, Output: cmp.Or(n.common.Output, "default"), Streaming: j.Settings.Streaming(), Offline: around.offline, Resumed: around.resumed,
			Inputs: n.inputNames(), Functions: j.functions, Parallelism: n.parallelism, WrittenParallelism: n.writtenParallelism,
			BatchRows: limitedBatch(j.batchFactor(n)*defaultBatchRows, j.Settings.RowsLimit), BatchBytes: limitedBatch(j.batchFactor(n)*defaultBatchBytes, j.Settings.BytesLimit),
			Meters: &n.meters, Warn: around.warn, Log: s.log, Stdout: around.stdout, StateDir: around.stateDir, Feeds: p.feeds,
			InCommit: rejecter{s, s, &p.late.counts, &p.late.box}, Tolerant: s.handler != nil, Checkpoint: p.saved.Load, Persist: around.persist, Fence: around.fence,
		}
		if around.adjust != nil {
			around.adjust(n.role, &env)
		}
		instance, err := n.open(env)
		if err != nil {
			problems.Add(n.pos, err)
			continue
		}
		s.Instance = instance
		if targeted, ok := instance.Impl.(sdk.Targeted); ok {
			s.target += " " + j.secrets.replacer.Replace(targeted.Target())
		}
		if s.id = s.target; n.common.Output != "" && n.role != sdk.SinkRole {
			s.id = n.common.Output
		} else if n.letters {
			s.id = letterKey + " to " + s.target
		}
		j.watch.update(func() { n.load.label = cmp.Or(strings.TrimSpace(s.target[len(n.plugin):]), n.common.Output) })
		key := string(n.role) + s.id
		if taken[key]++; taken[key] > 1 {
			s.id = fmt.Sprintf("%s #%d", s.id, taken[key])
		}
		opened[n], p.stages = s, append(p.stages, s)
		switch {
		case n.role == sdk.SourceRole:
			p.sources = append(p.sources, s)
		case n.role == sdk.SinkRole:
			p.sinks = append(p.sinks, s)
		case n.common.Parallelism > 0:
			s.turns = make(chan struct{}, n.common.Parallelism)
		}
	}
	for _, s := range p.stages {
		for _, reader := range s.readers {
			if next, ok := opened[reader]; ok {
				s.next = append(s.next, next)
			}
		}
	}
	return p, problems
}

func (p *pipeline) close() error {
	var errs []error
	for _, s := range p.stages {
		if closer, ok := s.Impl.(io.Closer); ok {
			errs = append(errs, s.fail(closer.Close()))
		}
	}
	return errors.Join(errs...)
}

// bindSource asks a source for its tables, and binds each to everything after it.
func (p *pipeline) bindSource(ctx context.Context, source *stage, saved []*table.Table) error {
	tables, err := source.Source.Tables(ctx, saved)
	if err != nil {
		return source.fail(err)
	}
	errs := []error{p.bindLetters(ctx)}
	seen := map[table.Name]bool{}
	for _, t := range tables {
		if seen[t.Name] {
			return source.pos.Errorf("%s has two tables named %q", source.plugin, t.Name).Suggest("give each a name of its own in schema.table")
		}
		seen[t.Name] = true
		f, err := bind(ctx, source, t)
		source.flows, errs = append(source.flows, f), append(errs, err)
	}
	return errors.Join(errs...)
}

func (s *stage) tables() []*table.Table {
	tables := make([]*table.Table, len(s.flows))
	for i, f := range s.flows {
		tables[i] = f.table
	}
	return tables
}

// input is one way in which a source's table reaches a sink.
type input struct {
	*delivery
	// key names the input in saved state.
	key         string
	source      *stage
	sourceTable table.Name
}

func inputPrefix(source *stage, name table.Name) string {
	return fmt.Sprintf("%s > %s > ", source.id, name)
}

func (p *pipeline) inputs() []input {
	var inputs []input
	taken := map[string]int{}
	for _, source := range p.sources {
		for _, f := range source.flows {
			f.eachDelivery(func(d *delivery) {
				key := inputPrefix(source, f.table.Name) + d.table.Name.String()
				if taken[d.sink.id+key]++; taken[d.sink.id+key] > 1 {
					key = fmt.Sprintf("%s #%d", key, taken[d.sink.id+key])
				}
				inputs = append(inputs, input{d, key, source, f.table.Name})
			})
		}
	}
	return inputs
}
