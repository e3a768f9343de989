package lookup

import (
	"github.com/apache/arrow-go/v18/arrow"

	"nexus/table"
)

// packed is a copy of an answer's short strings in records of one size, so that a row's values take one
// miss of the processor's cache, and not two for each column. A value is its length and its bytes.
type packed struct {
	records []byte
	width   int
	// fields has a zero width for a column that is left out.
	fields []field
}

type field struct{ at, width int }

func longest(v *table.Vector) (size int) {
	_, offsets := v.Strings()
	for row := range v.Len() {
		size = max(size, int(offsets[row+1]-offsets[row]))
	}
	return size
}

// pack takes the string columns from the first on, while they fit.
func pack(a *answer, first int) *packed {
	p := &packed{fields: make([]field, len(a.columns))}
	for i := first; i < len(a.columns); i++ {
		if v := &a.columns[i]; v.Type.ID == table.String && !v.HasNulls() {
			if width := 1 + longest(v); p.width+width <= table.ShortValue {
				p.fields[i], p.width = field{p.width, width}, p.width+width
			}
		}
	}
	p.records = make([]byte, a.rows()*p.width+table.ShortValue)
	for i, f := range p.fields {
		for row := 0; row < a.rows() && f.width > 0; row++ {
			place := p.records[row*p.width+f.at:]
			place[0] = byte(copy(place[1:], a.columns[i].Bytes(row)))
		}
	}
	return p
}

// take copies some records into their order, in one loop whose misses overlap. Each column then reads them in turn.
func (p *packed) take(rows []int32) *packed {
	const size = table.ShortValue
	records, width := p.records, p.width
	taken := make([]byte, len(rows)*width+size)
	for i, row := range rows {
		from, to := (*[size]byte)(records[int(row)*width:]), (*[size]byte)(taken[i*width:])
		*(*[halfRecord]byte)(to[:]), *(*[halfRecord]byte)(to[halfRecord:]) = [halfRecord]byte(from[:]), [halfRecord]byte(from[halfRecord:])
	}
	return &packed{taken, width, p.fields}
}

// halfRecord is copied without a call.
const halfRecord = table.ShortValue / 2

// column returns the values of the first rows records.
func (p *packed) column(column, rows int) arrow.Array {
	built, f := table.NewBuilder(table.Of(table.String)), p.fields[column]
	size := rows*(f.width-1) + table.ShortValue
	built.Reserve(rows, size)
	built.FillStrings(rows, func(data []byte, ends []int32) []byte {
		records, width, end := p.records[f.at:], p.width, 0
		data = data[:size]
		for i := range ends[:rows] {
			value := records[i*width:]
			if *(*[halfRecord]byte)(data[end:]) = [halfRecord]byte(value[1:]); value[0] > halfRecord {
				*(*[halfRecord]byte)(data[end+halfRecord:]) = [halfRecord]byte(value[1+halfRecord:])
			}
			end += int(value[0])
			ends[i] = int32(end)
		}
		return data[:end]
	})
	return built.Finish()
}
