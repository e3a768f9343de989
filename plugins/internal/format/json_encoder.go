package format

import (
	"encoding/base64"
	"math"
	"slices"

	"nexus/plugins/internal/scalar"
	"nexus/table"
)

// JSONEncoder spells rows as compact JSON objects.
type JSONEncoder struct {
	columns []jsonColumn
	end     string
}

type jsonColumn struct {
	spelled
	// prefix is "{" or ",", then the key and its colon. before adds the quotes of strings that are taken as they are.
	prefix, before []byte
	print          scalar.Printer
}

var jsonNull = padded("null")

// NewJSONEncoder returns an encoder of the rows of t.
func NewJSONEncoder(t *table.Table, style scalar.Style) *JSONEncoder {
	e := &JSONEncoder{}
	for i, c := range t.Columns {
		e.columns = append(e.columns, jsonColumn{prefix: jsonPrefix(i, c.Name), print: valuePrinter(c.Type, style)})
	}
	return e
}

func jsonPrefix(i int, name string) []byte {
	return padded(string(appendJSONString([]byte{"{,"[min(i, 1)]}, []byte(name))) + ":")
}

// Load implements Encoder.
func (e *JSONEncoder) Load(b table.Batch) {
	quote, vectors := "", b.Vectors()
	for i := range vectors {
		c, v := &e.columns[i], &vectors[i]
		c.before = append(append(c.before[:0], quote...), c.prefix...)
		if quote = ""; v.Type.ID == table.String && !v.HasNulls() && indexSpecial(v.Run()) == len(v.Run()) {
			c.keep(v)
			quote = `"`
		} else {
			c.spell(v, jsonNull, c.print)
		}
		c.before = slices.Grow(append(c.before, quote...), table.ShortValue)
	}
	e.end = quote + "}"
}

// Append implements Encoder. It never fails.
func (e *JSONEncoder) Append(dst []byte, row int) ([]byte, error) {
	for i := range e.columns {
		c := &e.columns[i]
		dst = table.AppendValue(table.AppendValue(dst, c.before), c.at(row))
	}
	return append(dst, e.end...), nil
}

// NewJSONPrinter returns a printer of single values as JSON. It takes NULL too.
func NewJSONPrinter(t table.Type, style scalar.Style) scalar.Printer {
	printValue := valuePrinter(t, style)
	return func(dst []byte, v *table.Vector, i int) []byte {
		if v.IsNull(i) {
			return append(dst, "null"...)
		}
		return printValue(dst, v, i)
	}
}

func valuePrinter(t table.Type, style scalar.Style) scalar.Printer {
	if t.Nested() {
		return nestedJSONPrinter(t, style)
	}
	bare := scalar.NewPrinter(t, style)
	quoted := func(dst []byte, v *table.Vector, i int) []byte { return append(bare(append(dst, '"'), v, i), '"') }
	switch {
	case t.ID == table.String:
		return func(dst []byte, v *table.Vector, i int) []byte { return appendJSONString(dst, v.Bytes(i)) }
	case t.ID == table.Bytes:
		return func(dst []byte, v *table.Vector, i int) []byte {
			return append(base64.StdEncoding.AppendEncode(append(dst, '"'), v.Bytes(i)), '"')
		}
	case t.ID == table.Float || t.ID == table.Double:
		return func(dst []byte, v *table.Vector, i int) []byte {
			if f := v.Float(i); math.IsNaN(f) || math.IsInf(f, 0) {
				return quoted(dst, v, i)
			}
			return bare(dst, v, i)
		}
	case t.ID < table.Date:
		return bare
	case style.Date == nil && style.Time == nil && style.Timestamp == nil:
		return quoted
	}
	return func(dst []byte, v *table.Vector, i int) []byte { return appendJSONString(dst, bare(nil, v, i)) }
}

func nestedJSONPrinter(t table.Type, style scalar.Style) scalar.Printer {
	parts, prefixes := make([]scalar.Printer, len(t.Fields)), make([][]byte, len(t.Fields))
	for i, f := range t.Fields {
		parts[i], prefixes[i] = NewJSONPrinter(f.Type, style), jsonPrefix(i, f.Name)
	}
	if t.ID == table.Row {
		return func(dst []byte, v *table.Vector, i int) []byte {
			for c, part := range parts {
				dst = part(table.AppendValue(dst, prefixes[c]), &v.Children[c], i)
			}
			return append(dst, '}')
		}
	}
	brackets, last := "[]", len(parts)-1
	if t.ID == table.Map {
		brackets = "{}"
	}
	return func(dst []byte, v *table.Vector, i int) []byte {
		dst = append(dst, brackets[0])
		from, to := v.Range(i)
		for j := from; j < to; j++ {
			if j > from {
				dst = append(dst, ',')
			}
			if t.ID == table.Map {
				start := len(dst)
				if dst = parts[0](dst, &v.Children[0], j); dst[start] != '"' { // a key is always a string
					dst = append(parts[0](append(dst[:start], '"'), &v.Children[0], j), '"')
				}
				dst = append(dst, ':')
			}
			dst = parts[last](dst, &v.Children[last], j)
		}
		return append(dst, brackets[1])
	}
}

var shortEscapes = [256]byte{'"': '"', '\\': '\\', '\n': 'n', '\r': 'r', '\t': 't', '\b': 'b', '\f': 'f'}

func appendJSONString(dst, text []byte) []byte {
	const hex = "0123456789ABCDEF"
	dst = append(dst, '"')
	for {
		n := indexSpecial(text)
		if dst = table.AppendValue(dst, text[:n]); n == len(text) {
			return append(dst, '"')
		}
		if c := text[n]; shortEscapes[c] != 0 {
			dst = append(dst, '\\', shortEscapes[c])
		} else {
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
		text = text[n+1:]
	}
}
