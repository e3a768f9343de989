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

// rejecter is the one place that decides what follows a bad row.
type rejecter struct {
	stage   *stage
	skipped *tally
}

func (r rejecter) Reject(row *sdk.BadRow) error {
	if !row.Skip {
		return row
	}
	rows := checkpoint.Rows{Skipped: 1}
	if r.stage.role == sdk.SinkRole {
		rows.Moved = -1 // it was counted as written when it was handed over
	}
	r.stage.firstSkip.Do(func() {
		r.stage.log.Warn("skipped " + row.Error() + " (the summary counts further skipped rows)")
	})
	r.skipped.add(r.stage, row.Table, rows)
	return nil
}
