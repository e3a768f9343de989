package engine

import (
	"maps"
	"slices"
	"time"

	"nexus/engine/checkpoint"
	"nexus/sdk"
)

// Report is what a run moved. The counts include earlier attempts of a resumed run.
type Report struct {
	Tables []TableReport
	// Earlier is how many of the rows read were read before this start.
	Earlier int64
	Elapsed time.Duration
	// Run is the run's random id. Finished says that it is over, and not just stopped.
	Run      string
	Finished bool
	// Status has what was measured of this start.
	Status *Status
}

// TableReport counts the rows of one table that left a source, or reached a sink.
type TableReport struct {
	Role   sdk.Role `json:"role"`
	Plugin string   `json:"plugin"`
	Table  string   `json:"table"`
	// DeadLetters marks the table of an error handler's sink.
	DeadLetters bool `json:"deadLetters,omitempty"`
	checkpoint.Rows

	stage *stage
}

// Total adds up the rows of the sources or the sinks, without dead letters.
func (r Report) Total(role sdk.Role) (total checkpoint.Rows) {
	for _, t := range r.Tables {
		if t.Role == role && !t.DeadLetters {
			total = total.Plus(t.Rows)
		}
	}
	return total
}

func (r *Report) count(p *pipeline, record *checkpoint.Record) {
	add := func(s *stage, counted map[string]checkpoint.Rows, tables []string) {
		tables = slices.AppendSeq(tables, maps.Keys(counted))
		for _, name := range slices.Compact(slices.Sorted(slices.Values(tables))) {
			r.Tables = append(r.Tables, TableReport{s.role, s.plugin, name, s.letters, counted[name], s})
		}
	}
	for _, s := range p.sources {
		var tables []string
		for _, t := range record.Sources[s.id].Tables {
			tables = append(tables, t.Name.String())
		}
		add(s, record.Sources[s.id].Rows, tables)
	}
	for _, s := range p.sinks {
		var tables []string
		for _, in := range record.Sinks[s.id].Inputs {
			tables = append(tables, in.Table.Name.String())
		}
		add(s, record.Sinks[s.id].Rows, tables)
	}
}
