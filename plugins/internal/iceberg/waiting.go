package iceberg

import (
	"encoding/binary"

	"nexus/table"
)

// Rows that wait are kept one after another, so that a partition with few of them costs little. Each
// value starts with 0 for NULL, or else with one more than its truth, its number of parts or its length.

func appendRow(dst []byte, columns []table.Vector, row int) []byte {
	for i := range columns {
		switch v := &columns[i]; {
		case v.IsNull(row), v.Type.ID == table.Boolean:
			dst = v.AppendKey(dst, row)
		case v.Type.Nested():
			from, to := v.Range(row)
			for dst = binary.AppendUvarint(dst, uint64(to-from+1)); from < to; from++ {
				dst = appendRow(dst, v.Children, from)
			}
		default:
			value := v.Bytes(row)
			dst = append(binary.AppendUvarint(dst, uint64(len(value)+1)), value...)
		}
	}
	return dst
}

// takeRow returns what follows the first row.
func takeRow(data []byte, columns []*table.Builder) []byte {
	for _, b := range columns {
		n, size := binary.Uvarint(data)
		switch data = data[size:]; {
		case n == 0:
			b.Null()
		case b.Type.ID == table.Boolean:
			b.Bool(n == 2)
		case b.Type.Nested():
			for range n - 1 {
				data = takeRow(data, b.Children)
			}
			b.Close()
		case b.Type.ID == table.String || b.Type.ID == table.Bytes:
			b.Bytes(data[:n-1])
			data = data[n-1:]
		default:
			b.Part(data[:n-1])
			data = data[n-1:]
		}
	}
	return data
}
