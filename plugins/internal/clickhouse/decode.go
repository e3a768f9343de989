package clickhouse

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net/netip"
	"slices"
	"sort"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal256"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/google/uuid"

	"nexus/plugins/internal/scalar"
	"nexus/table"
)

type wireReader interface {
	io.Reader
	io.ByteReader
}

// mostValues bounds the values and the bytes of one column of a block, as Arrow's offsets do.
const mostValues = math.MaxInt32

var errBlockSize = errors.New("a column of one block is larger than 2 GiB; lower max_block_size")

// decoder reads columns in the Native format.
type decoder struct {
	r wireReader
	// zone is that of a type which names none.
	zone  *time.Location
	spare []byte
}

// appendBytes takes memory only as the bytes arrive, whatever n says.
func (d *decoder) appendBytes(dst []byte, n uint64) ([]byte, error) {
	const step = 4 << 20
	if n > mostValues || uint64(len(dst))+n > mostValues {
		return nil, errBlockSize
	}
	for n > 0 {
		part := int(min(n, step))
		dst = slices.Grow(dst, part)
		if _, err := io.ReadFull(d.r, dst[len(dst):][:part]); err != nil {
			return nil, err
		}
		dst, n = dst[:len(dst)+part], n-uint64(part)
	}
	return dst, nil
}

func (d *decoder) appendString(dst []byte) ([]byte, error) {
	size, err := binary.ReadUvarint(d.r)
	if err != nil {
		return nil, err
	}
	return d.appendBytes(dst, size)
}

// column reads n values of t as the type as. A value that Nexus cannot hold goes to fail.
func (d *decoder) column(t *Type, as table.Type, n int, fail func(i int, cause error)) (_ arrow.ArrayData, err error) {
	var nulls []byte
	if t.Nullable {
		if nulls, err = d.appendBytes(nil, uint64(n)); err != nil {
			return nil, err
		}
		report := fail
		fail = func(i int, cause error) { // what lies under a NULL means nothing
			if nulls[i] == 0 {
				report(i, cause)
			}
		}
	}
	var data arrow.ArrayData
	switch {
	case t.fields != nil:
		data, err = d.nested(t, as, n, fail)
	case t.width == 0:
		data, err = d.strings(as, n, fail)
	default:
		data, err = d.scalars(t, as, n, fail)
	}
	if err != nil || t.kind == nothing || bytes.Count(nulls, []byte{0}) == len(nulls) {
		return data, err
	}
	valid := make([]byte, bitutil.BytesForBits(int64(n)))
	for i, null := range nulls {
		bitutil.SetBitTo(valid, i, null == 0)
	}
	buffers := append([]*memory.Buffer{memory.NewBufferBytes(valid)}, data.Buffers()[1:]...)
	return array.NewData(data.DataType(), n, buffers, data.Children(), n-bitutil.CountSetBits(valid, 0, n), 0), nil
}

func offsetBuffer(offsets []int32) *memory.Buffer {
	return memory.NewBufferBytes(arrow.GetBytes(offsets))
}

func (d *decoder) nested(t *Type, as table.Type, n int, fail func(int, error)) (arrow.ArrayData, error) {
	buffers, parts := []*memory.Buffer{nil}, n
	if t.kind != tuple {
		ends, err := d.appendBytes(nil, 8*uint64(n))
		if err != nil {
			return nil, err
		}
		offsets := make([]int32, n+1)
		for i := range n {
			end := binary.LittleEndian.Uint64(ends[8*i:])
			if offsets[i+1] = int32(end); end > mostValues || offsets[i+1] < offsets[i] {
				return nil, errBlockSize
			}
		}
		failRow := fail
		fail = func(i int, cause error) {
			failRow(sort.Search(n, func(row int) bool { return int(offsets[row+1]) > i }), cause)
		}
		buffers, parts = append(buffers, offsetBuffer(offsets)), int(offsets[n])
	}
	children := make([]arrow.ArrayData, len(t.fields))
	for i, f := range t.fields {
		var err error
		if children[i], err = d.column(f.Type, as.Fields[i].Type, parts, fail); err != nil {
			return nil, err
		}
	}
	shape := as.Arrow()
	if entries, isMap := shape.(*arrow.MapType); isMap {
		children = []arrow.ArrayData{array.NewData(entries.Elem(), parts, []*memory.Buffer{nil}, children, 0, 0)}
	}
	return array.NewData(shape, n, buffers, children, 0, 0), nil
}

func (d *decoder) strings(as table.Type, n int, fail func(int, error)) (_ arrow.ArrayData, err error) {
	const likelyRows = 1 << 17
	offsets, data := append(make([]int32, 0, min(n, likelyRows)+1), 0), d.spare[:0]
	buffered, _ := d.r.(*bufio.Reader)
	for len(offsets) <= n {
		if data, err = d.appendString(data); err != nil {
			return nil, err
		}
		if offsets = append(offsets, int32(len(data))); buffered == nil || len(data) > mostValues-buffered.Size() {
			continue
		}
		// Short values that have arrived are taken without a call for each.
		arrived, _ := buffered.Peek(buffered.Buffered())
		rest := arrived
		for len(offsets) <= n && len(rest) > 0 && rest[0] < 0x80 && int(rest[0]) < len(rest) {
			data, rest = table.AppendValue(data, rest[1:1+rest[0]]), rest[1+rest[0]:]
			offsets = append(offsets, int32(len(data)))
		}
		_, _ = buffered.Discard(len(arrived) - len(rest)) // they are in the buffer
	}
	d.spare, data = data, bytes.Clone(data)
	cutsRune := func(at int32) bool { return int(at) < len(data) && !utf8.RuneStart(data[at]) }
	if as.ID == table.String && (!utf8.Valid(data) || slices.ContainsFunc(offsets, cutsRune)) {
		for i := range n {
			if !utf8.Valid(data[offsets[i]:offsets[i+1]]) {
				fail(i, errNotText)
			}
		}
	}
	return array.NewData(as.Arrow(), n, []*memory.Buffer{nil, offsetBuffer(offsets), memory.NewBufferBytes(data)}, nil, 0, 0), nil
}

// errNotText is completed by each plugin with its own option.
var errNotText = errors.New("a value is not UTF-8")

// NotText reports whether a column would have to be read as bytes.
func NotText(err error) bool { return errors.Is(err, errNotText) }

func (t *Type) intAt(raw []byte, i int) int64 {
	var n uint64
	switch raw = raw[i*t.width:]; t.width {
	case 1:
		n = uint64(raw[0])
	case 2:
		n = uint64(binary.LittleEndian.Uint16(raw))
	case 4:
		n = uint64(binary.LittleEndian.Uint32(raw))
	default:
		return int64(binary.LittleEndian.Uint64(raw))
	}
	if unused := 64 - 8*t.width; t.signed {
		return int64(n<<unused) >> unused
	}
	return int64(n)
}

// asIs reports whether the wire has a type's values just as Arrow does.
func (t *Type) asIs(as table.Type) bool {
	return t.kind == float || (t.kind == integer || t.kind == date) && t.signed || t.kind == decimal && t.width >= 16 ||
		t.kind == dateTime && t.scale == 6 && as.ID == table.TimestampTZ
}

func (d *decoder) scalars(t *Type, as table.Type, n int, fail func(int, error)) (arrow.ArrayData, error) {
	if t.asIs(as) {
		raw, err := d.appendBytes(nil, uint64(n*t.width))
		if err != nil {
			return nil, err
		}
		return array.NewData(as.Arrow(), n, []*memory.Buffer{nil, memory.NewBufferBytes(raw)}, nil, 0, 0), nil
	}
	raw, err := d.appendBytes(d.spare[:0], uint64(n*t.width))
	if d.spare = raw; err != nil {
		return nil, err
	}
	b, zone := table.NewBuilder(as), clock{zone: cmp.Or(t.zone, d.zone)}
	b.Reserve(n, 0)
	for i := range n {
		if err := t.appendScalar(b, raw, i, &zone); err != nil {
			b.Null()
			fail(i, err)
		}
	}
	return b.Finish().Data(), nil
}

func (t *Type) appendScalar(b *table.Builder, raw []byte, i int, zone *clock) error {
	switch value := raw[i*t.width:][:t.width]; t.kind {
	case nothing:
		b.Null()
	case boolean:
		b.Bool(value[0] != 0)
	case fixedText:
		if b.Type.ID == table.String {
			if value = bytes.TrimRight(value, "\x00"); !utf8.Valid(value) {
				return errNotText
			}
		}
		b.Bytes(value)
	case enum:
		name, known := t.names[t.intAt(raw, i)]
		if !known {
			return fmt.Errorf("%d is no element of %s", t.intAt(raw, i), t.base)
		}
		b.String(name)
	case uuidKind:
		b.String(uuid.UUID(swapHalves([16]byte(value))).String())
	case ipv4:
		b.String(netip.AddrFrom4([4]byte{value[3], value[2], value[1], value[0]}).String())
	case ipv6:
		b.String(netip.AddrFrom16([16]byte(value)).String())
	case dateTime:
		micros, err := microsOf(t.intAt(raw, i), t.scale)
		if err != nil {
			return err
		}
		if b.Type.ID == table.Timestamp {
			micros = zone.wall(micros)
		}
		b.Int(micros)
	default:
		if n := t.intAt(raw, i); n < 0 && !t.signed {
			b.Decimal(decimal256.FromU64(uint64(n)))
		} else {
			b.Int(n)
		}
	}
	return nil
}

// swapHalves turns a UUID into the two little-endian numbers that ClickHouse keeps, and back.
func swapHalves(id [16]byte) [16]byte {
	slices.Reverse(id[:8])
	slices.Reverse(id[8:])
	return id
}

// spell prints a value of a column's Read type as SQL that has the column's type.
func (t *Type) spell(v *table.Vector) func(dst []byte, i int) []byte {
	printValue := scalar.NewPrinter(v.Type, scalar.Style{SpaceBeforeTime: true})
	typed := func(dst []byte, literal string) []byte { return fmt.Appendf(dst, "CAST(%s AS %s)", literal, t.base) }
	return func(dst []byte, i int) []byte {
		switch t.kind {
		case integer, boolean:
			return printValue(dst, v, i)
		case text, fixedText, enum:
			return append(dst, Literal(string(v.Bytes(i)))...)
		case float:
			return typed(dst, fmt.Sprintf("reinterpretAsFloat%d(unhex('%x'))", 8*t.width, v.Bytes(i)))
		case dateTime:
			if t.width == 4 {
				return fmt.Appendf(dst, "toDateTime(%d)", v.Int(i)/scalar.MicrosPerSecond)
			}
			return typed(dst, fmt.Sprintf("fromUnixTimestamp64Micro(toInt64(%d))", v.Int(i)))
		}
		return typed(dst, Literal(string(printValue(nil, v, i))))
	}
}
