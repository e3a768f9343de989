package parquetfile

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/memory"

	"nexus/table"
)

// shred appends the levels of a column's rows, as in the Dremel paper. It returns the leaf's vector,
// and the places in it of the values that are not NULL.
func (c *chunk) shred(column *table.Vector) (values *table.Vector, present []int32) {
	s, rows := c.file.scratch, column.Len()
	if len(c.path) == 1 && !column.HasNulls() {
		start := len(c.definitions)
		c.definitions = slices.Grow(c.definitions, rows)[:start+rows]
		memory.Set(c.definitions[start:], 1)
		for len(s.everyRow) < rows {
			s.everyRow = append(s.everyRow, int32(len(s.everyRow)))
		}
		return column, s.everyRow[:rows]
	}
	if len(c.path) == 1 {
		start := len(c.definitions)
		c.definitions = append(c.definitions, make([]uint8, rows)...)
		s.present = column.AppendPresent(s.present[:0])
		for _, row := range s.present {
			c.definitions[start+int(row)] = 1
		}
		return column, s.present
	}
	s.present = s.present[:0]
	for row := range rows {
		c.walk(column, row, c.path[1:], levels{}, true)
	}
	for _, child := range c.path[1:] {
		column = &column.Children[child]
	}
	return column, s.present
}

// levels says how much of a path exists, at which list it repeats, and how many lists it is inside.
type levels struct{ definition, repetition, lists uint8 }

func (c *chunk) walk(v *table.Vector, i int, path []int, at levels, optional bool) {
	null := v.IsNull(i)
	if optional && !null {
		at.definition++
	}
	switch {
	case null:
	case len(path) == 0:
		c.file.scratch.present = append(c.file.scratch.present, int32(i))
	case v.Type.ID == table.Row:
		c.walk(&v.Children[path[0]], i, path[1:], at, true)
		return
	default:
		from, to := v.Range(i)
		inner := levels{at.definition + 1, at.repetition, at.lists + 1}
		for j := from; j < to; j++ {
			c.walk(&v.Children[path[0]], j, path[1:], inner, v.Type.ID == table.Array || path[0] == 1) // a map's key is required
			inner.repetition = inner.lists
		}
		if from < to {
			return
		}
	}
	if c.definitions = append(c.definitions, at.definition); c.MaxRepetitionLevel() > 0 {
		c.repetitions = append(c.repetitions, at.repetition)
	}
}

// appendLevels appends levels with their length before them, or nothing if the leaf has none of the kind.
func appendLevels(dst []byte, levels []uint8, highest int16) []byte {
	if highest == 0 {
		return dst
	}
	start := len(dst)
	if dst = append(dst, 0, 0, 0, 0); bytes.Count(levels, levels[:1]) == len(levels) {
		dst = append(binary.AppendUvarint(dst, uint64(len(levels)<<1)), levels[0])
	} else if highest == 1 { // runs would save little of a bit each, and compression finds them
		dst = append(binary.AppendUvarint(dst, uint64((len(levels)+7)/8<<1|1)), table.PackBits(levels)...)
	} else {
		dst = appendRuns(dst, levels, bits.Len(uint(highest)))
	}
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}

// appendRuns appends Parquet's hybrid of run lengths and bit-packed groups of eight.
func appendRuns[T uint8 | uint16](dst []byte, values []T, width int) []byte {
	const group, shortestRun = 8, 32
	packed := 0 // values from here on wait to be packed
	flush := func(end int) {
		if end > packed {
			groups := (end - packed + group - 1) / group
			dst = binary.AppendUvarint(dst, uint64(groups<<1|1))
			size := len(dst) + groups*width
			dst = appendPacked(dst, values[packed:end], width)
			dst = append(dst, make([]byte, size-len(dst))...)
		}
	}
	for at := 0; at < len(values); {
		if at+shortestRun > len(values) {
			break
		}
		if first := values[at]; (first^values[at+1])|(first^values[at+group])|(first^values[at+2*group])|(first^values[at+shortestRun-1]) != 0 {
			at += group
			continue
		}
		run := 1
		for at+run < len(values) && values[at+run] == values[at] {
			run++
		}
		if run < shortestRun {
			at += group
			continue
		}
		flush(at)
		dst = append(binary.AppendUvarint(dst, uint64(run<<1)), byte(values[at]))
		if width > 8 {
			dst = append(dst, byte(uint16(values[at])>>8))
		}
		at += run
		packed = at
	}
	flush(len(values))
	return dst
}

// appendPacked appends values of width bits each, lowest bit first.
func appendPacked[T uint8 | uint16](dst []byte, values []T, width int) []byte {
	start, four := len(dst), uint(4*width)
	dst = slices.Grow(dst, len(values)/8*width+16)
	for ; len(values) >= 8; values, start = values[8:], start+width { // eight values fill width bytes
		join := func(v []T) uint64 {
			return uint64(v[0]) | uint64(v[1])<<(width&63) | uint64(v[2])<<(2*width&63) | uint64(v[3])<<(3*width&63)
		}
		high, out := join(values[4:8]), dst[start:start+16]
		binary.LittleEndian.PutUint64(out, join(values[:4])|high<<four)
		binary.LittleEndian.PutUint64(out[8:], high>>(64-four))
	}
	dst = dst[:start]
	var word uint64
	filled := 0
	for _, v := range values {
		word |= uint64(v) << (filled & 63)
		if filled += width; filled >= 32 {
			dst, word, filled = binary.LittleEndian.AppendUint32(dst, uint32(word)), word>>32, filled-32
		}
	}
	for ; filled > 0; filled -= 8 {
		dst, word = append(dst, byte(word)), word>>8
	}
	return dst
}
