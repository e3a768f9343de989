package format

import (
	"slices"

	"nexus/table"
)

// spelled is the text of each value of a column. Encoders spell a batch a column at a time, and then join each row's pieces.
type spelled struct {
	// Value i is data[offsets[i]:offsets[i+1]]. These are the vector's own memory if its strings need no change.
	data    []byte
	offsets []int32

	memory       []byte
	offsetMemory []int32
	present      []int32
}

func (s *spelled) at(row int) []byte { return s.data[s.offsets[row]:s.offsets[row+1]] }

// spell calls print for the values that are not NULL.
func (s *spelled) spell(v *table.Vector, null []byte, print func(dst []byte, v *table.Vector, row int) []byte) {
	data, offsets, row := s.memory[:0], slices.Grow(s.offsetMemory[:0], v.Len()+1)[:v.Len()+1], 0
	s.present = append(v.AppendPresent(s.present[:0]), int32(v.Len()))
	for _, next := range s.present {
		for ; row < int(next); row++ {
			offsets[row] = int32(len(data))
			if len(null) > 0 {
				data = table.AppendValue(data, null)
			}
		}
		if offsets[row] = int32(len(data)); row < v.Len() {
			data = print(data, v, row)
		}
		row++
	}
	s.memory, s.offsetMemory = slices.Grow(data, table.ShortValue), offsets
	s.data, s.offsets = s.memory, offsets
}

// padded returns text with the spare capacity that table.AppendValue needs.
func padded(text string) []byte { return append(make([]byte, 0, len(text)+table.ShortValue), text...) }
