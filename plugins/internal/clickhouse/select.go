package clickhouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"nexus/plugins/internal/database"
	"nexus/plugins/internal/flaw"
	"nexus/sdk"
	"nexus/table"
)

// Selection is a SELECT.
type Selection struct {
	Columns []Column
	// Table has those columns as they are read.
	Table *table.Table
	// From is what follows FROM, with any WHERE.
	From string
}

// errStopped tells a transport that the reader of a result wants no more of it.
var errStopped = errors.New("stopped")

// Select hands over a result block by block, with the values that cannot be read.
func (s *Server) Select(ctx context.Context, selection Selection, each func(table.Batch, []flaw.Value) error) error {
	list := make([]string, len(selection.Columns))
	for i, c := range selection.Columns {
		list[i] = c.Type.selected(Quote(c.Name))
	}
	sql := "SELECT " + strings.Join(list, ", ") + " FROM " + selection.From
	if len(s.settings) > 0 { // in the text, which every version reads alike
		sql += " SETTINGS " + List(func(name string) string { return name + " = " + Literal(s.settings[name]) }, slices.Sorted(maps.Keys(s.settings)))
	}
	return s.blocks(ctx, sql, selection.Columns, func(arrays []arrow.Array, rows int, failures []flaw.Value) error {
		return each(table.NewBatch(selection.Table, arrays, rows), failures)
	})
}

// SelectAll is Select that fails at a value which cannot be read.
func (s *Server) SelectAll(ctx context.Context, selection Selection, each func(table.Batch) error) error {
	return s.Select(ctx, selection, func(b table.Batch, failures []flaw.Value) error {
		if len(failures) > 0 {
			return sdk.Permanent(failures[0].Cause)
		}
		return each(b)
	})
}

// Texts returns a small result whose columns are all of the type String.
func (s *Server) Texts(ctx context.Context, sql string) (texts [][]string, err error) {
	err = s.blocks(ctx, sql, nil, func(arrays []arrow.Array, rows int, _ []flaw.Value) error {
		for row := range rows {
			line := make([]string, len(arrays))
			for i, values := range arrays {
				line[i] = values.(*array.Binary).ValueString(row)
			}
			texts = append(texts, line)
		}
		return nil
	})
	return texts, err
}

var anyText = Column{Type: &Type{kind: text, Binary: true}}

// blocks reads a result with the expected columns, or else with any number of strings.
func (s *Server) blocks(ctx context.Context, sql string, expected []Column, each func([]arrow.Array, int, []flaw.Value) error) error {
	const mostTexts = 64
	var stopped error
	d, checked := &decoder{zone: s.Zone}, map[int]string{}
	err := s.transport.query(ctx, sql, func(r wireReader, width, rows uint64, flagged bool) error {
		if expected == nil {
			expected = slices.Repeat([]Column{anyText}, int(min(width, mostTexts)))
		}
		if d.r = r; width != uint64(len(expected)) || rows > mostValues {
			return errors.New("the answer is not in the Native format")
		}
		var failures []flaw.Value
		arrays := make([]arrow.Array, width)
		for i, c := range expected {
			spelled, err := d.header(flagged)
			if err != nil {
				return err
			}
			if spelled != checked[i] && !c.Type.sameLayout(ParseType(spelled)) {
				return fmt.Errorf("%w: %s arrives as %.100q", database.ErrChanged, c.Name, spelled)
			}
			checked[i] = spelled
			data, err := d.column(c.Type, c.Type.Read(), int(rows), func(row int, cause error) {
				failures = append(failures, flaw.Value{Row: row, Column: i, Cause: fmt.Errorf("column %s: %w", c.Name, cause)})
			})
			if err != nil {
				return err
			}
			arrays[i] = array.MakeFromData(data)
		}
		if rows > 0 {
			if stopped = each(arrays, int(rows), flaw.FirstOfEachRow(failures)); stopped != nil {
				return errStopped
			}
		}
		return nil
	})
	switch {
	case stopped != nil:
		return stopped
	case errors.Is(err, database.ErrChanged), errors.Is(err, errBlockSize):
		return err
	}
	return s.endpoint.lost(err)
}

// header reads the name of a column, and returns its type.
func (d *decoder) header(flagged bool) (string, error) {
	if _, err := d.appendString(nil); err != nil {
		return "", err
	}
	spelled, err := d.appendString(nil)
	if err == nil && flagged {
		if custom, err := d.r.ReadByte(); err != nil || custom != 0 {
			return "", cmp.Or(err, errors.New("a column arrives in a form that was not asked for"))
		}
	}
	return string(spelled), err
}

// Speller returns a printer of a column's values as SQL. They are of its Read type, and are not NULL.
func (s *Server) Speller(c Column, v *table.Vector) func(dst []byte, row int) []byte {
	if v.Type.ID != table.Timestamp {
		return c.Type.spell(v)
	}
	instants, zone := table.NewBuilder(table.Of(table.TimestampTZ)), s.newEncoder(c.Type).clock
	for row := range v.Len() {
		instant, _ := zone.instant(v.Int(row)) // it was read from one
		instants.Int(instant)
	}
	return c.Type.spell(new(table.View(instants.Type, instants.Finish())))
}

// AmongIntegers spells the condition that a column has one of some values, if it is of integers. A server
// parses them as one string in a quarter of the time that it takes for a list.
func AmongIntegers(c Column, v *table.Vector) (condition string, ok bool) {
	if c.Type.kind != integer {
		return "", false
	}
	var list []byte
	for row, spell := 0, c.Type.spell(v); row < v.Len(); row++ {
		list = spell(append(list, ','), row)
	}
	return fmt.Sprintf("%s IN (SELECT to%s(arrayJoin(splitByChar(',', '%s'))))", Quote(c.Name), c.Type.base, list[1:]), true
}
