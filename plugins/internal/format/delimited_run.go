package format

import (
	"bytes"
	"slices"

	"nexus/plugins/internal/scalar"
	"nexus/table"
)

// delimitedRun is the memory in which many records are decoded at once, a column at a time.
type delimitedRun struct {
	separators
	// places has that of the separator before each field, and then that of the last line end.
	places []int32
	spans  []scalar.Span
	values []int64
}

// ConsumeRun implements RunConsumer.
func (d *DelimitedDecoder) ConsumeRun(data []byte, mostRows int, barred []byte, ends []int32) []int32 {
	if !d.usual() || d.width == 0 {
		return ends
	}
	run, before := &d.run, d.rows.Len()
	run.find(data, d.field[0], d.Quote)
	run.places = run.appendPlaces(append(run.places[:0], -1), d.width)
	count := d.plainRecords(data, min(mostRows, (len(run.places)-1)/d.width), barred)
	if count == 0 || !scalar.ValidUTF8(data[:run.places[count*d.width]+1]) {
		return ends
	}
	for i := range d.fields {
		count = d.decodeColumn(&d.fields[i], data, count, before)
	}
	for _, b := range d.missing {
		for range count {
			b.Null()
		}
	}
	d.rows.EndInserts(count)
	d.rows.Truncate(before + count) // the columns before one that stopped early
	for row := range count {
		ends = append(ends, run.places[(row+1)*d.width]+1)
	}
	return ends
}

// plainRecords counts those before the first that is blank or barred.
func (d *DelimitedDecoder) plainRecords(data []byte, count int, barred []byte) int {
	for row := range count {
		line := data[d.run.places[row*d.width]+1 : d.run.places[(row+1)*d.width]+1]
		if len(barred) > 0 && line[0] == barred[0] && bytes.HasPrefix(line, barred) {
			return row
		}
		for len(line) > 0 && (line[0] <= ' ' || line[0] == d.field[0]) {
			line = line[1:]
		}
		if len(line) == 0 {
			return row
		}
	}
	return count
}

// cellAt returns a field of the run.
func (d *DelimitedDecoder) cellAt(data []byte, row, field int) cell {
	at := row*d.width + field
	c := cell{from: d.run.places[at] + 1, to: d.run.places[at+1]}
	if field == d.width-1 && c.to > c.from && data[c.to-1] == '\r' {
		c.to--
	}
	if d.run.quoted && data[c.from] == d.Quote {
		c.from, c.to, c.quoted = c.from+1, c.to-1, true
		c.escaped = bytes.IndexByte(data[c.from:c.to], d.Quote) >= 0
	}
	return c
}

// spansOf returns the text of one field of each record, with its quotes.
func (d *DelimitedDecoder) spansOf(data []byte, field, count int) []scalar.Span {
	spans, places, width := slices.Grow(d.run.spans[:0], count)[:count], d.run.places[field:], d.width
	for row := range spans {
		spans[row] = scalar.Span{From: places[row*width] + 1, To: places[row*width+1]}
	}
	for row := 0; field == width-1 && row < count; row++ {
		if s := &spans[row]; data[s.To-1] == '\r' { // the line is not blank, so there is such a byte
			s.To--
		}
	}
	d.run.spans = spans
	return spans
}

// decodeColumn returns how many of count values it could append.
func (d *DelimitedDecoder) decodeColumn(f *delimitedField, data []byte, count, before int) int {
	const pause = 16 // values that are left to the general way, after one that is unusual
	d.data = data
	spans := d.spansOf(data, f.at, count)
	for row := 0; row < count; {
		if f.verbatim {
			row += d.appendTexts(f, data, spans[row:], before+row)
		} else if f.quick != nil {
			row += d.appendNumbers(f, data, spans[row:], before+row)
		}
		for end := min(row+pause, count); row < end; row++ {
			c := d.cellAt(data, row, f.at)
			if d.decodeField(f, &c, true) != nil {
				return row
			}
		}
	}
	return count
}

// appendTexts stops at a NULL where there may be none. first is the builder's length.
func (d *DelimitedDecoder) appendTexts(f *delimitedField, data []byte, spans []scalar.Span, first int) (count int) {
	var null string
	if d.Null != nil {
		null = *d.Null
	}
	quote, quoted, count := d.Quote, d.run.quoted, len(spans)
	if first == 0 { // a small file has no earlier batch to go by
		size := 0
		for _, s := range spans {
			size += int(s.To - s.From)
		}
		f.builder.Reserve(0, size+table.ShortValue)
	}
	f.builder.FillStrings(len(spans), func(out []byte, ends []int32) []byte {
		for row, s := range spans {
			switch text := data[s.From:s.To]; {
			case quoted && data[s.From] == quote:
				out = appendUndoubled(out, text[1:len(text)-1], quote)
			case len(text) != len(null) || len(text) > 0 && string(text) != null:
				out = table.AppendValue(out, text)
			case f.column.NotNull:
				count = min(count, row)
			default:
				f.builder.MarkNull(first + row)
			}
			ends[row] = int32(len(out))
		}
		return out
	})
	f.builder.Truncate(first + count)
	return count
}

// appendUndoubled takes text whose quotes come in pairs.
func appendUndoubled(dst, text []byte, quote byte) []byte {
	const short = 64
	for len(text) > short {
		i := bytes.IndexByte(text, quote)
		if i < 0 {
			return append(dst, text...)
		}
		dst, text = append(dst, text[:i+1]...), text[i+2:]
	}
	start, n := len(dst), 0
	dst = slices.Grow(dst, len(text))
	out := dst[start : start+len(text)]
	for i := 0; i < len(text); i, n = i+1, n+1 {
		if out[n] = text[i]; text[i] == quote {
			i++
		}
	}
	return dst[:start+n]
}

// appendNumbers stops at a value that is not spelled in the usual way. first is the builder's length.
func (d *DelimitedDecoder) appendNumbers(f *delimitedField, data []byte, spans []scalar.Span, first int) int {
	const most = 512 // so that a stop wastes little
	done := 0
	for part := range slices.Chunk(spans, most) {
		d.run.values = slices.Grow(d.run.values[:0], len(part))[:len(part)]
		if d.run.quoted || d.Null != nil {
			d.unwrap(data, part)
		}
		count := f.quick(data, part, d.run.values)
		for row, s := range part[:count] {
			if s.From != s.To {
				continue
			}
			if f.column.NotNull {
				count = row
				break
			}
			f.builder.MarkNull(first + done + row)
		}
		f.builder.Ints(d.run.values[:count])
		if done += count; count < len(part) {
			break
		}
	}
	return done
}

// unwrap takes the quotes off, and empties what stands for NULL. It may meet a span again.
func (d *DelimitedDecoder) unwrap(data []byte, spans []scalar.Span) {
	for row := range spans {
		switch s := &spans[row]; {
		case d.run.quoted && s.From > 0 && data[s.From-1] == d.Quote:
		case d.run.quoted && data[s.From] == d.Quote:
			s.From, s.To = s.From+1, s.To-1
		case d.Null != nil && string(data[s.From:s.To]) == *d.Null:
			s.To = s.From
		}
	}
}
