package sdktest

import (
	"context"
	"fmt"
	"slices"
	"time"

	"nexus/sdk"
	"nexus/table"
)

// FeedOptions are the options of Feed.
type FeedOptions struct {
	Splits int           `option:"splits" default:"1" doc:"How many splits the batches are dealt into."`
	Pause  time.Duration `option:"pause" doc:"A wait after each batch, which lets checkpoints in."`
}

type feed struct {
	FeedOptions
	batches []table.Batch
}

// Feed returns the source "Feed", which emits some batches.
func Feed(batches ...table.Batch) sdk.Plugin {
	return sdk.NewSource("Feed", "Emits given batches.", func(o FeedOptions, _ sdk.Env) (sdk.Source[int], error) {
		return feed{o, batches}, nil
	})
}

func (f feed) Tables(context.Context, []*table.Table) (tables []*table.Table, _ error) {
	for _, b := range f.batches {
		if !slices.Contains(tables, b.Table) {
			tables = append(tables, b.Table)
		}
	}
	return tables, nil
}

func (f feed) Plan(_ context.Context, progress sdk.Progress[int]) (sdk.Plan[int], error) {
	plan := sdk.Plan[int]{Done: true, Ordered: true}
	for i := 0; i < f.Splits && progress.First; i++ {
		plan.Add = append(plan.Add, sdk.Split[int]{ID: fmt.Sprint(i), Work: i})
	}
	return plan, nil
}

func (f feed) Read(ctx context.Context, next int, out sdk.Emitter[int]) error {
	for ; next < len(f.batches); next += f.Splits {
		if err := out.Emit(f.batches[next]); err != nil {
			return err
		}
		if err := out.Mark(next + f.Splits); err != nil {
			return err
		}
		if err := sdk.Sleep(ctx, f.Pause); err != nil {
			return err
		}
	}
	return nil
}
