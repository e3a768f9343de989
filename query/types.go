package query

import (
	"strconv"
	"strings"

	"nexus/table"
)

var typeWords = map[string]table.TypeID{
	"STRING": table.String, "VARCHAR": table.String, "CHAR": table.String, "TEXT": table.String, "BOOLEAN": table.Boolean,
	"TINYINT": table.TinyInt, "BYTE": table.TinyInt, "SMALLINT": table.SmallInt, "INT": table.Int, "INTEGER": table.Int,
	"BIGINT": table.BigInt, "LONG": table.BigInt, "FLOAT": table.Float, "REAL": table.Float, "DOUBLE": table.Double,
	"DECIMAL": table.Decimal, "NUMERIC": table.Decimal, "DEC": table.Decimal, "BYTES": table.Bytes, "BINARY": table.Bytes, "VARBINARY": table.Bytes,
	"DATE": table.Date, "TIME": table.Time, "TIMESTAMP": table.Timestamp, "DATETIME": table.Timestamp,
	"TIMESTAMP_TZ": table.TimestampTZ, "TIMESTAMPTZ": table.TimestampTZ, "TIMESTAMP_LTZ": table.TimestampTZ,
	"ARRAY": table.Array, "MAP": table.Map, "ROW": table.Row,
}

// Type reads a type. A DECIMAL without a size has the precision 0, for its user to fill in. The
// lengths of strings and the digits of times are read and mean nothing, as in Flink.
func (p *Parser) Type() table.Type {
	p.depth++
	defer func() { p.depth-- }()
	id, known := typeWords[strings.ToUpper(p.Text)]
	if !known || p.Kind != Word || p.depth > MaxDepth {
		p.Unexpected("a type such as STRING, INT, DECIMAL(10, 2) or TIMESTAMP")
	}
	t, at := table.Of(id), p.Take().At
	if t.Nested() {
		return p.nestedType(t)
	}
	if p.Eat("PRECISION"); p.Eat("(") {
		precision, scale := p.size(), 0
		if p.Eat(",") {
			scale = p.size()
		}
		if p.Expect(")"); id == table.Decimal && (precision < 1 || precision > table.MaxPrecision || scale > precision) {
			p.Fail(Errorf(at, "a decimal has 1 to %d digits, and no more decimals than digits", table.MaxPrecision))
		} else if id == table.Decimal {
			t = table.DecimalOf(precision, scale)
		}
	}
	if p.Eat("WITHOUT TIME ZONE"); id == table.Timestamp && (p.Eat("WITH TIME ZONE") || p.Eat("WITH LOCAL TIME ZONE")) {
		return table.Of(table.TimestampTZ)
	}
	return t
}

func (p *Parser) size() int {
	n, err := strconv.Atoi(p.Text)
	if err != nil || p.Kind != NumberToken {
		p.Unexpected("a size")
	}
	p.Take()
	return n
}

// Sized gives a DECIMAL without a size the one that holds most values.
func Sized(t table.Type) table.Type {
	if t.ID == table.Decimal && t.Precision == 0 {
		return table.DecimalOf(38, 18)
	}
	return t
}

func (p *Parser) nestedType(t table.Type) table.Type {
	closer, at := ")", p.At
	if !p.Eat("(") {
		closer = ">"
		p.Expect("<")
	}
	var fields []table.Field
	for more := true; more; more = p.Eat(",") {
		var name string
		if t.ID == table.Row {
			name = p.Name().Text
		}
		fields = append(fields, table.Field{Name: name, Type: Sized(p.Type())})
		p.Eat("NOT NULL")
	}
	switch p.Expect(closer); {
	case t.ID == table.Row:
		return table.RowOf(fields...)
	case t.ID == table.Array && len(fields) == 1:
		return table.ArrayOf(fields[0].Type)
	case t.ID == table.Map && len(fields) == 2:
		return table.MapOf(fields[0].Type, fields[1].Type)
	}
	p.Fail(Errorf(at, "write ARRAY<type> or MAP<key type, value type>"))
	return table.Type{}
}
