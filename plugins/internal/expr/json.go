package expr

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"unicode/utf8"

	"nexus/plugins/internal/format"
	"nexus/plugins/internal/scalar"
	"nexus/table"
)

// FromJSON is the call behind the JsonPath transform: a value, a path, and what to do about a failure.
// Its Type is the result's.
const FromJSON = "FROM JSON"

// What FromJSON does about a failure. With SkipRow, its error is a Skipped.
const (
	Fail      = "FAIL"
	SkipValue = "SKIP"
	SkipRow   = "SKIP_ROW"
)

// Skipped is the failure of a row that is to be left out.
type Skipped struct{ error }

func init() {
	define("GET_JSON_OBJECT", 2, 2, getJSONObject)
	define(FromJSON, 3, 3, fromJSON)
}

func getJSONObject(c *call) *node {
	c.signature(text)
	parse := func(written []byte) (*format.JSONPath, error) {
		path, err := format.ParseJSONPath(string(written))
		if err == nil && path.Many {
			err = errors.New("GET_JSON_OBJECT takes a path to one value; the JsonPath transform takes wildcards")
		}
		return path, err
	}
	if fixed := c.args[1].value; c.err == nil && fixed != nil && !fixed.null(0) {
		if _, err := parse(fixed.text(0)); err != nil {
			c.refuse(1, "%v", err)
		}
	}
	return c.apply(kernel{result: text, lenient: true, start: func(*frame) step {
		var finder format.JSONFinder
		var path *format.JSONPath
		var buffer []byte
		return func(out *table.Builder, a []*arg, row int) (err error) {
			if path == nil || !a[1].Constant {
				if path, err = parse(a[1].text(row)); err != nil {
					return err
				}
			}
			found, err := finder.Find(path, a[0].text(row))
			if err != nil || len(found) == 0 || string(found[len(found)-1]) == "null" {
				out.Null()
				return nil //nolint:nilerr // what is not JSON has no values
			}
			buffer = finder.AppendPlain(buffer[:0], found[len(found)-1])
			out.Bytes(buffer)
			return nil
		}
	}})
}

// documentPrinter spells a value as JSON. A row is the list of its fields, as in SeaTunnel.
func documentPrinter(t table.Type) scalar.Printer {
	if t.ID != table.Row {
		return format.NewJSONPrinter(t, scalar.Style{})
	}
	var fields []scalar.Printer
	for _, f := range t.Fields {
		fields = append(fields, format.NewJSONPrinter(f.Type, scalar.Style{}))
	}
	return func(dst []byte, v *table.Vector, i int) []byte {
		for c, field := range fields {
			dst = field(append(dst, "[,"[min(c, 1)]), &v.Children[c], i)
		}
		return append(dst, ']')
	}
}

func fromJSON(c *call) *node {
	written, way, from, to := c.literal(1), c.literal(2), c.args[0].Type, c.Type
	path, err := format.ParseJSONPath(written)
	if err != nil {
		c.refuse(1, "%v", err)
	}
	if !from.Nested() && from.ID != table.String && from.ID != table.Bytes {
		c.refuse(0, "a column of the type %s holds no JSON", from)
	}
	return c.apply(kernel{result: to, lenient: way == SkipValue, start: func(*frame) step {
		e := extractor{path: path, parse: format.NewJSONParser(to)}
		printDocument := documentPrinter(from)
		var document []byte
		return func(out *table.Builder, a []*arg, row int) error {
			if from.Nested() {
				document = printDocument(document[:0], &a[0].Vector, a[0].At(row))
			} else {
				document = a[0].text(row)
			}
			err := e.extract(out, document)
			if err == nil {
				return nil
			}
			if err = fmt.Errorf("%s in %s: %w", written, scalar.Quote(document), err); way == SkipRow {
				return Skipped{err}
			}
			return fmt.Errorf("%w; column_error_handle_way = SKIP makes it NULL", err)
		}
	}})
}

type extractor struct {
	format.JSONFinder
	path         *format.JSONPath
	parse        scalar.Parser
	list, buffer []byte
}

var errNoMatch = errors.New("there is no such value")

func (e *extractor) extract(out *table.Builder, document []byte) error {
	found, err := e.Find(e.path, document)
	if err != nil || len(found) == 0 && !e.path.Many {
		return cmp.Or(err, errNoMatch)
	}
	if e.path.Many {
		e.list = append(append(append(e.list[:0], '['), bytes.Join(found, []byte(","))...), ']')
		found = append(found, e.list)
	}
	value := found[len(found)-1]
	if out.Type.ID != table.String || string(value) == "null" {
		return e.parse(out, value)
	}
	if e.buffer = e.AppendPlain(e.buffer[:0], value); !utf8.Valid(e.buffer) {
		return errors.New("it is not UTF-8")
	}
	out.Bytes(e.buffer)
	return nil
}
