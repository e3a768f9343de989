package format

import (
	"slices"

	"nexus/table"
)

// spelled is the text of each value of a column. Encoders spell a batch a column at a time, and then join each row's pieces.
type spelled struct {
	// Value i is data[offsets[i]:offsets[i+1]]. data is the vector's own if its strings need no change, and else memory.
	data, memory []byte
	offsets      []int
	present      []int32
}

// keep takes strings as they are.
func (s *spelled) keep(v *table.Vector) {
	data, offsets := v.Strings()
	s.data, s.offsets = data, slices.Grow(s.offsets[:0], len(offsets))[:len(offsets)]
	for i, offset := range offsets {
		s.offsets[i] = int(offset)
	}
}

func (s *spelled) at(row int) []byte { return s.data[s.offsets[row]:s.offsets[row+1]] }

// spell calls printValue for the values that are not NULL.
func (s *spelled) spell(v *table.Vector, null []byte, printValue func(dst []byte, v *table.Vector, row int) []byte) {
	data, offsets, row := s.memory[:0], slices.Grow(s.offsets[:0], v.Len()+1)[:v.Len()+1], 0
	s.present = append(v.AppendPresent(s.present[:0]), int32(v.Len()))
	for _, next := range s.present {
		for ; row < int(next); row++ {
			offsets[row] = len(data)
			if len(null) > 0 {
				data = table.AppendValue(data, null)
			}
		}
		if offsets[row] = len(data); row < v.Len() {
			data = printValue(data, v, row)
		}
		row++
	}
	s.memory = slices.Grow(data, table.ShortValue)
	s.data, s.offsets = s.memory, offsets
}

// padded returns text with the spare capacity that table.AppendValue needs.
func padded(text string) []byte { return append(make([]byte, 0, len(text)+table.ShortValue), text...) }
