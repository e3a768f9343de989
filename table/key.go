package table

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"
)

// Keys reads the key of each row of a batch.
type Keys []Vector

// Keys returns a reader of the key made of some columns.
func (b Batch) Keys(columns []int) Keys {
	keys := make(Keys, len(columns))
	for i, c := range columns {
		keys[i] = *b.Vector(c)
	}
	return keys
}

// Append appends bytes that are equal for two rows exactly when their keys are.
func (k Keys) Append(dst []byte, row int) []byte {
	for i := range k {
		dst = k[i].AppendKey(dst, row)
	}
	return dst
}

// SplitKeyChanges turns each update that changes the key into a delete and an insert, so that no
// update spans two keys.
func (b Batch) SplitKeyChanges(key []int) Batch {
	if !slices.Contains(b.Kinds, UpdateBefore) {
		return b
	}
	keys := b.Keys(key)
	b.Kinds = slices.Clone(b.Kinds)
	var before, after []byte
	for row := range len(b.Kinds) - 1 {
		if b.Kinds[row] != UpdateBefore || b.Kinds[row+1] != UpdateAfter {
			continue
		}
		if before, after = keys.Append(before[:0], row), keys.Append(after[:0], row+1); !bytes.Equal(before, after) {
			b.Kinds[row], b.Kinds[row+1] = Delete, Insert
		}
	}
	return b
}

// Partition deals the rows into n batches by the hash of their key, in order. Some may be empty.
// Call SplitKeyChanges first, or the halves of an update may part.
func (b Batch) Partition(key []int, n int) []Batch {
	if n == 1 {
		return []Batch{b}
	}
	keys, rows := b.Keys(key), make([][]int32, n)
	// Neighbouring numbers stay together, so that writers do not share the pages of an index.
	const runBits = 13
	numbered := len(keys) == 1 && keys[0].Type.Integer()
	var scratch []byte
	for row := range b.Len() {
		if numbered && !keys[0].IsNull(row) {
			scratch = binary.LittleEndian.AppendUint64(scratch[:0], uint64(keys[0].Int(row)>>runBits))
		} else {
			scratch = keys.Append(scratch[:0], row)
		}
		part := xxh3.Hash(scratch) % uint64(n)
		rows[part] = append(rows[part], int32(row))
	}
	parts := make([]Batch, n)
	for i, chosen := range rows {
		if len(chosen) == b.Len() {
			parts[i] = b
		} else if len(chosen) > 0 {
			parts[i] = b.Take(chosen)
		}
	}
	return parts
}

// AppendFromKey appends the value whose Vector.AppendKey some bytes start with, and returns the bytes after it.
func (b *Builder) AppendFromKey(key []byte) (rest []byte) {
	header, size := binary.Uvarint(key)
	switch key = key[size:]; {
	case header == 0:
		b.Null()
	case b.Type.ID == Boolean:
		b.Bool(header == 2)
	case b.Type.Nested():
		for range header - 1 {
			for _, child := range b.Children {
				key = child.AppendFromKey(key)
			}
		}
		b.Close()
	case b.Type.Integer():
		b.Int(int64(binary.BigEndian.Uint64(key)))
		return key[8:]
	case b.width == 0:
		b.Bytes(key[:header-1])
		return key[header-1:]
	default:
		return key[copy(b.Extend(1), key):]
	}
	return key
}
