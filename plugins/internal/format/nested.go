package format

import (
	"bytes"
	"fmt"

	"nexus/plugins/internal/scalar"
	"nexus/table"
)

// In delimited text, the parts of a value at depth n are separated by the byte n+1, as in Hive: \x02
// inside a column, \x03 inside that. A map's key and value are separated by the next byte up.
const (
	firstNestedSeparator = 2
	lastNestedSeparator  = 8
)

func tooDeepForText(t table.Type) error {
	return fmt.Errorf("%s is nested deeper than delimited text has separators for; use json or parquet", t)
}

func lastSeparator(t table.Type, separator byte) byte {
	if t.ID == table.Map {
		return separator + 1
	}
	return separator
}

// textParser returns the parser of a value of any type in delimited text.
func textParser(t table.Type, d *Dialect, separator byte) (scalar.Parser, error) {
	if !t.Nested() {
		return scalar.NewParser(t, d.Style), nil
	}
	if lastSeparator(t, separator) > lastNestedSeparator {
		return nil, tooDeepForText(t)
	}
	parsers := make([]scalar.Parser, len(t.Fields))
	for i, f := range t.Fields {
		parse, err := textParser(f.Type, d, separator+1)
		if err != nil {
			return nil, err
		}
		isKey, isText := t.ID == table.Map && i == 0, f.Type.ID == table.String || f.Type.ID == table.Bytes
		parsers[i] = func(b *table.Builder, text []byte) error {
			if !isKey && (d.Null != nil && string(text) == *d.Null || len(text) == 0 && (d.Null == nil || !isText)) {
				b.Null()
				return nil
			}
			return parse(b, text)
		}
	}
	return func(b *table.Builder, text []byte) error {
		if t.ID == table.Row && bytes.Count(text, []byte{separator})+1 != len(parsers) {
			return mismatch(t, text, fmt.Sprintf("expected %d parts, separated by the byte %d", len(parsers), separator))
		}
		for i, rest, more := 0, text, len(text) > 0 || t.ID == table.Row; more; i++ {
			var part []byte
			part, rest, more = bytes.Cut(rest, []byte{separator})
			child := i % len(parsers)
			if t.ID == table.Map {
				var key []byte
				key, part, _ = bytes.Cut(part, []byte{separator + 1})
				if err := parsers[0](b.Children[0], key); err != nil {
					return err
				}
				child = 1
			}
			if err := parsers[child](b.Children[child], part); err != nil {
				return err
			}
		}
		b.Close()
		return nil
	}, nil
}

// textPrinter appends a value that may be NULL, or fails if it could not be read back.
type textPrinter func(dst []byte, v *table.Vector, i int) ([]byte, error)

func nestedPrinter(t table.Type, d *Dialect, separator byte) (textPrinter, error) {
	if t.Nested() && lastSeparator(t, separator) > lastNestedSeparator {
		return nil, tooDeepForText(t)
	}
	parts := make([]textPrinter, len(t.Fields))
	for i, f := range t.Fields {
		var err error
		if parts[i], err = nestedPrinter(f.Type, d, separator+1); err != nil {
			return nil, err
		}
	}
	printScalar := scalar.NewPrinter(t, d.Style)
	return func(dst []byte, v *table.Vector, i int) (_ []byte, err error) {
		if v.IsNull(i) {
			return d.appendNull(dst), nil
		}
		if !t.Nested() {
			start := len(dst)
			dst = printScalar(dst, v, i)
			for _, b := range dst[start:] {
				if b >= firstNestedSeparator && b <= separator {
					return dst, fmt.Errorf("%s holds a byte that separates nested values; use json or parquet", scalar.Quote(dst[start:]))
				}
			}
			return dst, nil
		}
		from, to := v.Range(i)
		for j := from; j < to; j++ {
			for c, part := range parts {
				if c > 0 {
					dst = append(dst, lastSeparator(t, separator))
				} else if j > from {
					dst = append(dst, separator)
				}
				if dst, err = part(dst, &v.Children[c], j); err != nil {
					return dst, err
				}
			}
		}
		return dst, nil
	}, nil
}

func (d *Dialect) appendNull(dst []byte) []byte {
	if d.Null != nil {
		return append(dst, *d.Null...)
	}
	return dst
}
