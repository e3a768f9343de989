package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"nexus/config"
	"nexus/engine/checkpoint"
	"nexus/sdk"
	"nexus/table"
)

// Reload changes a record so that the job's next start reads a table anew, and resumes the others.
// The sinks meet it as a new table, so their save modes apply to a target that no other table feeds.
// After an error the record must not be saved.
func (j *Job) Reload(record *checkpoint.Record, name string) error {
	if record.Final {
		return errors.New("the job has read all its input, and only its last commit remains; run it")
	}
	if record.Epoch == 0 {
		return errors.New("the job has no checkpoint yet, so it reads every table from its start anyway")
	}
	if len(record.Memories) > 0 {
		return errors.New("the job has aggregates, which would count the table's rows twice; reset the whole job")
	}
	for id, sink := range record.Sinks {
		if len(sink.Receipts) > 0 && !sink.Due {
			return fmt.Errorf("the sink %s holds rows until the job ends, and would get the table twice; reset the whole job", id)
		}
	}
	p, problems := j.openPipeline(surroundings{offline: true, warn: func(*config.Problem) {}, log: slog.New(slog.DiscardHandler), stdout: io.Discard})
	errs := []error{problems.Err()}
	var names []string
	for _, s := range p.sources {
		state := record.Sources[s.id]
		if state == nil {
			continue
		}
		for _, t := range state.Tables {
			if names = append(names, t.Name.String()); t.Name.String() == name {
				errs = append(errs, s.forget(record, t))
			}
		}
	}
	if !slices.Contains(names, name) {
		errs = append(errs, fmt.Errorf("the job's state has no table %q; %s", name, config.Choose(name, names)))
	}
	return j.secrets.err(errors.Join(append(errs, p.close())...))
}

func (s *stage) forget(record *checkpoint.Record, saved *table.Table) error {
	if s.Reloader == nil {
		return fmt.Errorf("%s cannot read one table anew; reset the whole job", s.plugin)
	}
	state, name := record.Sources[s.id], saved.Name
	progress := sdk.Progress[json.RawMessage]{Memo: state.Memo, Open: state.Open, Ended: state.Ended}
	if err := s.Reloader.Forget(saved, &progress); err != nil {
		return s.fail(err)
	}
	state.Memo, state.Open, state.Ended = progress.Memo, progress.Open, progress.Ended
	delete(state.Rows, name.String())
	for _, sink := range record.Sinks {
		before := slices.Collect(maps.Values(sink.Inputs))
		maps.DeleteFunc(sink.Inputs, func(key string, _ checkpoint.Input) bool { return strings.HasPrefix(key, inputPrefix(s, name)) })
		fed := map[table.Name]bool{}
		for _, in := range sink.Inputs {
			fed[in.Table.Name] = true
		}
		for _, in := range before {
			if !fed[in.Table.Name] {
				delete(sink.Rows, in.Table.Name.String())
			}
		}
	}
	return nil
}
