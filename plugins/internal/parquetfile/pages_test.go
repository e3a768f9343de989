package parquetfile

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/s2"
)

// mixedBytes has noise, runs and repeats of every length and distance.
func mixedBytes(random *rand.Rand, size int) (data []byte) {
	for len(data) < size {
		length, back := 1+random.IntN(1<<[]int{3, 3, 6, 6, 6, 12}[random.IntN(6)]), 1+random.IntN(1<<random.IntN(19))
		for noise := random.IntN(2) == 0 || back > len(data); length > 0; length-- {
			if noise {
				data = append(data, byte(random.Uint32()))
			} else {
				data = append(data, data[len(data)-back])
			}
		}
	}
	return data
}

// snappyInBlocks refers no further back than Google's encoder does.
func snappyInBlocks(data []byte) []byte {
	stored := binary.AppendUvarint(nil, uint64(len(data)))
	for block := range slices.Chunk(data, snappyHistory) {
		packed := s2.EncodeSnappy(nil, block)
		_, head := binary.Uvarint(packed)
		stored = append(stored, packed[head:]...)
	}
	return stored
}

// readBody reads a page in steps of random sizes.
func readBody(random *rand.Rand, codec compress.Compression, stored []byte, size int) (got []byte, _ *pages, err error) {
	p := newPages(bytes.NewReader(stored), [2]int64{0, int64(len(stored))}, codec)
	p.stored.N, p.size = int64(len(stored)), size
	for err = p.open(); err == nil && p.unread() > 0; {
		n := min(p.unread(), 1+random.IntN(1<<random.IntN(18)))
		if err = p.need(min(n, 4)); err == nil {
			got, err = p.appendNext(got, n)
		}
	}
	return got, p, err
}

func TestLargePagesPassThroughAWindow(t *testing.T) {
	zstd, _ := compress.GetCodec(compress.Codecs.Zstd)
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 4))
		want := mixedBytes(random, 1<<20)
		long := bytes.Repeat(want, 1+wholeOther/len(want))
		for name, c := range map[string]struct {
			codec        compress.Compression
			want, stored []byte
			whole        bool
		}{
			"uncompressed": {compress.Codecs.Uncompressed, want, want, false},
			"Snappy":       {compress.Codecs.Snappy, want, snappyInBlocks(want), false},
			"one literal":  {compress.Codecs.Snappy, want, snappyLiteral(want), false},
			"far copies":   {compress.Codecs.Snappy, want, s2.EncodeSnappy(nil, want), true},
			"zstd":         {compress.Codecs.Zstd, long, zstd.Encode(nil, long), false},
		} {
			got, p, err := readBody(random, c.codec, c.stored, len(c.want))
			if err != nil || !bytes.Equal(got, c.want) || !c.whole && cap(p.buffer) > len(want)/2 {
				t.Errorf("seed %d, %s: %d of %d bytes in a buffer of %d: %v", seed, name, len(got), len(c.want), cap(p.buffer), err)
			}
			p.close()
			if _, _, err := readBody(random, c.codec, c.stored[:len(c.stored)-1], len(c.want)); err == nil {
				t.Errorf("seed %d, %s: a page that is cut short was read", seed, name)
			}
		}
	}
}

// FuzzSnappy damages a block. What is still read must come out as the library reads it, and nothing may panic.
func FuzzSnappy(f *testing.F) {
	random := rand.New(rand.NewPCG(1, 5))
	data := mixedBytes(random, wholeSnappy+1)
	intact := snappyInBlocks(data)
	f.Add(uint32(3), []byte{0xFF, 0xFF, 0xFF, 0x7F})
	f.Add(uint32(70_000), []byte{1, 0})
	f.Fuzz(func(t *testing.T, at uint32, damage []byte) {
		stored := bytes.Clone(intact)
		copy(stored[3+int(at)%(len(stored)-3):], damage)
		got, _, err := readBody(random, compress.Codecs.Snappy, stored, len(data))
		if want, wantErr := s2.Decode(nil, stored); err == nil && (wantErr != nil || !bytes.Equal(got, want)) {
			t.Fatal("the bytes differ")
		}
	})
}
