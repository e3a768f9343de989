package kafka

import (
	"errors"

	"nexus/plugins/internal/format"
	"nexus/plugins/internal/kafka"
	"nexus/plugins/internal/scalar"
	"nexus/table"
)

// encoder spells the messages of one table. It is for one goroutine.
type encoder struct {
	*binding
	values     *format.MessageEncoder
	keys       format.Encoder
	headers    []scalar.Printer
	printTopic scalar.Printer
	columns    []table.Vector

	// message and topicName are those of the last row.
	message   kafka.Message
	topicName []byte
}

func textPrinter(t table.Type) scalar.Printer {
	if t.Nested() {
		return format.NewJSONPrinter(t, scalar.Style{})
	}
	return scalar.NewPrinter(t, scalar.Style{})
}

func (s *sink) newEncoder(t *table.Table, b *binding) (e *encoder, err error) {
	e = &encoder{binding: b, topicName: []byte(b.topic), message: kafka.Message{Value: []byte{}}}
	if b.topic == "" {
		e.printTopic = textPrinter(t.Columns[b.topicColumn].Type)
	}
	for _, column := range b.headerColumns {
		e.headers = append(e.headers, textPrinter(t.Columns[column].Type))
		e.message.Headers = append(e.message.Headers, kafka.Header{Name: []byte(t.Columns[column].Name)})
	}
	if e.values, err = format.NewMessageEncoder(&s.Message, b.valueTable); err == nil && b.keyTable != nil {
		e.message.Key = []byte{}
		e.keys, err = format.NewKeyEncoder(&s.Message, b.keyTable)
	}
	return e, err
}

func (e *encoder) load(b table.Batch) {
	if e.columns = b.Vectors(); e.keys != nil {
		e.keys.Load(b.Project(e.keyTable, e.keyColumns))
	}
	if len(e.headers) > 0 {
		b = b.Project(e.valueTable, e.valueColumns)
	}
	e.values.Load(b)
}

// encode spells the message that starts at a row, and says how many rows it took.
func (e *encoder) encode(row int) (rows int, err error) {
	m := &e.message
	if m.Value, rows, err = e.values.Append(m.Value[:0], row); err == nil && e.keys != nil {
		m.Key, err = e.keys.Append(m.Key[:0], row)
	}
	row += rows - 1 // of an update, the row after
	for i, printValue := range e.headers {
		h, v := &m.Headers[i], &e.columns[e.headerColumns[i]]
		if v.IsNull(row) {
			h.Value = nil
		} else if h.Value = printValue(h.Value[:0], v, row); h.Value == nil {
			h.Value = []byte{}
		}
	}
	if err != nil || e.printTopic == nil {
		return rows, err
	}
	v := &e.columns[e.topicColumn]
	if v.IsNull(row) {
		return rows, errors.New("the column that names the topic is NULL; give it a value with a Sql transform")
	}
	e.topicName = e.printTopic(e.topicName[:0], v, row)
	return rows, nil
}
