package sdk

import (
	"context"
	"slices"

	"nexus/config"
	"nexus/table"
)

// Transform changes tables.
type Transform interface {
	// Bind is called for each version of each input table, and returns the tables that Apply emits.
	Bind(ctx context.Context, in *table.Table) ([]*table.Table, Apply, error)
}

// Selective is a transform that does not need all of its input.
type Selective interface {
	// Uses lists the columns that it reads or passes on, of a table that it has bound. The others may arrive as NULL.
	Uses(in *table.Table) []int
}

// Asker is the options of a transform that may wait for a server once in each batch.
type Asker interface {
	// WantsLargeBatches has the sources of a BATCH job make the transform's batches many times the usual size.
	WantsLargeBatches() bool
}

// Uses returns the columns of a table that any transform needs.
func Uses(t Transform, in *table.Table) []int {
	if selective, ok := t.(Selective); ok {
		return selective.Uses(in)
	}
	return in.All()
}

// Passing returns the result of Bind for a transform that passes rows on as they are, perhaps as another table.
func Passing(out *table.Table) ([]*table.Table, Apply, error) {
	return []*table.Table{out}, func(_ context.Context, b table.Batch, next Output) error {
		b.Table = out
		return next.Emit(b)
	}, nil
}

// Apply transforms one batch, keeping its order. Calls run concurrently, in the readers' goroutines.
type Apply func(ctx context.Context, b table.Batch, out Output) error

// Output takes the rows of a source or a transform.
type Output interface {
	// Emit passes a batch on, and blocks while the pipeline is full. Its table must be one that the
	// plugin has announced: the same pointer.
	Emit(table.Batch) error
	Rejecter
}

// Selection holds the options with which every transform chooses its tables.
type Selection struct {
	Tables   Pattern  `option:"table_match_regex" doc:"The tables to transform; others pass through. By default, all."`
	Mode     string   `option:"rule_match_mode" enum:"FIRST_MATCH" doc:"A table has one block of table_transform: the first that names it."`
	PerTable []*Value `option:"table_transform" doc:"Options for single tables, each block with a table_path. They win over table_match_regex."`
}

// NewTransform makes a plugin from a constructor whose first parameter is the options struct. The
// constructor is called for the block's own options, and for each block of table_transform.
func NewTransform[O any](name, summary string, open func(O, Env) (Transform, error)) Plugin {
	type shared struct {
		Common    Common    `inline:"true"`
		Selection Selection `inline:"true"`
	}
	type forAll struct {
		Own    O      `inline:"true"`
		Shared shared `inline:"true"`
	}
	type forOne struct {
		Own  O      `inline:"true"`
		Path string `option:"table_path" required:"true" doc:"The table that this block is for."`
	}
	configure := func(d *config.Decoder, block *config.Value) (Common, Opener) {
		var general forAll
		hasGeneral := block.Get("table_transform") == nil || !config.HasOnly[shared](block)
		var ok bool
		if hasGeneral {
			ok = config.Decode(d, name, block, &general)
		} else {
			ok = config.Decode(d, name, block, &general.Shared)
		}
		specific := make([]forOne, len(general.Shared.Selection.PerTable))
		for i, entry := range general.Shared.Selection.PerTable {
			ok = config.Decode(d, name, entry, &specific[i]) && ok
		}
		if !ok {
			return general.Shared.Common, nil
		}
		if asker, ok := any(general.Own).(Asker); ok && hasGeneral {
			general.Shared.Common.LargeBatches = asker.WantsLargeBatches()
		}
		return general.Shared.Common, func(env Env) (_ Instance, err error) {
			s := &selector{pattern: general.Shared.Selection.Tables, byTable: map[string]Transform{}}
			var problems Problems
			if hasGeneral {
				s.general, err = open(general.Own, env)
				problems.Add(block.Pos, err)
			}
			for _, one := range slices.Backward(specific) {
				s.byTable[one.Path], err = open(one.Own, env)
				problems.Add(block.Pos, err)
			}
			return Instance{Transform: s, Impl: s}, problems.Err()
		}
	}
	return Plugin{Role: TransformRole, Name: name, Summary: summary, Options: config.Describe[O], Foreign: config.DescribeForeign[O], Configure: configure}
}

// Projection returns the result of Bind for a transform that only chooses and renames columns.
func Projection(in *table.Table, columns []int, names []string) ([]*table.Table, Apply, error) {
	out := in.Project(columns, names)
	return []*table.Table{out}, func(_ context.Context, b table.Batch, next Output) error {
		return next.Emit(b.Project(out, columns))
	}, nil
}
