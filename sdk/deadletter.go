package sdk

import (
	"strings"
	"time"
	"unicode/utf8"

	"nexus/table"
)

// DeadLetter is a bad row as an error handler's sink gets it.
type DeadLetter struct {
	// Stage is SOURCE, TRANSFORM or SINK. Kind is empty for a row that never became columns.
	Stage, Plugin, Job, Table, Origin, Message, Kind string
	// Data is the row as it was read, or else as JSON. It is nil if it was not kept.
	Data      []byte
	Truncated bool
	Time      time.Time
}

// The columns from which a dead letter is read back.
const (
	LetterStage     = "error_stage"
	LetterTable     = "source_table_path"
	LetterOrigin    = "origin"
	LetterKind      = "row_kind"
	LetterText      = "original_data"
	LetterBytes     = "original_bytes"
	LetterTruncated = "truncated"
)

// DeadLetterTable returns a table for dead letters.
func DeadLetterTable(name string) *table.Table {
	t := table.New(name)
	for _, name := range []string{LetterStage, "plugin_name", "job", LetterTable, LetterOrigin, "error_message", LetterKind, LetterText} {
		t.Columns = append(t.Columns, table.Column{Name: name, Type: table.Of(table.String)})
	}
	t.Columns = append(t.Columns, table.Column{Name: LetterBytes, Type: table.Of(table.Bytes)},
		table.Column{Name: LetterTruncated, Type: table.Of(table.Boolean)}, table.Column{Name: "occur_time", Type: table.Of(table.Timestamp), Volatile: true})
	return t
}

// AppendTo adds the letter to the rows of a DeadLetterTable. Data that not every sink could hold as
// text goes to the column of bytes.
func (l *DeadLetter) AppendTo(rows *table.Rows) {
	columns := rows.Columns
	put := func(known bool, write func(*table.Builder)) {
		if known {
			write(columns[0])
		} else {
			columns[0].Null()
		}
		columns = columns[1:]
	}
	for _, text := range []string{l.Stage, l.Plugin, l.Job, l.Table, l.Origin, l.Message, l.Kind} {
		put(text != "", func(b *table.Builder) {
			b.String(strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\uFFFD"), "\uFFFD"))
		})
	}
	isText := utf8.Valid(l.Data) && !strings.Contains(string(l.Data), "\x00")
	put(l.Data != nil && isText, func(b *table.Builder) { b.Bytes(l.Data) })
	put(!isText, func(b *table.Builder) { b.Bytes(l.Data) })
	columns[0].Bool(l.Truncated)
	columns[1].Int(l.Time.UnixMicro())
	rows.End(table.Insert)
}
