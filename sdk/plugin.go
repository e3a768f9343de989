// Package sdk is the contract between plugins and the engine. A plugin is an options struct, a
// constructor, and a Source, Transform or Sink. The engine holds all state, so a plugin has no
// snapshot method and no lock. It imports only table and config.
//
// A plugin that implements io.Closer is closed when its attempt ends.
package sdk

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"

	"github.com/dlclark/regexp2/v2"

	"nexus/config"
	"nexus/table"
)

// Role is the section of a job in which a plugin stands.
type Role string

// The roles.
const (
	SourceRole    Role = "source"
	TransformRole Role = "transform"
	SinkRole      Role = "sink"
	// FunctionRole is that of a function for SQL, which stands in no section.
	FunctionRole Role = "function"
)

// Plugin is a plugin as the engine and the command line see it. NewSource, NewTransform and NewSink
// make one.
type Plugin struct {
	Role    Role
	Name    string
	Summary string
	// Options describes the options struct.
	Options func() []config.Option
	// Foreign lists the options of SeaTunnel that it does not honour. It may be nil.
	Foreign func() []config.Foreign
	// Configure decodes a block. If that fails, the Opener is nil and the decoder has the reasons.
	Configure func(*config.Decoder, *config.Value) (Common, Opener)
	// Function is set in place of Configure for the FunctionRole.
	Function *Function
	// SpellRow is set by the plugin that reads dead letters back. It writes a row for them.
	SpellRow func(b table.Batch, row int) []byte
	// Commands are added to the command line.
	Commands []Command
}

// Opener makes a configured plugin, once for validation and again for each attempt at the job.
type Opener func(Env) (Instance, error)

// Instance is an opened plugin. The field of its role is set.
type Instance struct {
	Source    RawSource
	Transform Transform
	Sink      Sink
	// Acknowledges says that the source is an Acknowledger.
	Acknowledges bool
	// Reloader is set if the source is one.
	Reloader Reloader[json.RawMessage]
	// Portable is set if the source is.
	Portable func(work json.RawMessage) bool
	// Impl is the plugin's own value, on which the engine looks for the optional interfaces.
	Impl any
}

// Env is what a plugin knows of its job. A constructor only checks and keeps its options: it
// connects nowhere and changes nothing.
type Env struct {
	// Job is the same for every run of one job, and is safe in a file name.
	Job string
	// Output is the block's plugin_output, or else "default": the name of a table that has no other.
	Output string
	// Inputs are the names under which the block reads other plugins.
	Inputs []string
	// Functions are those that plugins add to SQL.
	Functions []*Function
	Streaming bool
	// Offline is set by `nexus validate`: touch no server and no data. Tables returns ErrOffline if
	// it needs to, and Bind checks what it can.
	Offline bool
	// Resumed says that the attempt goes on from saved state. Its servers have answered before, so
	// one that is away is worth waiting for.
	Resumed bool
	// Parallelism is how many readers or writers run. WrittenParallelism is 0 unless the job says.
	Parallelism, WrittenParallelism int
	// BatchRows and BatchBytes are about where a source should end a batch. A read_limit lowers
	// them, so that rows flow evenly.
	BatchRows, BatchBytes int
	// StateDir is a private folder of the job that lasts as long as its state. It is empty in validation.
	StateDir string
	// Persist makes the files in StateDir as durable as a checkpoint. It is nil where they are so already.
	Persist func() error
	// Fence tells whether a pool has replaced this worker.
	Fence Fence
	// Feeds reports whether a sink of the job writes to an endpoint; see Linked. Call it after the constructor.
	Feeds func(endpoint string) bool
	// InCommit takes the rows that a sink's target refuses in Commit or Settle, from one goroutine at a time.
	// A Commit that is repeated must reject the same rows again, because only the last try counts.
	InCommit Rejecter
	// Tolerant says that an error handler takes the plugin's bad rows, for one that must know before it rejects them.
	Tolerant bool
	// Checkpoint returns the number of the last saved one. What InCommit has taken outside Commit is
	// part of the next.
	Checkpoint func() int64
	// Meters takes the plugin's own counters. It may be nil, and can be used all the same.
	Meters *Meters
	// Warn reports something about the options that does not stop the job.
	Warn   func(*Problem)
	Log    *slog.Logger
	Stdout io.Writer
}

// BytesPerBatch is BatchBytes, raised for a wide table: each column of each batch has a fixed cost.
func (e Env) BytesPerBatch(t *table.Table) int {
	const usualColumns, mostFactor = 40, 4
	return e.BatchBytes * min(1+len(t.Columns)/usualColumns, mostFactor)
}

// RowsAfter returns how many rows to put into the batch that follows b, going by its size.
func (e Env) RowsAfter(b table.Batch) int {
	return max(1, min(e.BatchRows, e.BytesPerBatch(b.Table)*b.Len()/max(b.Size(), 1)))
}

// Common holds the options that the engine reads from every block.
type Common struct {
	Written
	Input       []string `option:"plugin_input" alias:"source_table_name" doc:"The outputs that this plugin reads. By default it follows the plugin before it."`
	Output      string   `option:"plugin_output" alias:"result_table_name" doc:"The name under which other plugins read this one."`
	Parallelism int      `option:"parallelism" min:"1" max:"1024" tuning:"true" doc:"Readers or writers for this plugin, in place of env.parallelism."`
	// LargeBatches is set for a transform whose options are an Asker that wants them.
	LargeBatches bool

	_ struct{} `inert:"multi_table_sink_replica" doc:"all tables share the plugin's writers; set parallelism"`
	_ struct{} `inert:"spark.*,flink.*,execution.*" doc:"it tunes Flink or Spark"`
}

// Checker is a plugin with live checks for `nexus validate --connect`. They change nothing.
type Checker interface {
	// Check reports every unmet need at once; join them with errors.Join.
	Check(context.Context) error
}

// Targeted is a source or sink that can say what it reads or writes. A job resumes only while the
// target stays the same.
type Targeted interface {
	// Target holds no secret and no tuning.
	Target() string
}

// Linked is a source or sink whose endpoints, such as topics, a job could both read and write. The
// engine says so when rows would go round in a loop.
type Linked interface {
	// Endpoints names each for people, and in the same words for a source and a sink. It is called after Bind.
	Endpoints() []string
}

// Types of config that options structs use.
type (
	// Written tells which options the job wrote, and where.
	Written = config.Written
	// Secret is an option that reaches no log.
	Secret = config.Secret
	// Pattern is a regular expression as Java writes it.
	Pattern = config.Pattern
	// Value is an option that the plugin reads itself.
	Value = config.Value
	// Problem is an error with a place in the job file.
	Problem = config.Problem
	// Problems is a list of them.
	Problems = config.Problems
	// Pos is a place in the job file.
	Pos = config.Pos
)

// CompileRegexp compiles a regular expression as Java writes it, with a time limit on each match.
func CompileRegexp(text string) (*regexp2.Regexp, error) { return config.CompileRegexp(text) }

// Fold drops case and separators, so that "Order ID" and "order_id" compare equal.
func Fold(name string) string { return config.Fold(name) }

// Choose words a suggestion: the choice nearest to what was written, or else the list of them.
func Choose(written string, choices []string) string { return config.Choose(written, choices) }

// newPlugin decodes the plugin's options and the common ones together, so that a misspelling of
// either is found.
func newPlugin[O any](role Role, name, summary string, open func(O, Env) (Instance, error)) Plugin {
	type all struct {
		Own    O      `inline:"true"`
		Common Common `inline:"true"`
	}
	return Plugin{
		Role: role, Name: name, Summary: summary, Options: config.Describe[O], Foreign: config.DescribeForeign[O],
		Configure: func(d *config.Decoder, block *config.Value) (Common, Opener) {
			var options all
			if !config.Decode(d, name, block, &options) {
				return options.Common, nil
			}
			return options.Common, func(env Env) (Instance, error) { return open(options.Own, env) }
		},
	}
}

// Listed returns the written options among those of the struct T.
func Listed[T any](w Written) []string { return config.Listed[T](w) }
