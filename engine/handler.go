package engine

import (
	"cmp"
	"slices"
	"strings"
	"sync/atomic"

	"nexus/config"
	"nexus/sdk"
)

// ErrorHandlers are the options of env that say what follows a bad row.
type ErrorHandlers struct {
	AllErrors       *ErrorHandler `option:"error_handler" doc:"What follows a row that cannot be read, transformed or written. Without it, the job stops."`
	TransformErrors *ErrorHandler `option:"transform_error_handler" summary:"true" doc:"Options in place of those of error_handler, for transforms."`
	SinkErrors      *ErrorHandler `option:"sink_error_handler" summary:"true" doc:"The same for sinks."`
}

// ErrorHandler is one of those blocks. What it leaves out comes from error_handler.
type ErrorHandler struct {
	config.Written
	Mode       string        `option:"mode" enum:"DISABLE,LOG,ROUTE" tuning:"true" doc:"Stop the job; log the row and go on; or send it to the sink and go on. By default ROUTE if there is a sink, else DISABLE."`
	MostRows   *int64        `option:"max_error_records" min:"0" tuning:"true" doc:"The job stops at the next bad row after this many in a run. Sources, transforms and sinks count apart. 0, the default, is no limit."`
	MostRatio  *float64      `option:"max_error_ratio" min:"0" max:"1" tuning:"true" doc:"The job stops at a checkpoint at which the bad rows are more than this share of those read. 0, the default, is no limit."`
	RatioAfter *int64        `option:"max_error_ratio_min_records" min:"0" tuning:"true" doc:"The rows to read before the share counts. By default 10000."`
	WithData   *bool         `option:"include_original_data" doc:"Keep the row itself. By default true for ROUTE, and false for LOG."`
	DataLength *int          `option:"original_data_max_length" min:"0" doc:"Cut it to this many bytes. 0, the default, keeps it whole."`
	DataFormat string        `option:"original_data_format" enum:"TEXT" doc:"The row is text: as it was read, or else as JSON."`
	Sink       *config.Value `option:"sink" placeholders:".*" tuning:"true" doc:"A block with plugin_name and that sink's options. error_table names the table of dead letters."`

	_ struct{} `inert:"queue_capacity,queue_overflow_policy" doc:"no dead letter is ever dropped; a slow sink for them slows the job"`
	_ struct{} `inert:"include_stacktrace" doc:"a bad row has a cause and an origin, and no stack"`
}

const (
	disableMode, logMode, routeMode = "DISABLE", "LOG", "ROUTE"
	defaultRatioAfter               = 10_000
	defaultLetterTable              = "dead_letters"
)

// handler takes the bad rows of all the sources, transforms or sinks.
type handler struct {
	// option is the block that sets the limits, for messages.
	option               string
	mostRows, ratioAfter int64
	mostRatio            float64
	withData             bool
	dataLength           int
	// letters is nil if the rows are only logged.
	letters *node
	// taken counts the run's bad rows.
	taken atomic.Int64
}

func firstSet[T any](otherwise T, values ...*T) T { return *cmp.Or(append(values, &otherwise)...) }

// addHandlers makes the handlers, and a node for each sink of dead letters. The graph is wired.
func (j *Job) addHandlers(d *config.Decoder, plugins []sdk.Plugin) {
	written := &j.Settings.ErrorHandlers
	general := cmp.Or(written.AllErrors, &ErrorHandler{})
	j.handlers = map[sdk.Role]*handler{}
	sinks, routed := map[*config.Value]*node{}, map[*config.Value]bool{}
	stages := slices.Clone(j.nodes)
	for role, own := range written.each {
		h := &handler{option: string(role) + "_error_handler"}
		if own == nil {
			own, h.option = general, "error_handler"
		}
		block, mode := cmp.Or(own.Sink, general.Sink), cmp.Or(own.Mode, general.Mode)
		if mode == "" && block != nil {
			mode = routeMode
		}
		if mode == routeMode && block == nil {
			d.Problems = append(d.Problems, own.At("mode").Errorf("mode = ROUTE needs a sink").Suggest("add sink { plugin_name = ... }, or write mode = LOG"))
			return
		}
		if mode != routeMode && mode != logMode {
			continue
		}
		h.mostRows, h.mostRatio = firstSet(0, own.MostRows, general.MostRows), firstSet(0, own.MostRatio, general.MostRatio)
		h.ratioAfter, h.dataLength = firstSet(defaultRatioAfter, own.RatioAfter, general.RatioAfter), firstSet(0, own.DataLength, general.DataLength)
		if j.handlers[role], h.withData = h, firstSet(mode == routeMode, own.WithData, general.WithData); h.withData && j.spell == nil {
			d.Problems = append(d.Problems, own.At("mode").Errorf("this build cannot spell a bad row").Suggest("add the Replay transform to its plugins"))
			return
		}
		if mode == logMode {
			continue
		}
		if block.Get("plugin_name") == nil {
			routed[general.Sink] = true
		}
		if routed[block] = true; sinks[block] == nil {
			sinks[block] = j.addLetterSink(d, plugins, block, general.Sink)
		}
		h.letters = sinks[block]
		for _, n := range stages {
			if n.role == role {
				h.letters.rejecters = append(h.letters.rejecters, n)
			}
		}
	}
	for _, own := range []*ErrorHandler{written.AllErrors, written.TransformErrors, written.SinkErrors} {
		if own != nil && own.Sink != nil && !routed[own.Sink] {
			d.Problems = append(d.Problems, own.At("sink").Warnf(`"sink" has no effect without mode = ROUTE`))
		}
	}
}

func (e *ErrorHandlers) each(yield func(sdk.Role, *ErrorHandler) bool) {
	_ = yield(sdk.SourceRole, nil) && yield(sdk.TransformRole, e.TransformErrors) && yield(sdk.SinkRole, e.SinkErrors)
}

// addLetterSink configures a handler's sink. One that names no plugin changes the options of error_handler's.
func (j *Job) addLetterSink(d *config.Decoder, plugins []sdk.Plugin, block, general *config.Value) *node {
	pos := block.Pos
	if block.Get("plugin_name") == nil {
		block = config.Merge(general, block)
	}
	plugin, named := block.Get("plugin_name"), block.Get("error_table")
	if plugin == nil || !plugin.Scalar() {
		d.Problems = append(d.Problems, pos.Errorf("the sink for dead letters needs the option \"plugin_name\"").Suggest("write sink { plugin_name = LocalFile, ... }"))
		return &node{}
	}
	options := block.Without("plugin_name", "error_table")
	if named != nil && options.Get("table") == nil && hasOption(plugins, plugin.Text, "table") {
		options.Fields = append(options.Fields, config.Field{Key: "table", Pos: named.Pos, Value: named})
	}
	identifying := len(d.Identifying) // adding a handler to a job that has failed must not make it another job
	n := configure(d, plugins, sdk.SinkRole, config.Block{Plugin: plugin.Text, Pos: pos, Options: options})
	d.Identifying = d.Identifying[:identifying]
	if n.letters, n.letterTable = true, defaultLetterTable; named != nil {
		n.letterTable = named.Text
	}
	if n.common.Input != nil || n.common.Output != "" {
		d.Problems = append(d.Problems, pos.Warnf(`"plugin_input" and "plugin_output" have no effect on the sink for dead letters`))
	}
	n.writtenParallelism, n.parallelism = n.common.Parallelism, cmp.Or(n.common.Parallelism, 1)
	j.nodes = append(j.nodes, n)
	return n
}

func hasOption(plugins []sdk.Plugin, sink, option string) bool {
	return slices.ContainsFunc(plugins, func(p sdk.Plugin) bool {
		return p.Role == sdk.SinkRole && strings.EqualFold(p.Name, sink) &&
			slices.ContainsFunc(p.Options(), func(o config.Option) bool { return o.Name == option })
	})
}

// tolerates reports whether a run would go on past a row that a plugin of a role rejects.
func (j *Job) tolerates(role sdk.Role, row *sdk.BadRow) bool {
	return row.Skip || j.handlers[role] != nil
}
