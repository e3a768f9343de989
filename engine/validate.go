package engine

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"

	"nexus/config"
	"nexus/sdk"
	"nexus/table"
)

// Schema is a table where it leaves a source or reaches a sink.
type Schema struct {
	Role   sdk.Role     `json:"role"`
	Plugin string       `json:"plugin"`
	Table  *table.Table `json:"table"`
}

// Delivery is what a first start would do to get one table into one sink.
type Delivery struct {
	Plugin string `json:"plugin"`
	Table  string `json:"table"`
	Target string `json:"target,omitempty"`
	sdk.Explanation
}

// Validation is what Validate found.
type Validation struct {
	Problems config.Problems
	Schemas  []Schema
	// Deliveries are found only by connecting.
	Deliveries []Delivery
	// Unchecked are the plugins whose tables, and so the checks that need them, await a connection.
	Unchecked []string
	// Paths are those that the workers of a pool must share.
	Paths []LocalPath
}

// Validate opens the plugins and binds their tables. It changes nothing, and only with connect does
// it look at servers and data.
func (j *Job) Validate(ctx context.Context, connect bool) Validation {
	var v Validation
	warn := j.warnOnce(func(w *config.Problem) { v.Problems = append(v.Problems, w) })
	p, problems := j.openPipeline(surroundings{offline: !connect, warn: warn, log: slog.New(slog.DiscardHandler), stdout: io.Discard})
	v.Problems = append(v.Problems, problems...)
	for _, s := range p.stages {
		if local, ok := s.Impl.(sdk.Local); ok {
			for _, path := range local.LocalPaths() {
				v.Paths = append(v.Paths, LocalPath{s.name, path, s.role == sdk.SinkRole})
			}
		}
	}
	for _, s := range p.sources {
		v.add(s.pos, p.bindSource(ctx, s, nil))
		for _, t := range s.tables() {
			v.Schemas = append(v.Schemas, Schema{s.role, s.plugin, t})
		}
	}
	p.warnOfLoops(warn)
	for _, in := range p.inputs() {
		v.Schemas = append(v.Schemas, Schema{in.sink.role, in.sink.plugin, in.table})
	}
	for _, s := range p.stages {
		if checker, ok := s.Impl.(sdk.Checker); ok && connect {
			v.add(s.pos, s.fail(checker.Check(ctx)))
		}
	}
	if connect && !v.Problems.Failed() {
		v.Deliveries = j.explain(ctx, p, warn)
	}
	v.add(config.Pos{File: j.Name}, p.close())
	v.Problems = j.secrets.problems(v.Problems)
	return v
}

// explain asks the sinks about a first start. What would stop one is only a warning, since the job may be resumed.
func (j *Job) explain(ctx context.Context, p *pipeline, warn func(*config.Problem)) (deliveries []Delivery) {
	type target struct {
		sink *stage
		name string
	}
	inputs, feeding, seen := append(p.inputs(), p.letterInputs()...), map[target]int{}, map[target]bool{}
	for _, in := range inputs {
		feeding[target{in.sink, in.route.Target}]++
	}
	hide := j.secrets.replacer.Replace
	for _, in := range inputs {
		d := Delivery{Plugin: in.sink.plugin, Table: in.table.Name.String(), Target: hide(in.route.Target)}
		if d.Guarantee = sdk.AtLeastOnce; in.staged() || in.route.Upserts {
			d.Guarantee = sdk.ExactlyOnce
		}
		to := target{in.sink, in.route.Target}
		if explainer, ok := in.sink.Impl.(sdk.Explainer); ok {
			explanation, err := explainer.Explain(ctx, sdk.Change{To: in.table, NewTarget: !seen[to], Shared: feeding[to] > 1})
			if err != nil {
				warn(in.sink.pos.Warnf("a first start would fail for table %s: %v", in.table.Name, err))
			}
			d.Guarantee, d.Basis = cmp.Or(explanation.Guarantee, d.Guarantee), hide(explanation.Basis)
			for _, step := range explanation.Steps {
				d.Steps = append(d.Steps, sdk.Step{Text: hide(step.Text), Destructive: step.Destructive})
			}
		}
		seen[to], deliveries = true, append(deliveries, d)
	}
	return deliveries
}

// add is Problems.Add that puts a plugin's error at the plugin's block.
func (v *Validation) add(pos config.Pos, err error) {
	switch e := err.(type) { //nolint:errorlint // walks the tree of joined errors itself
	case interface{ Unwrap() []error }:
		for _, inner := range e.Unwrap() {
			v.add(pos, inner)
		}
	case *stageError:
		if joined, ok := e.cause.(interface{ Unwrap() []error }); ok {
			for _, inner := range joined.Unwrap() {
				v.add(pos, e.stage.fail(inner))
			}
			return
		}
		if !errors.Is(err, sdk.ErrOffline) {
			v.Problems.Add(e.stage.pos, err)
		} else if !slices.Contains(v.Unchecked, e.stage.plugin) {
			v.Unchecked = append(v.Unchecked, e.stage.plugin)
		}
	default:
		v.Problems.Add(pos, err)
	}
}
