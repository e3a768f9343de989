package verify

import (
	"math"
	"slices"

	"github.com/zeebo/xxh3"

	"nexus/plugins/values"
	"nexus/table"
)

// These keep apart values of different kinds that have the same bits.
const (
	nullHash   = 0x9E3779B97F4A7C15
	misfitSalt = 0xC2B2AE3D27D4EB4F
	wideSalt   = 0x165667B19E3779F9
)

// mix is the finalizer of SplitMix64. No two numbers have the same result.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xBF58476D1CE4E5B9
	x = (x ^ x>>27) * 0x94D049BB133111EB
	return x ^ x>>31
}

// chain adds one more part to a hash, so that the order of the parts counts.
func chain(hash, part uint64) uint64 { return mix(hash+wideSalt) ^ part }

// family returns the same for types whose equal values hash alike.
func family(id table.TypeID) table.TypeID {
	switch id { //nolint:exhaustive // each of the others is a family of its own
	case table.Boolean, table.TinyInt, table.SmallInt, table.Int, table.BigInt:
		return table.Decimal
	case table.Bytes:
		return table.String
	case table.Date, table.TimestampTZ:
		return table.Timestamp
	}
	return id
}

func alike(a, b table.Type) bool {
	return a.ID == table.Null || family(a.ID) == family(b.ID) &&
		slices.EqualFunc(a.Fields, b.Fields, func(a, b table.Field) bool { return alike(a.Type, b.Type) })
}

// commonType is the type in which a source's column is compared with a target's. It is the source's,
// so that what the target has rounded shows. Text is compared as what the target has made of it.
func commonType(source, target table.Type) table.Type {
	if source.ID == table.Null || source.ID == table.String && target.ID != table.Null {
		return target
	}
	return source
}

// hashColumn gives each value a hash that depends only on what it amounts to in the common type.
func hashColumn(v *table.Vector, common table.Type, hashes []uint64) {
	switch {
	case !alike(v.Type, common):
		hashAsText(v, common, hashes)
	case !v.HasNulls() && v.Type.Integer():
		for i := range hashes {
			hashes[i] = hashNumber(v.Int(i), 0)
		}
	case !v.HasNulls() && v.Type.ID == table.String:
		for i := range hashes {
			hashes[i] = xxh3.Hash(v.Bytes(i))
		}
	default:
		for i := range hashes {
			hashes[i] = hashValue(v, i)
		}
	}
}

// hashAsText converts by way of text. A value that the common type cannot hold equals none that it can.
func hashAsText(v *table.Vector, common table.Type, hashes []uint64) {
	spell, parse, b := values.Text(v.Type), values.Parse(common), table.NewBuilder(common)
	var text []byte
	for i := range hashes {
		if hashes[i] = 0; v.IsNull(i) {
			b.Null()
			continue
		}
		if text = spell(text[:0], v, i); v.Type.ID == table.Boolean && common.Numeric() {
			text = append(text[:0], '0'+byte(bit(v.Bool(i))))
		}
		if parse(b, text) != nil {
			b.Null()
			hashes[i] = xxh3.HashSeed(text, misfitSalt)
		}
	}
	converted := table.View(common, b.Finish())
	for i := range hashes {
		hashes[i] += hashValue(&converted, i)
	}
}

func bit(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

func hashValue(v *table.Vector, i int) uint64 {
	const microsPerDay = 24 * 60 * 60 * 1e6
	if v.IsNull(i) {
		return nullHash
	}
	switch v.Type.ID { //nolint:exhaustive // the rest are whole numbers
	case table.Boolean:
		return hashNumber(bit(v.Bool(i)), 0)
	case table.Float, table.Double:
		if f := v.Float(i); !math.IsNaN(f) {
			return mix(math.Float64bits(f + 0)) // the sum makes -0 a 0, as some targets do
		}
		return misfitSalt
	case table.Decimal:
		return hashDecimal(v, i)
	case table.String, table.Bytes:
		return xxh3.Hash(v.Bytes(i))
	case table.Date:
		return hashNumber(v.Int(i)*microsPerDay, 0)
	case table.Array, table.Map, table.Row:
		return hashNested(v, i)
	}
	return hashNumber(v.Int(i), 0)
}

// hashNumber drops the zeros at the end of a fraction, so that 1.50 is 1.5 and 2.0 is 2.
func hashNumber(digits int64, scale int) uint64 {
	for ; scale > 0 && digits%10 == 0; scale-- {
		digits /= 10
	}
	return mix(uint64(digits)) + uint64(scale)*wideSalt
}

func hashDecimal(v *table.Vector, i int) uint64 {
	scale := v.Type.Scale
	if digits, small := v.SmallDecimal(i); small {
		return hashNumber(digits, scale)
	}
	digits := v.Decimal(i).BigInt()
	text := digits.Append(nil, 10)
	for ; scale > 0 && text[len(text)-1] == '0'; scale-- {
		text = text[:len(text)-1]
	}
	if digits.SetString(string(text), 10); digits.IsInt64() {
		return hashNumber(digits.Int64(), scale)
	}
	return xxh3.HashSeed(text, uint64(scale))
}

func hashNested(v *table.Vector, i int) uint64 {
	from, to := v.Range(i)
	hash := mix(uint64(to - from))
	for j := from; j < to; j++ {
		var entry uint64
		for c := range v.Children {
			entry = chain(entry, hashValue(&v.Children[c], j))
		}
		if v.Type.ID == table.Map { // whose order means nothing
			hash += mix(entry)
		} else {
			hash = chain(hash, entry)
		}
	}
	return hash
}
