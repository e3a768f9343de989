package engine

import (
	"nexus/engine/checkpoint"
	"nexus/sdk"
	"nexus/table"
)

// tally counts rows by plugin and table.
type tally map[tallyKey]checkpoint.Rows

type tallyKey struct {
	stage *stage
	table table.Name
}

func (t *tally) add(s *stage, name table.Name, rows checkpoint.Rows) {
	if *t == nil {
		*t = tally{}
	}
	key := tallyKey{s, name}
	(*t)[key] = (*t)[key].Plus(rows)
}

func (t *tally) list() []Count {
	var counts []Count
	for key, rows := range *t {
		counts = append(counts, Count{key.stage.role == sdk.SinkRole, key.stage.id, key.table.String(), rows})
	}
	return counts
}
