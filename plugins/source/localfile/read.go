package localfile

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"nexus/plugins/internal/format"
	"nexus/sdk"
	"nexus/table"
)

// lines is the Meta of a batch from a text file.
type lines struct {
	place *place
	rows  []int32
}

func (l lines) Origin(row int) string { return l.place.at(int(l.rows[row])) }

func (t *fileTable) newDecoder(r *records, rows *table.Rows) (format.Consumer, error) {
	if t.Format == jsonFormat {
		return format.NewJSONDecoder(t.Style(false), t.Schema.HasColumns(), rows), nil
	}
	shape := format.Shape{SkipEmptyRows: r.header != nil && !t.KeepEmptyRows}
	if r.header == nil {
		for _, c := range t.stored {
			shape.Columns = append(shape.Columns, t.table.Index(c.Name))
		}
		return format.NewDelimitedDecoder(r.dialect, shape, rows)
	}
	places, err := match(t.stored, r.header)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.place.name, err)
	}
	shape.Columns = slices.Repeat([]int{-1}, len(r.header))
	for i, place := range places {
		if place >= 0 {
			shape.Columns[place] = t.table.Index(t.stored[i].Name)
		}
	}
	for i, name := range r.header {
		if !slices.Contains(places, i) {
			t.note("unread "+name, fmt.Sprintf("%s has a column %q that is not in the schema, and is not read", r.place.name, name))
		}
	}
	return format.NewDelimitedDecoder(r.dialect, shape, rows)
}

func (t *fileTable) readRecords(r *records, out sdk.Emitter[work]) error {
	rows := table.NewRows(t.table)
	decoder, err := t.newDecoder(r, rows)
	if err != nil {
		return err
	}
	meta, batchStart, batchBytes := lines{place: r.place}, r.offset, int64(t.env.BytesPerBatch(t.table))
	emit := func() (table.Batch, error) {
		b := rows.Batch()
		b.Meta, meta.rows, batchStart = meta, make([]int32, 0, len(meta.rows)+len(meta.rows)/8), r.offset
		b, err := t.withPartition(b, r.file)
		if err != nil {
			return b, err
		}
		return b, out.Emit(b)
	}
	// A decoder writes U+FFFD for bytes that its character set does not have. Unicode sets can hold a real one.
	lossy := t.Charset.Encoding != nil && !strings.HasPrefix(sdk.Fold(t.Charset.Name), "utf")
	runs := runReader{records: r, lossy: lossy}
	if runs.from, _ = decoder.(format.RunConsumer); r.lineEnd[0] != '\n' || len(r.lineEnd) > 1 {
		runs.from = nil
	}
	// A run stops short of a batch's end, so that the record after it completes the batch.
	r.ahead = func() { meta.rows = runs.read(meta.rows, t.env.BatchRows-1, batchStart+batchBytes-1) }
	err = r.consume(decoder, func(n int, fault error) error {
		if fault == nil && lossy && bytes.Contains(r.data[:n], []byte("\uFFFD")) {
			rows.Truncate(len(meta.rows))
			fault = fmt.Errorf("the row has bytes that are not %s text; check encoding", t.Charset.Name)
		}
		if fault != nil {
			bad := &sdk.BadRow{Table: t.table.Name, Origin: r.origin(fault), Cause: fault, Raw: bytes.Clone(r.data[:n])}
			bad.Skip, bad.Empty = holdsNoData(fault), holdsNoData(fault)
			if err := out.Reject(bad); err != nil {
				return err
			}
		}
		last := r.data[n-1]
		if r.pass(n); rows.Len() == len(meta.rows) {
			return nil
		}
		if last == r.lineEnd[0] {
			meta.rows = append(meta.rows, int32(r.line-1))
		} else {
			meta.rows = append(meta.rows, int32(r.line))
		}
		if rows.Len() < t.env.BatchRows && r.offset-batchStart < batchBytes {
			return nil
		}
		t.estimated.Do(func() {
			if t.seekable(r.file) {
				t.env.Meters.Estimate(t.table.Name, int64(float64(t.size)/float64(r.offset-batchStart)*float64(rows.Len())))
			}
		})
		b, err := emit()
		if err != nil {
			return err
		}
		const headroom = 1.06
		rows.ReserveLike(b, headroom)
		r.rest.From, r.rest.Exact = r.offset, true
		return out.Mark(r.rest)
	})
	if err != nil {
		return err
	}
	_, err = emit()
	return err
}
