package binlog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"nexus/plugins/internal/database"
	"nexus/plugins/internal/mysql"
	"nexus/sdk"
	"nexus/table"
)

// Decoder appends the rows of events to batches.
type Decoder struct {
	// Rows has the columns of the layout.
	Rows *table.Rows
	// NulledDates counts the invalid dates that were read as NULL.
	NulledDates int

	server *Server
	layout *mysql.Layout
	// values are made for mapped.
	mapped *TableMap
	values []mysql.Decoder
}

// NewDecoder returns the decoder of a layout. t is that layout's table.
func (s *Server) NewDecoder(layout *mysql.Layout, t *table.Table) *Decoder {
	return &Decoder{Rows: table.NewRows(t), server: s, layout: layout}
}

// InexactError is an event whose rows cannot be known exactly.
type InexactError struct{ error }

// Inexact makes an InexactError.
func Inexact(format string, args ...any) error { return InexactError{fmt.Errorf(format, args...)} }

// Decode appends an event's rows. An update is two of them.
func (d *Decoder) Decode(ctx context.Context, r *Rows) (err error) {
	defer mysql.Recover(&err)
	if r.Table != d.mapped {
		if err := d.adopt(ctx, r.Table); err != nil {
			return err
		}
	}
	if err := d.checkWhole(r); err != nil {
		return err
	}
	data := r.data
	if r.compressed {
		if data, err = protocol.DecompressMariadbData(data); err != nil {
			return errors.Join(mysql.ErrMalformed, err)
		}
	}
	for kind := r.kind; len(data) > 0; {
		if r.partial && kind == table.UpdateAfter {
			if data[0] != 0 {
				return Inexact("a session logged only part of a JSON value of %s; it must have binlog_row_value_options = ''", d.layout.Name)
			}
			data = data[1:]
		}
		if data, err = d.image(data, kind); err != nil {
			return err
		}
		if kind == table.UpdateBefore || kind == table.UpdateAfter {
			kind = table.UpdateBefore + table.UpdateAfter - kind
		}
	}
	return nil
}

func (d *Decoder) image(data []byte, kind table.Kind) (_ []byte, err error) {
	size := (len(d.values) + 7) / 8
	nulls, data := data[:size], data[size:]
	for i, decode := range d.values {
		if nulls[uint(i)/8]&(1<<(uint(i)%8)) == 0 {
			if data, err = decode(data); err != nil {
				return nil, d.explain(i, err)
			}
		} else if i < len(d.Rows.Columns) {
			d.Rows.Columns[i].Null()
		}
	}
	d.Rows.End(kind)
	return data, nil
}

func (d *Decoder) explain(column int, err error) error {
	if database.Passes(err) {
		return err
	}
	return database.Unreadable(d.Rows, column, err)
}

func (d *Decoder) checkWhole(r *Rows) error {
	if r.columns != len(d.values) {
		return mysql.ErrMalformed
	}
	for _, present := range r.present {
		for i, bits := range present {
			if missing := ^bits; missing != 0 && (i*8+8 <= r.columns || missing<<(8-r.columns%8) != 0) {
				return Inexact("a session logged only some columns of a row of %s; it must have binlog_row_image = FULL", d.layout.Name)
			}
		}
	}
	return nil
}

func mayBeHashed(index mysql.Index) bool { return index.Unique && index.Name != mysql.Primary }

// adopt checks a table map against the layout as far as it tells, and chooses the decoders.
func (d *Decoder) adopt(ctx context.Context, m *TableMap) error {
	columns, optional := m.parse()
	names := optionalFields(optional)[namesField]
	unexpected := func(what string) error {
		return Inexact("the binlog's rows of %s do not fit the columns that the job knows (%s); the table was altered with sql_log_bin = 0", m.Name, what)
	}
	d.mapped, d.values = nil, make([]mysql.Decoder, len(columns))
	for i, s := range columns {
		if i >= len(d.layout.Columns) {
			if !d.server.MariaDB || s.kind != protocol.MYSQL_TYPE_LONGLONG || !slices.ContainsFunc(d.layout.Indexes, mayBeHashed) {
				return unexpected("they have more")
			}
			d.values[i] = func(data []byte) ([]byte, error) { return data[8:], nil } // the hidden hash of a long unique index
			continue
		}
		c := &d.layout.Columns[i]
		if len(names) > 0 {
			var name []byte
			if name, names = mysql.CutCounted(names); !strings.EqualFold(string(name), c.Name) {
				return unexpected(fmt.Sprintf("they have %s in place of %s", name, c.Name))
			}
		}
		if s.kind == protocol.MYSQL_TYPE_TIMESTAMP || s.kind == protocol.MYSQL_TYPE_DATETIME || s.kind == protocol.MYSQL_TYPE_TIME {
			return sdk.Permanent(fmt.Errorf("the column %s of %s has the format of MySQL 5.5; run ALTER TABLE ... FORCE, then start with --fresh", c.Name, m.Name))
		}
		if d.values[i] = d.value(ctx, c, s, i); d.values[i] == nil {
			return unexpected(c.Name + " has another type")
		}
	}
	if len(columns) < len(d.layout.Columns) {
		return unexpected("they have fewer")
	}
	d.mapped = m
	return nil
}
