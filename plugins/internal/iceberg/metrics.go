package iceberg

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	ice "github.com/apache/iceberg-go"

	"nexus/plugins/internal/parquetfile"
)

// addMetrics describes the columns that are not nested, so that readers can skip the file.
func (l *Layout) addMetrics(file *ice.DataFileBuilder, groups []parquetfile.WrittenGroup) {
	sizes, counts, nulls, nans := map[int]int64{}, map[int]int64{}, map[int]int64{}, map[int]int64{}
	lower, upper := map[int][]byte{}, map[int][]byte{}
	var offsets []int64
	for _, group := range groups {
		offsets = append(offsets, group.Offset)
	}
	for leaf, chunk := range groups[0].Chunks {
		field := l.fields[chunk.Column]
		id, length := field.ID, l.boundLength(field.Name)
		if l.content == ice.EntryContentPosDeletes {
			length = fullBounds
		}
		if length == noMetrics || partsOf(field.Type) != nil {
			continue
		}
		for _, group := range groups {
			sizes[id], counts[id], nulls[id] = sizes[id]+group.Chunks[leaf].Bytes, counts[id]+group.Rows, nulls[id]+group.Chunks[leaf].NullCount
		}
		least, most := bounds(field.Type, groups, leaf)
		if least == nil || length == onlyCounts {
			continue
		}
		switch field.Type.(type) {
		case ice.Float32Type, ice.Float64Type:
			nans[id] = 0 // a chunk with a NaN has no bounds
		case ice.StringType:
			least, most = shortenText(least, most, length)
		case ice.BinaryType:
			least, most = shortenBytes(least, most, length)
		}
		if lower[id] = least; most != nil {
			upper[id] = most
		}
	}
	file.ColumnSizes(sizes).ValueCounts(counts).NullValueCounts(nulls).NaNValueCounts(nans).LowerBoundValues(lower).UpperBoundValues(upper).SplitOffsets(offsets)
}

func floatOf(value []byte) float64 {
	if len(value) == 4 {
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(value)))
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(value))
}

// bounds joins those of a leaf's chunks. They are nil if any chunk with values has none.
func bounds(t ice.Type, groups []parquetfile.WrittenGroup, leaf int) (least, most []byte) {
	var all [][]byte
	for _, group := range groups {
		if chunk := group.Chunks[leaf]; chunk.HasMin && chunk.HasMax {
			all = append(all, chunk.Min, chunk.Max)
		} else if chunk.NullCount < group.Rows {
			return nil, nil
		}
	}
	if all == nil {
		return nil, nil
	}
	order := orderOf(t)
	switch t := t.(type) {
	case ice.Float32Type, ice.Float64Type:
		order = func(a, b []byte) int { // by the sign bit, -0 comes before +0
			return cmp.Or(cmp.Compare(floatOf(a), floatOf(b)), cmp.Compare(b[len(b)-1], a[len(a)-1]))
		}
	case ice.DecimalType:
		for i, value := range all {
			if t.Precision() <= wideDigits {
				all[i] = binaryOfDigits(decimal128.FromI64(integerOf(value)))
			} else {
				all[i] = binaryOfDigits(decimal128.FromBigInt(digitsOf(value)))
			}
		}
	}
	return slices.MinFunc(all, order), slices.MaxFunc(all, order)
}

// shortenText cuts bounds to some characters. The upper one is raised, or nil if it cannot be.
func shortenText(least, most []byte, length int) (_, _ []byte) {
	if runes := []rune(string(least)); len(runes) > length {
		least = []byte(string(runes[:length]))
	}
	runes := []rune(string(most))
	if len(runes) <= length {
		return least, most
	}
	for end := length - 1; end >= 0; end-- {
		if runes[end]++; utf8.ValidRune(runes[end]) {
			return least, []byte(string(runes[:end+1]))
		}
	}
	return least, nil
}

func shortenBytes(least, most []byte, length int) (_, _ []byte) {
	if least = least[:min(len(least), length)]; len(most) <= length {
		return least, most
	}
	for end := length - 1; end >= 0; end-- {
		if most[end] < math.MaxUint8 {
			return least, append(slices.Clone(most[:end]), most[end]+1)
		}
	}
	return least, nil
}
