// Package format reads and writes rows as JSON, CSV, Avro and delimited text, as SeaTunnel spells them.
// Decoders go straight from bytes to columns, and encoders straight back. File and queue connectors share them.
package format

import (
	"errors"
	"fmt"

	"nexus/plugins/internal/scalar"
	"nexus/table"
)

// MaxRecordSize is the most bytes that one record may have.
const MaxRecordSize = 64 << 20

// Consumer takes records one at a time. It is for one goroutine.
type Consumer interface {
	// Consume takes the record at the start of data, or filler such as a blank line, and returns its
	// length. It returns 0 if the record is incomplete and atEnd is false. After an error nothing of
	// the record is kept, and n is where to go on.
	Consume(data []byte, atEnd bool) (n int, err error)
}

// RunConsumer is a Consumer with a quicker way for many records of the usual kind.
type RunConsumer interface {
	// ConsumeRun takes whole lines that are one row each, and appends where each ends. It stops at any
	// record that it leaves to Consume, such as one with a fault, or one that starts with barred.
	ConsumeRun(data []byte, mostRows int, barred []byte, ends []int32) []int32
}

// Framer finds where records end without decoding them, so that a file can be cut for many readers.
type Framer interface {
	// LastBoundary returns the last place in data that lies between two records, or 0. data starts
	// at such a place, or anywhere if Anywhere is true.
	LastBoundary(data []byte) int
	Anywhere() bool
}

// Encoder spells the rows of one table. It is for one goroutine.
type Encoder interface {
	// Load makes b the batch that Append reads.
	Load(b table.Batch)
	// Append appends one row, without a row delimiter. After an error dst is as it was.
	Append(dst []byte, row int) ([]byte, error)
}

// RecordError is a fault in a record, with the place in it at which the fault is.
type RecordError struct {
	// At counts from the start of what was given to Consume.
	At    int
	Cause error
}

func (e *RecordError) Error() string { return e.Cause.Error() }
func (e *RecordError) Unwrap() error { return e.Cause }

var errNotUTF8 = errors.New(`the text is not UTF-8; set encoding, such as "windows-1252" or "gbk"`)

func inColumn(name string, err error) error { return fmt.Errorf("column %q: %w", name, err) }

func mismatch(t table.Type, text []byte, hint string) error {
	return &scalar.ValueError{Text: scalar.Quote(text), Type: t, Hint: hint}
}

var errNullInNotNull = errors.New("there is no value, and the schema says nullable = false")

// holdsText reports whether a type has strings in it.
func holdsText(t table.Type) bool {
	for _, f := range t.Fields {
		if holdsText(f.Type) {
			return true
		}
	}
	return t.ID == table.String
}
