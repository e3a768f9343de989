package jdbc

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/ipc"

	"nexus/sdk"
	"nexus/table"
)

// framer stores batches. A frame is the number of its table, the count of its kinds, the kinds, and
// the rows as an Arrow stream. The framer's own JSON is needed to read them.
type framer struct {
	Tables []*table.Table `json:"tables"`

	sources []*table.Table
	buffer  bytes.Buffer
}

// encode returns memory that lasts until the next call.
func (f *framer) encode(b table.Batch) ([]byte, error) {
	i := slices.Index(f.sources, b.Table)
	if i < 0 {
		stored := &table.Table{Definition: b.Table.Definition}
		stored.Memo, stored.Metadata = nil, nil
		i, f.sources, f.Tables = len(f.sources), append(f.sources, b.Table), append(f.Tables, stored)
	}
	f.buffer.Reset()
	header := binary.AppendUvarint(binary.AppendUvarint(nil, uint64(i)), uint64(len(b.Kinds)))
	for _, kind := range b.Kinds {
		header = append(header, byte(kind))
	}
	f.buffer.Write(header)
	stream := ipc.NewWriter(&f.buffer, ipc.WithSchema(b.Rows.Schema()))
	err := errors.Join(stream.Write(b.Rows), stream.Close())
	return f.buffer.Bytes(), err
}

func (f *framer) decode(frame []byte) (table.Batch, error) {
	data := bytes.NewBuffer(frame)
	i, _ := binary.ReadUvarint(data)
	count, _ := binary.ReadUvarint(data)
	var kinds []table.Kind
	for _, kind := range data.Next(int(count)) {
		kinds = append(kinds, table.Kind(kind))
	}
	stream, err := ipc.NewReader(data)
	if err != nil || !stream.Next() || i >= uint64(len(f.Tables)) {
		return table.Batch{}, sdk.Stale(errors.Join(errors.New("stored rows cannot be read"), err))
	}
	return table.Batch{Table: f.Tables[i], Rows: stream.RecordBatch(), Kinds: kinds}, nil
}
