package sdk_test

import (
	"context"
	"fmt"
	"testing"

	"nexus/sdk"
	"nexus/sdk/sdktest"
	"nexus/table"
)

// A parallel, resumable source.

type counterOptions struct {
	UpTo int64 `option:"up_to" default:"100" min:"0" doc:"How many numbers to emit."`
}

// span is the work that remains of a split.
type span struct{ Next, End int64 }

type counter struct {
	counterOptions
	env   sdk.Env
	table *table.Table
}

var counterPlugin = sdk.NewSource("Counter", "Counts from zero.", func(o counterOptions, env sdk.Env) (sdk.Source[span], error) {
	return &counter{o, env, table.New(env.Output, table.Column{Name: "n", Type: table.Of(table.BigInt)})}, nil
})

func (c *counter) Tables(context.Context, []*table.Table) ([]*table.Table, error) {
	return []*table.Table{c.table}, nil
}

func (c *counter) Plan(_ context.Context, progress sdk.Progress[span]) (sdk.Plan[span], error) {
	plan, readers := sdk.Plan[span]{Done: true}, int64(c.env.Parallelism)
	for i := int64(0); i < readers && progress.First; i++ {
		plan.Add = append(plan.Add, sdk.Split[span]{ID: fmt.Sprint(i), Work: span{c.UpTo * i / readers, c.UpTo * (i + 1) / readers}})
	}
	return plan, nil
}

func (c *counter) Read(_ context.Context, s span, out sdk.Emitter[span]) error {
	rows := table.NewRows(c.table)
	for s.Next < s.End {
		for ; s.Next < s.End && rows.Len() < c.env.BatchRows; s.Next++ {
			rows.Columns[0].Int(s.Next)
			rows.End(table.Insert)
		}
		if err := out.Emit(rows.Batch()); err != nil {
			return err
		}
		if err := out.Mark(s); err != nil {
			return err
		}
	}
	return nil
}

// A sink.

type sizes struct{ env sdk.Env }

var sizesPlugin = sdk.NewSink("Sizes", "Prints the size of each batch.", func(_ struct{}, env sdk.Env) (sdk.Sink, error) {
	return sizes{env}, nil
})

func (sizes) Bind(context.Context, *table.Table) (sdk.Route, error) {
	return sdk.Route{Single: true}, nil
}

func (s sizes) Begin(context.Context, sdk.WriterID) (sdk.Writer, error) {
	return sdk.WriteFunc(func(_ context.Context, b table.Batch) error {
		_, err := fmt.Fprintln(s.env.Stdout, b.Len(), "rows of", b.Table.Name)
		return err
	}), nil
}

func Example() {
	job := sdktest.Job{
		Text:    "source { Counter { up_to = 10, parallelism = 2, plugin_output = numbers } }\nsink { Sizes {} }",
		Plugins: []sdk.Plugin{counterPlugin, sizesPlugin},
	}
	fmt.Print(job.Run(context.Background()).Stdout)
	// Output:
	// 5 rows of numbers
	// 5 rows of numbers
}

func TestConformance(t *testing.T) { sdktest.Source(t, counterPlugin, "up_to = 200") }
