package parquetfile

import (
	"context"
	"errors"

	"github.com/apache/thrift/lib/go/thrift"
)

const maxPageBytes = 256 << 20

// The kinds of page.
const dataPage, dictionaryPage, dataPageV2 = 0, 2, 3

// pageHeader is what is needed of parquet.thrift's PageHeader, which arrow-go does not export.
type pageHeader struct {
	kind, size, storedSize, values, encoding int32
	// A dataPage has the encodings of its levels, and a dataPageV2 their sizes.
	definitions, repetitions int32
	// raw says that the values of a dataPageV2 are not compressed.
	raw bool
}

func (h *pageHeader) read(from thrift.TProtocol) error {
	*h = pageHeader{kind: -1, values: -1}
	ctx := context.Background()
	var readStruct func(numbers map[int16]*int32, outer bool) error
	readStruct = func(numbers map[int16]*int32, outer bool) error {
		_, err := from.ReadStructBegin(ctx)
		for err == nil {
			var of thrift.TType
			var id int16
			switch _, of, id, err = from.ReadFieldBegin(ctx); {
			case err != nil:
			case of == thrift.STOP:
				return from.ReadStructEnd(ctx)
			case of == thrift.I32 && numbers[id] != nil:
				*numbers[id], err = from.ReadI32(ctx)
			case of == thrift.STRUCT && outer && id == 5:
				err = readStruct(map[int16]*int32{1: &h.values, 2: &h.encoding, 3: &h.definitions, 4: &h.repetitions}, false)
			case of == thrift.STRUCT && outer && id == 7:
				err = readStruct(map[int16]*int32{1: &h.values, 2: &h.encoding}, false)
			case of == thrift.STRUCT && outer && id == 8:
				err = readStruct(map[int16]*int32{1: &h.values, 4: &h.encoding, 5: &h.definitions, 6: &h.repetitions}, false)
			case of == thrift.BOOL && !outer && id == 7:
				var compressed bool
				compressed, err = from.ReadBool(ctx)
				h.raw = !compressed
			default:
				err = thrift.SkipDefaultDepth(ctx, from, of)
			}
		}
		return err
	}
	err := readStruct(map[int16]*int32{1: &h.kind, 2: &h.size, 3: &h.storedSize}, true)
	known := h.kind == dataPage || h.kind == dictionaryPage || h.kind == dataPageV2
	if err == nil && (min(h.kind, h.size, h.storedSize, h.definitions, h.repetitions) < 0 || known && h.values < 0 || max(h.size, h.storedSize) > maxPageBytes) {
		return errors.New("it is damaged, or the page has more than 256 MiB")
	}
	return err
}
