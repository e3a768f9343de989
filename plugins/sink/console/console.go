// Package console is the Console sink.
package console

import (
	"context"
	"strconv"
	"sync"
	"time"

	"nexus/plugins/internal/format"
	"nexus/plugins/internal/scalar"
	"nexus/sdk"
	"nexus/table"
)

// Plugin is the Console sink.
var Plugin = sdk.NewSink("Console", "Prints each row to standard output: its kind, its table, and its values as JSON.", open)

// Options are the options of the Console sink.
type Options struct {
	Print bool          `option:"log.print.data" default:"true" doc:"If false, rows are only counted."`
	Delay time.Duration `option:"log.print.delay.ms" tuning:"true" doc:"A pause after each row."`
}

// stdout keeps the lines of several Console blocks apart.
var stdout sync.Mutex

type sink struct {
	Options
	env sdk.Env
}

func open(o Options, env sdk.Env) (sdk.Sink, error) { return &sink{o, env}, nil }

func (s *sink) Bind(context.Context, *table.Table) (sdk.Route, error) { return sdk.Route{}, nil }

func (s *sink) Explain(context.Context, sdk.Change) (sdk.Explanation, error) {
	return sdk.Explanation{Guarantee: sdk.AtLeastOnce, Basis: "a resume prints again what came after the last checkpoint"}, nil
}

func (s *sink) Begin(context.Context, sdk.WriterID) (sdk.Writer, error) {
	var lines []byte
	return sdk.WriteFunc(func(ctx context.Context, b table.Batch) (err error) {
		if !s.Print {
			return sdk.Sleep(ctx, s.Delay*time.Duration(b.Len()))
		}
		name := strconv.Quote(b.Table.Name.String()) // for its escapes, which keep a terminal safe
		encoder := format.NewJSONEncoder(b.Table, scalar.Style{})
		encoder.Load(b)
		for row := range b.Len() {
			lines = append(append(append(append(lines, b.Kind(row).Symbol()...), ' '), name[1:len(name)-1]...), ' ')
			if lines, err = encoder.Append(lines, row); err != nil {
				return err
			}
			if lines = append(lines, '\n'); s.Delay > 0 || row == b.Len()-1 {
				if err := s.print(ctx, lines); err != nil {
					return err
				}
				lines = lines[:0]
			}
		}
		return nil
	}), nil
}

func (s *sink) print(ctx context.Context, lines []byte) error {
	stdout.Lock()
	_, err := s.env.Stdout.Write(lines)
	stdout.Unlock()
	if err != nil {
		return sdk.Permanent(err)
	}
	return sdk.Sleep(ctx, s.Delay)
}
