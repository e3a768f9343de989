package engine

import (
	"fmt"

	"nexus/engine/checkpoint"
	"nexus/sdk"
)

// rejecter is the one place that decides what follows a bad row. What it counts and posts goes with
// the rows around it, so that a checkpoint has all of them or none.
type rejecter struct {
	stage *stage
	// counted is the stage under which the summary lists the row: for a transform, its source.
	counted *stage
	counts  *tally
	box     *letterBox
}

func (r rejecter) Reject(row *sdk.BadRow) error {
	s, h, rows := r.stage, r.stage.handler, checkpoint.Rows{Skipped: 1}
	switch {
	case row.Skip:
	case h == nil:
		return row
	case h.taken.Add(1) > h.mostRows && h.mostRows > 0:
		return fmt.Errorf("%w. The last is %w", h.tooMany(), row)
	case s.role == sdk.TransformRole:
		rows.BadInTransform = 1
	default:
		rows.Bad = 1
	}
	if s.role == sdk.SinkRole {
		rows.Moved = -1 // it was counted as written when it was handed over
	}
	r.counts.add(r.counted, row.Table, rows)
	s.job.watch.update(func() { s.load.table(row.Table.String()).rejected++ })
	switch {
	case h == nil || row.Empty:
		s.firstSkip.Do(func() { s.log.Warn("skipped " + row.Error() + " (the summary counts further skipped rows)") })
	case h.letters == nil && h.withData:
		data, _ := s.originalData(row)
		s.log.Warn("skipped "+row.Error(), "row", string(data))
	case h.letters == nil:
		s.log.Warn("skipped " + row.Error())
	default:
		s.firstLetter.Do(func() { s.log.Warn("a dead letter: " + row.Error() + " (the summary counts further ones)") })
		s.job.watch.update(func() { s.job.watch.noteLetter(s, row) })
		r.counts.add(s.letterRoute.sink, s.letterRoute.table.Name, checkpoint.Rows{Moved: 1})
		return r.box.post(s, row)
	}
	return nil
}

func (h *handler) tooMany() error {
	return fmt.Errorf("more rows are bad than max_error_records = %d in %s allows; raise it, or correct them", h.mostRows, h.option)
}

// countBadRows holds the workers of a pool together to the limits that each keeps by itself.
func (j *Job) countBadRows(counts []Count) error {
	for _, count := range counts {
		bad := map[sdk.Role]int64{sdk.SourceRole: count.Rows.Bad, sdk.TransformRole: count.Rows.BadInTransform}
		if count.Sink {
			bad = map[sdk.Role]int64{sdk.SinkRole: count.Rows.Bad}
		}
		for role, rows := range bad {
			if h := j.handlers[role]; rows > 0 && h.taken.Add(rows) > h.mostRows && h.mostRows > 0 {
				return sdk.Permanent(h.tooMany())
			}
		}
	}
	return nil
}

// badRows adds up, for each role, the rows that a handler has taken in a run. read is all that the sources have met.
func badRows(record *checkpoint.Record) (bad map[sdk.Role]int64, read int64) {
	bad = map[sdk.Role]int64{}
	for _, source := range record.Sources {
		for _, rows := range source.Rows {
			bad[sdk.SourceRole] += rows.Bad
			bad[sdk.TransformRole] += rows.BadInTransform
			read += rows.Moved + rows.Bad
		}
	}
	for _, sink := range record.Sinks {
		for _, rows := range sink.Rows {
			bad[sdk.SinkRole] += rows.Bad
		}
	}
	return bad, read
}

// checkRatios refuses to save a record with too many bad rows. Only there do the counts fit each other.
func (j *Job) checkRatios(record *checkpoint.Record) error {
	if len(j.handlers) == 0 {
		return nil
	}
	bad, read := badRows(record)
	for role, h := range j.handlers {
		if h.mostRatio > 0 && read >= h.ratioAfter && float64(bad[role]) > h.mostRatio*float64(read) {
			return sdk.Permanent(fmt.Errorf("the %ss have rejected %d of %d rows, which is more than max_error_ratio = %g in %s allows; raise it, or correct them",
				role, bad[role], read, h.mostRatio, h.option))
		}
	}
	return nil
}
