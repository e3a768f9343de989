package engine

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"

	"nexus/config"
	"nexus/sdk"
)

// Invoke runs one of a plugin's commands on its blocks, in a job whose Compile found no error. It
// touches no state, so the job may be running.
func (j *Job) Invoke(ctx context.Context, plugin sdk.Plugin, run sdk.CommandFunc, out io.Writer, log *slog.Logger) error {
	log = slog.New(redactingHandler{log.Handler(), j.secrets})
	p, problems := j.openPipeline(surroundings{warn: func(*config.Problem) {}, log: log, stdout: io.Discard})
	var blocks []sdk.Instance
	for _, s := range slices.Concat(p.sources, p.sinks) {
		if s.role == plugin.Role && s.plugin == plugin.Name {
			blocks = append(blocks, s.Instance)
		}
	}
	err := problems.Err()
	if err == nil && blocks == nil {
		err = errors.New("the job has no " + plugin.Name + " " + string(plugin.Role) + ", which would say what to work on")
	} else if err == nil {
		err = run(ctx, blocks, out)
	}
	return j.secrets.err(errors.Join(err, p.close()))
}
