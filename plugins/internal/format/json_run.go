package format

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"nexus/plugins/internal/scalar"
	"nexus/table"
)

// runField is a column of a run of records. Those with a quick parser are first found, and parsed afterwards.
type runField struct {
	*objectField
	builder *table.Builder
	quick   scalar.QuickParser
	spans   []scalar.Span
	// head is the start of the prefix, and mask has its bytes.
	head, mask [2]uint64
}

func newRunField(f *objectField, b *table.Builder, style scalar.Style) runField {
	var head, mask [16]byte
	copy(mask[:], slices.Repeat([]byte{0xFF}, copy(head[:], f.prefix)))
	words := func(of []byte) [2]uint64 {
		return [2]uint64{binary.LittleEndian.Uint64(of), binary.LittleEndian.Uint64(of[8:])}
	}
	return runField{objectField: f, builder: b, quick: scalar.NewQuickParser(b.Type, style), head: words(head[:]), mask: words(mask[:])}
}

// ConsumeRun implements RunConsumer, for objects on lines of their own whose keys are columns, in their order.
func (d *JSONDecoder) ConsumeRun(data []byte, mostRows int, _ []byte, ends []int32) []int32 {
	before, first := d.rows.Len(), len(ends)
	for i := range d.run {
		d.run[i].spans = d.run[i].spans[:0]
	}
	d.data, d.at = data, 0
	for len(ends)-first < mostRows && d.peek() == '{' && d.findValues() {
		ends = append(ends, int32(d.at))
	}
	count := len(ends) - first
	if count > 0 && !scalar.ValidUTF8(data[:ends[len(ends)-1]]) {
		count = 0
	}
	for i := range d.run {
		if f := &d.run[i]; f.quick != nil {
			count = d.parseValues(f, f.spans[:count], before)
		}
	}
	d.rows.EndInserts(count)
	if d.rows.Truncate(before + count); count > 0 {
		d.listClosed = false
	}
	return ends[:first+count]
}

// findValues passes over an object and its line end, and reports whether they are as usual.
func (d *JSONDecoder) findValues() bool {
	data, at, more := d.data, d.at+1, true
	for i := range d.run {
		f := &d.run[i]
		if len(data)-at < len(f.prefix)+2*len(f.head)*8 { // it leaves the last of data to Consume, and needs no other checks
			return false
		}
		differs := (binary.LittleEndian.Uint64(data[at:])^f.head[0])&f.mask[0] | (binary.LittleEndian.Uint64(data[at+8:])^f.head[1])&f.mask[1]
		if !more || differs != 0 || len(f.prefix) > 16 && string(data[at:at+len(f.prefix)]) != string(f.prefix) {
			if !f.null() {
				return false
			}
			continue
		}
		if at += len(f.prefix); data[at] == ' ' {
			at++
		}
		if at = d.findValue(f, at); at < 0 || at+2 >= len(data) {
			return false
		}
		if more = data[at] == ','; more {
			if at++; data[at] == ' ' {
				at++
			}
		}
	}
	if more || data[at] != '}' {
		return false
	}
	if at++; data[at] == '\r' {
		at++
	}
	d.at = at + 1
	return data[at] == '\n'
}

func (f *runField) null() bool {
	if f.quick != nil {
		f.spans = append(f.spans, scalar.Span{})
	} else {
		f.builder.Null()
	}
	return !f.notNull
}

// findValue returns the place after a value, or -1.
func (d *JSONDecoder) findValue(f *runField, at int) int {
	rest := d.data[at:]
	switch {
	case rest[0] == 'n':
		if string(rest[:4]) != "null" || !f.null() {
			return -1
		}
		return at + len("null")
	case rest[0] == '"':
		n := indexSpecial(rest[1:])
		if plain := n+1 < len(rest) && rest[n+1] == '"'; plain && f.quick != nil {
			f.spans = append(f.spans, scalar.Span{From: int32(at + 1), To: int32(at + 1 + n)})
			return at + n + 2
		} else if plain && f.builder.Type.ID == table.String {
			f.builder.Bytes(rest[1 : n+1])
			return at + n + 2
		}
	case f.quick != nil:
		n := indexEnd(rest)
		// The quick parser refuses what is no number. JSON is stricter about the start of one.
		digits := rest[:n]
		if n > 1 && rest[0] == '-' {
			digits = digits[1:]
		}
		if len(digits) == 0 || digits[0] == '.' || digits[0] == '0' && len(digits) > 1 && digits[1] != '.' || f.builder.Type.ID >= table.Date {
			return -1
		}
		f.spans = append(f.spans, scalar.Span{From: int32(at), To: int32(at + n)})
		return at + n
	}
	if d.at = at; f.quick != nil || isSpace[rest[0]] || f.read(f.builder) != nil {
		return -1
	}
	return d.at
}

// indexEnd returns the place of the first comma or closing brace, or 0 if there is none but near the end.
func indexEnd(text []byte) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for i := 0; i+8 <= len(text); i += 8 {
		word := binary.LittleEndian.Uint64(text[i:])
		if found := ((word ^ ones*',' - ones) | (word ^ ones*'}' - ones)) &^ word & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	return 0
}

// parseValues returns how many values it could append. first is the builder's length.
func (d *JSONDecoder) parseValues(f *runField, spans []scalar.Span, first int) (done int) {
	d.values = slices.Grow(d.values[:0], len(spans))[:len(spans)]
	for done < len(spans) {
		count := f.quick(d.data, spans[done:], d.values)
		for row, s := range spans[done : done+count] {
			if s.From == s.To {
				f.builder.MarkNull(first + done + row)
			}
		}
		f.builder.Ints(d.values[:count])
		if done += count; done == len(spans) {
			break
		}
		d.at = int(spans[done].From)
		end := int(spans[done].To)
		if d.data[d.at-1] == '"' {
			d.at, end = d.at-1, end+1
		} else if isSpace[d.data[d.at]] {
			break
		}
		if f.read(f.builder) != nil || d.at != end {
			break
		}
		done++
	}
	return done
}
