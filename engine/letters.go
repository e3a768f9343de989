package engine

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"nexus/sdk"
	"nexus/table"
)

// letterKey names the dead letters in saved state.
const letterKey = "dead letters"

// bindLetters binds each sink of dead letters to their table, once.
func (p *pipeline) bindLetters(ctx context.Context) error {
	var errs []error
	for _, sink := range p.sinks {
		if !sink.letters || sink.letterRoute != nil {
			continue
		}
		t := sdk.DeadLetterTable(sink.letterTable)
		route, err := sink.Sink.Bind(ctx, t)
		sink.letterRoute, errs = &delivery{sink: sink, table: t, route: route}, append(errs, sink.fail(err))
		for _, s := range p.stages {
			if slices.Contains(sink.rejecters, s.node) {
				s.letterRoute = sink.letterRoute
			}
		}
	}
	return errors.Join(errs...)
}

func (p *pipeline) letterInputs() (inputs []input) {
	for _, sink := range p.sinks {
		if sink.letters {
			inputs = append(inputs, input{delivery: sink.letterRoute, key: letterKey})
		}
	}
	return inputs
}

// letterBox gathers dead letters into batches. It is for one goroutine.
type letterBox struct {
	waiting map[*delivery]*table.Rows
	bytes   int
	// send takes the batches. While it is nil, they wait.
	send func(*delivery, table.Batch) error
}

func (b *letterBox) post(from *stage, row *sdk.BadRow) error {
	to := from.letterRoute
	if b.waiting[to] == nil {
		if b.waiting == nil {
			b.waiting = map[*delivery]*table.Rows{}
		}
		b.waiting[to] = table.NewRows(to.table)
	}
	clean := from.job.secrets.replacer.Replace
	letter := sdk.DeadLetter{
		Stage: strings.ToUpper(string(from.role)), Plugin: from.plugin, Job: from.job.ID, Table: row.Table.String(),
		Origin: clean(row.Origin), Message: clean(row.Cause.Error()), Time: time.Now(),
	}
	if row.Batch.Len() > 0 {
		letter.Kind = row.Batch.Kind(row.Row).String()
	}
	if from.handler.withData {
		letter.Data, letter.Truncated = from.originalData(row)
	}
	letter.AppendTo(b.waiting[to])
	from.job.watch.handed(from.node, to.sink.node, 1)
	const letterOverhead = 100
	if b.bytes += letterOverhead + len(letter.Data) + len(letter.Message); b.bytes < defaultBatchBytes || b.send == nil {
		return nil
	}
	return b.flush()
}

func (b *letterBox) flush() error {
	waiting := b.waiting
	b.waiting, b.bytes = nil, 0
	for to, rows := range waiting {
		if err := b.send(to, rows.Batch()); err != nil {
			return err
		}
	}
	return nil
}

// originalData returns a row as it came to the stage that rejects it, or nil if the plugin did not say.
func (s *stage) originalData(row *sdk.BadRow) (data []byte, truncated bool) {
	if data = row.Raw; data == nil && row.Batch.Len() > 0 {
		if s.role != sdk.SourceRole {
			data = enteredAs(row.Batch, row.Row)
		}
		if data == nil {
			data = s.job.spell(row.Batch, row.Row)
		}
	}
	most := s.handler.dataLength
	if most == 0 || len(data) <= most {
		return data, false
	}
	for most > 0 && !utf8.RuneStart(data[most]) {
		most--
	}
	return data[:most], true
}

// traced returns a batch to hand to the stage, which may reject a row from a narrower or a shorter one.
func (s *stage) traced(b table.Batch) table.Batch {
	if s.handler != nil && s.handler.withData {
		b.Meta = entering{b, s.job.spell}
	}
	return b
}

// entering is the Meta of such a batch. As Meta follows rows, it leads back to the whole one.
type entering struct {
	batch table.Batch
	spell func(table.Batch, int) []byte
}

const enteredKey = "\x00row"

func (e entering) Origin(row int) string { return e.batch.Origin(row) }

func (e entering) AppendMetadata(to *table.Builder, key string, row int) {
	if key == enteredKey {
		to.Bytes(e.spell(e.batch, row))
	} else {
		e.batch.AppendMetadata(to, key, row)
	}
}

func enteredAs(b table.Batch, row int) []byte {
	bytes := table.Of(table.Bytes)
	found := table.NewBuilder(bytes)
	b.AppendMetadata(found, enteredKey, row)
	if v := table.View(bytes, found.Finish()); !v.IsNull(0) {
		return v.Bytes(0)
	}
	return nil
}

// noteLetter shows dead letters among the warnings, at most one a second so that others stay.
func (w *watch) noteLetter(s *stage, row *sdk.BadRow) {
	if now := time.Now(); len(w.warnings) == 0 || now.Sub(w.warnings[len(w.warnings)-1].Time) >= time.Second {
		w.warnings = keepLast(w.warnings, Warning{now, s.plugin, s.job.secrets.replacer.Replace("a dead letter: " + row.Error())})
	}
}
