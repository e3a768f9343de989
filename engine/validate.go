package engine

import (
	"context"
	"errors"
	"io"
	"log/slog"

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

// Validation is what Validate found.
type Validation struct {
	Problems config.Problems
	Schemas  []Schema
	// Unchecked are the sources whose tables, and so the checks that need them, await a connection.
	Unchecked []string
}

// Validate opens the plugins and binds their tables. It changes nothing, and only with connect does
// it look at servers and data.
func (j *Job) Validate(ctx context.Context, connect bool) Validation {
	var v Validation
	warn := j.warnOnce(func(w *config.Problem) { v.Problems = append(v.Problems, w) })
	p, problems := j.openPipeline(surroundings{offline: !connect, warn: warn, log: slog.New(slog.DiscardHandler), stdout: io.Discard})
	v.Problems = append(v.Problems, problems...)
	for _, s := range p.sources {
		if err := p.bindSource(ctx, s, nil); errors.Is(err, sdk.ErrOffline) {
			v.Unchecked = append(v.Unchecked, s.plugin)
		} else {
			addPlaced(&v.Problems, s.pos, err)
		}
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
			addPlaced(&v.Problems, s.pos, s.fail(checker.Check(ctx)))
		}
	}
	addPlaced(&v.Problems, config.Pos{File: j.Name}, p.close())
	v.Problems = j.secrets.problems(v.Problems)
	return v
}

// addPlaced is Problems.Add that puts a plugin's error at the plugin's block.
func addPlaced(problems *config.Problems, pos config.Pos, err error) {
	switch e := err.(type) { //nolint:errorlint // walks the tree of joined errors itself
	case interface{ Unwrap() []error }:
		for _, inner := range e.Unwrap() {
			addPlaced(problems, pos, inner)
		}
	case *stageError:
		if joined, ok := e.cause.(interface{ Unwrap() []error }); ok {
			for _, inner := range joined.Unwrap() {
				addPlaced(problems, pos, e.stage.fail(inner))
			}
			return
		}
		problems.Add(e.stage.pos, err)
	default:
		problems.Add(pos, err)
	}
}
