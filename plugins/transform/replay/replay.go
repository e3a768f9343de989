// Package replay is the Replay transform, which turns dead letters back into rows.
package replay

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

	"nexus/plugins/internal/files"
	"nexus/plugins/internal/format"
	"nexus/plugins/internal/scalar"
	"nexus/sdk"
	"nexus/table"
)

// Plugin is the Replay transform.
var Plugin = func() sdk.Plugin {
	p := sdk.NewTransform("Replay", "Turns dead letters back into rows.", open)
	p.SpellRow = func(b table.Batch, row int) []byte {
		encoder := format.NewJSONEncoder(b.Table, scalar.Style{})
		encoder.Load(b.Slice(row, row+1))
		data, _ := encoder.Append(nil, 0) // JSON never fails
		return data
	}
	return p
}()

// Options are the options of the Replay transform.
type Options struct {
	format.TimeOptions
	Table     string        `option:"source_table_path" required:"true" doc:"Take the letters of this table, and leave out the others."`
	Stage     string        `option:"error_stage" required:"true" enum:"SOURCE,TRANSFORM,SINK" doc:"Take those of this stage. Their rows are as they came to it."`
	Schema    *sdk.Schema   `option:"schema" required:"true" summary:"true" doc:"The rows' columns. The table keeps its name unless this gives one."`
	Changelog bool          `option:"changelog" doc:"The rows may be updates and deletes."`
	Format    string        `option:"format" default:"json" enum:"json,csv,text,canal_json,debezium_json,maxwell_json" doc:"For SOURCE, the format that the source read."`
	Delimiter string        `option:"field_delimiter" default:"," doc:"Between the fields of csv and text."`
	Null      *string       `option:"null_format" doc:"The text of NULL in them. By default, an empty field without quotes."`
	Charset   files.Charset `option:"encoding" default:"UTF-8" doc:"The character set of original_bytes."`
}

type replay struct {
	Options
	env sdk.Env
	out *table.Table
}

func (o *Options) delimited() bool { return o.Format == "csv" || o.Format == format.Text }

func open(o Options, env sdk.Env) (sdk.Transform, error) {
	if o.Stage != "SOURCE" && o.Format != format.JSON {
		return nil, o.At("format").Errorf("the rows of the stage %s are JSON", o.Stage).Suggest("remove format")
	}
	if o.Delimiter == "" {
		return nil, o.At("field_delimiter").Errorf("the delimiter is empty").Suggest("write a character")
	}
	r := &replay{Options: o, env: env}
	unused := []string{"field_delimiter", "null_format", "date_format", "time_format", "datetime_format"}
	if o.delimited() {
		unused = nil
	} else if o.Format == format.JSON {
		unused = unused[:2]
	}
	for _, option := range unused {
		if o.Has(option) {
			env.Warn(o.At(option).Warnf("%q has no effect on %s", option, o.Format))
		}
	}
	columns, err := o.Schema.Declared()
	if err != nil {
		return nil, err
	}
	if r.out, err = o.Schema.Build(o.Table, columns); err != nil {
		return nil, err
	}
	if o.Schema.Table == "" {
		r.out.Name = table.ParseName(o.Table)
	}
	r.out.Changelog = o.Changelog || o.Format != format.JSON && !o.delimited()
	_, err = r.newDecoder(table.NewRows(r.out))
	return r, err
}

func (r *replay) newDecoder(rows *table.Rows) (format.MessageDecoder, error) {
	switch {
	case r.Format == format.JSON:
		return format.WholeRecords(format.NewJSONDecoder(r.Style(false), true, rows), rows), nil
	case !r.delimited():
		return format.NewMessageDecoder(&format.MessageOptions{Format: r.Format}, sdk.Pattern{}, rows)
	}
	dialect := format.Dialect{Field: r.Delimiter, Row: "\n", Null: r.Null, Style: r.Style(true)}
	if r.Format != format.Text {
		dialect.Quote = '"'
	}
	decoder, err := format.NewDelimitedDecoder(dialect, format.InOrder(len(rows.Columns)), rows)
	return format.WholeRecords(decoder, rows), err
}

// letters reads the columns of a batch of dead letters, whose types depend on where they were kept.
type letters struct {
	table.Batch
	vectors []table.Vector
}

func (l letters) column(name string, row int) *table.Vector {
	if i := l.Table.Index(name); i >= 0 && l.vectors[i].Type.ID != table.Null && !l.vectors[i].IsNull(row) {
		return &l.vectors[i]
	}
	return nil
}

func (l letters) text(name string, row int) []byte {
	if v := l.column(name, row); v != nil && v.Type.ID == table.String {
		if text := v.Bytes(row); len(text) > 0 {
			return slices.Clip(text)
		}
		return []byte{}
	}
	return nil
}

func (l letters) truncated(row int) bool {
	switch v := l.column(sdk.LetterTruncated, row); {
	case v == nil:
		return false
	case v.Type.ID == table.Boolean:
		return v.Bool(row)
	case v.Type.Integer():
		return v.Int(row) != 0
	}
	return string(l.text(sdk.LetterTruncated, row)) != "false"
}

func (r *replay) dataOf(l letters, row int) (data []byte, err error) {
	if l.truncated(row) {
		return nil, errors.New("the letter has only the start of its row, because of original_data_max_length; complete it, and set truncated to false")
	}
	if data = l.text(sdk.LetterText, row); data != nil {
		return data, nil
	}
	switch v := l.column(sdk.LetterBytes, row); {
	case v != nil && v.Type.ID == table.Bytes:
		data = v.Bytes(row)
	case v != nil && v.Type.ID == table.String:
		data, err = base64.StdEncoding.AppendDecode(nil, v.Bytes(row))
	default:
		return nil, errors.New("the letter does not have its row")
	}
	if err == nil && r.Charset.Encoding != nil {
		return r.Charset.Encoding.NewDecoder().Bytes(data)
	}
	return data, err
}

func (r *replay) Bind(_ context.Context, in *table.Table) ([]*table.Table, sdk.Apply, error) {
	for _, name := range []string{sdk.LetterStage, sdk.LetterTable, sdk.LetterKind, sdk.LetterText, sdk.LetterTruncated} {
		if in.Index(name) < 0 {
			return nil, nil, r.At("source_table_path").Errorf("table %s holds no dead letters: it has no column %s", in.Name, name).
				Suggest("read all the columns of an error handler's sink")
		}
	}
	return []*table.Table{r.out}, r.apply, nil
}

// origins is the Meta of the rows that letters have become.
type origins struct {
	of   letters
	rows []int
}

func (o origins) Origin(row int) string { return o.of.origin(o.rows[row]) }

func (l letters) origin(row int) string {
	return fmt.Sprintf("%s (first %s)", l.Origin(row), l.text(sdk.LetterOrigin, row))
}

func (r *replay) apply(_ context.Context, b table.Batch, out sdk.Output) error {
	l, rows, others := letters{b, b.Vectors()}, table.NewRows(r.out), r.env.Meters.Counter("other_letters")
	decode, err := r.newDecoder(rows)
	if err != nil {
		return err
	}
	var from, deletes []int
	for row := range b.Len() {
		if string(l.text(sdk.LetterTable, row)) != r.Table || string(l.text(sdk.LetterStage, row)) != r.Stage {
			others.Add(1)
			continue
		}
		kind := string(l.text(sdk.LetterKind, row))
		data, err := r.dataOf(l, row)
		if err == nil && !r.out.Changelog && kind != "" && kind != table.Insert.String() {
			err = fmt.Errorf("the row has the kind %s; set changelog = true, and give the schema a primaryKey", kind)
		}
		if err == nil {
			err = decode(data)
		}
		if err != nil {
			bad := sdk.BadRowOf(b, row, err)
			bad.Origin = l.origin(row)
			if err := out.Reject(bad); err != nil {
				return err
			}
		}
		for len(from) < rows.Len() {
			// Either half of an update may be alone, so each becomes the delete or insert that it amounts to.
			if kind == table.Delete.String() || kind == table.UpdateBefore.String() {
				deletes = append(deletes, len(from))
			}
			from = append(from, row)
		}
	}
	replayed := rows.Batch()
	if replayed.Meta = (origins{l, from}); deletes != nil {
		replayed.Kinds = slices.Repeat([]table.Kind{table.Insert}, replayed.Len())
	}
	for _, row := range deletes {
		replayed.Kinds[row] = table.Delete
	}
	return out.Emit(replayed)
}
