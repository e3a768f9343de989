package clickhouse

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"nexus/plugins/internal/scalar"
	"nexus/table"
)

// System is the name of ClickHouse in a table.Native.
const System = "clickhouse"

type kind uint8

const (
	// other types, such as JSON and Int256, travel as text, which the server prints and parses.
	other kind = iota
	nothing
	integer
	boolean
	float
	decimal
	text
	fixedText
	enum
	uuidKind
	ipv4
	ipv6
	date
	dateTime
	list
	mapping
	tuple
)

// Type is one of ClickHouse's types.
type Type struct {
	// Declared is how the server spells it.
	Declared string
	Nullable bool
	// Binary reads strings as bytes, and WallClock reads instants as their zone shows them.
	Binary, WallClock bool

	kind kind
	// base spells a scalar without Nullable and LowCardinality.
	base string
	// width is that of a scalar on the wire, or 0 where that varies.
	width            int
	signed           bool
	precision, scale int
	// zone is nil unless the type names one.
	zone    *time.Location
	names   map[int64]string
	numbers map[string]int64
	fields  []field
}

type field struct {
	name string
	*Type
}

var plainTypes = map[string]Type{
	"Nothing": {kind: nothing, width: 1}, "Bool": {kind: boolean, width: 1}, "String": {kind: text},
	"Int8": {kind: integer, width: 1, signed: true}, "Int16": {kind: integer, width: 2, signed: true},
	"Int32": {kind: integer, width: 4, signed: true}, "Int64": {kind: integer, width: 8, signed: true},
	"UInt8": {kind: integer, width: 1}, "UInt16": {kind: integer, width: 2}, "UInt32": {kind: integer, width: 4}, "UInt64": {kind: integer, width: 8},
	"Float32": {kind: float, width: 4}, "Float64": {kind: float, width: 8},
	"UUID": {kind: uuidKind, width: 16}, "IPv4": {kind: ipv4, width: 4}, "IPv6": {kind: ipv6, width: 16},
	"Date": {kind: date, width: 2}, "Date32": {kind: date, width: 4, signed: true},
	"DateTime": {kind: dateTime, width: 4}, "DateTime64": {kind: dateTime, width: 8, signed: true},
	"Enum8": {kind: enum, width: 1, signed: true}, "Enum16": {kind: enum, width: 2, signed: true},
	"FixedString": {kind: fixedText}, "Decimal": {kind: decimal, signed: true},
	"Array": {kind: list}, "Nested": {kind: list}, "Map": {kind: mapping}, "Tuple": {kind: tuple},
}

// ParseType reads a type as the server spells it. Whatever it does not know is read and written as text.
func ParseType(declared string) *Type {
	t := parseType(declared, 0)
	if t == nil {
		t = &Type{base: "String", Nullable: true}
	}
	t.Declared = declared
	return t
}

func parseType(spelled string, depth int) *Type {
	name, arguments := call(spelled)
	switch {
	case depth > table.MaxTypeDepth:
		return nil
	case len(arguments) == 1 && (name == "Nullable" || name == "LowCardinality"), len(arguments) == 2 && name == "SimpleAggregateFunction":
		t := parseType(arguments[len(arguments)-1], depth+1)
		if t != nil {
			t.Nullable = t.Nullable || name == "Nullable"
		}
		return t
	case name == "Nested":
		arguments = []string{"Tuple" + spelled[len(name):]}
	}
	t, known := plainTypes[name]
	if t.base = spelled; !known || !t.readArguments(arguments, depth) {
		return nil
	}
	return &t
}

func (t *Type) readArguments(arguments []string, depth int) (ok bool) {
	number := func(i int) int {
		if i >= len(arguments) {
			return -1
		}
		n, err := strconv.Atoi(arguments[i])
		if err != nil {
			return -1
		}
		return n
	}
	switch t.kind {
	case fixedText:
		t.width = number(0)
		return t.width > 0 && t.width < 1<<24
	case decimal:
		t.precision, t.scale, t.width = number(0), number(1), 4
		for _, most := range []int{9, 18, 38} {
			if t.precision > most {
				t.width *= 2
			}
		}
		return t.precision > 0 && t.precision <= table.MaxPrecision && t.scale >= 0 && t.scale <= t.precision
	case dateTime:
		if t.width == 8 {
			t.scale = number(0)
		}
		var err error
		if last := len(arguments) - 1; last >= 0 && strings.HasPrefix(arguments[last], "'") {
			t.zone, err = scalar.ParseZone(unquote(arguments[last]))
		}
		return err == nil && t.scale >= 0 && t.scale <= 9
	case enum:
		t.names, t.numbers = map[int64]string{}, map[string]int64{}
		for _, element := range arguments {
			name, rest := CutName(element)
			n, err := strconv.ParseInt(strings.TrimLeft(rest, "= "), 10, 8*t.width)
			if t.names[n], t.numbers[name] = name, n; err != nil {
				return false
			}
		}
		return len(arguments) > 0
	case list, mapping, tuple:
		return t.readFields(arguments, depth)
	}
	return true
}

// CutName takes a name, which may be in quotes, from the start of a text.
func CutName(spelled string) (name, rest string) {
	end := strings.IndexAny(spelled, " \t\n(")
	if spelled != "" && isQuote(spelled[0]) {
		end = quotedLength(spelled)
	} else if end < 0 || spelled[end] == '(' {
		return "", spelled
	}
	return unquote(spelled[:end]), strings.TrimSpace(spelled[end:])
}

func (t *Type) readFields(arguments []string, depth int) bool {
	for _, argument := range arguments {
		name, spelled := CutName(argument)
		if t.fields = append(t.fields, field{name, parseType(spelled, depth+1)}); t.fields[len(t.fields)-1].Type == nil {
			return false
		}
	}
	return len(arguments) > 0 && (t.kind == tuple || len(arguments) == map[kind]int{list: 1, mapping: 2}[t.kind])
}

// wire spells the type in which the values travel.
func (t *Type) wire() string {
	spelled := t.base
	if t.fields != nil {
		parts := make([]string, len(t.fields))
		for i, f := range t.fields {
			if parts[i] = f.wire(); f.name != "" {
				parts[i] = Quote(f.name) + " " + parts[i]
			}
		}
		spelled = map[kind]string{list: "Array(", mapping: "Map(", tuple: "Tuple("}[t.kind] + strings.Join(parts, ", ") + ")"
	}
	if t.Nullable {
		return "Nullable(" + spelled + ")"
	}
	return spelled
}

// selected spells a column so that it arrives in its wire type.
func (t *Type) selected(column string) string {
	switch {
	case t.kind == other:
		return fmt.Sprintf("if(isNull(%s), NULL, toString(%[1]s))", column)
	case strings.Contains(t.Declared, "LowCardinality("):
		return "CAST(" + column + " AS " + t.wire() + ")"
	}
	return column
}

// sameLayout reports whether the bytes of one type mean the same in another.
func (t *Type) sameLayout(u *Type) bool {
	return cmp.Or(t.kind, text) == cmp.Or(u.kind, text) && t.Nullable == u.Nullable && t.width == u.width && t.signed == u.signed && t.scale == u.scale &&
		(t.kind != enum || t.base == u.base) && slices.EqualFunc(t.fields, u.fields, func(a, b field) bool { return a.sameLayout(b.Type) })
}

// Comparable reports whether values can be keys: spelled in SQL, and told apart by their bytes.
func (t *Type) Comparable() bool { return t.kind > nothing && t.kind < list }

// Sortable reports whether a table can be cut into ranges of such a column.
func (t *Type) Sortable() bool { return t.Comparable() && t.kind != float && !t.Nullable }

// Counts reports whether the type holds versions.
func (t *Type) Counts() bool { return t.kind == integer && t.width == 8 }

// ReadLike has strings read as bytes, and instants as wall clocks, where another type has those.
func (t *Type) ReadLike(like table.Type) {
	t.Binary, t.WallClock = t.Binary || like.ID == table.Bytes, t.WallClock || like.ID == table.Timestamp
	for _, f := range like.Fields {
		t.ReadLike(f.Type)
	}
}

// Read returns the type that values are read as.
func (t *Type) Read() table.Type { return t.read(t) }

func (t *Type) read(column *Type) table.Type {
	switch t.kind {
	case nothing:
		return table.Of(table.Null)
	case boolean:
		return table.Of(table.Boolean)
	case integer:
		id := map[int]table.TypeID{1: table.TinyInt, 2: table.SmallInt, 4: table.Int, 8: table.BigInt}[t.width]
		if t.signed {
			return table.Of(id)
		} else if id == table.BigInt {
			return table.DecimalOf(20, 0)
		}
		return table.Of(id + 1)
	case float:
		return table.Of(map[int]table.TypeID{4: table.Float, 8: table.Double}[t.width])
	case decimal:
		return table.DecimalOf(t.precision, t.scale)
	case date:
		return table.Of(table.Date)
	case dateTime:
		if column.WallClock {
			return table.Of(table.Timestamp)
		}
		return table.Of(table.TimestampTZ)
	case list:
		return table.ArrayOf(t.fields[0].read(column))
	case mapping:
		return table.MapOf(t.fields[0].read(column), t.fields[1].read(column))
	case tuple:
		row := table.RowOf()
		for i, f := range t.fields {
			row.Fields = append(row.Fields, table.Field{Name: cmp.Or(f.name, fmt.Sprint("_", i+1)), Type: f.read(column)})
		}
		return row
	case text, fixedText:
		if column.Binary {
			return table.Of(table.Bytes)
		}
	}
	return table.Of(table.String)
}

// carrier returns the type that values are converted to before they are encoded.
func (t *Type) carrier(from table.Type) table.Type {
	read := t.read(&Type{Binary: from.ID == table.Bytes, WallClock: from.ID != table.TimestampTZ})
	if !read.Nested() || from.ID != read.ID || len(from.Fields) != len(read.Fields) {
		return read
	}
	for i, f := range t.fields {
		source := from.Fields[i]
		if named := slices.IndexFunc(from.Fields, func(other table.Field) bool { return other.Name == f.name }); named >= 0 {
			source = from.Fields[named]
		} else if f.name != "" {
			return read
		}
		read.Fields[i] = table.Field{Name: source.Name, Type: f.carrier(source.Type)}
	}
	return read
}

// Declare spells the type of a column that holds every value of c, as far as the server has one.
func (s *Server) Declare(c table.Column) string {
	if c.Native.System == System && ParseType(c.Native.Type).Nullable != c.NotNull {
		name, _ := call(c.Native.Type)
		if s.families[name] {
			return c.Native.Type
		}
	}
	return s.declare(c.Type, !c.NotNull)
}

func (s *Server) declare(t table.Type, nullable bool) string {
	first := func(choices ...string) string {
		return choices[max(0, slices.IndexFunc(choices, func(choice string) bool {
			name, _ := call(choice)
			return s.families[name]
		}))]
	}
	spelled := "String"
	switch t.ID {
	case table.Boolean:
		spelled = first("Bool", "UInt8")
	case table.TinyInt, table.SmallInt, table.Int, table.BigInt:
		spelled = fmt.Sprint("Int", 8<<(t.ID-table.TinyInt))
	case table.Float, table.Double:
		spelled = fmt.Sprint("Float", 32<<(t.ID-table.Float))
	case table.Decimal:
		if t.Precision <= 38 || s.families["Decimal256"] {
			spelled = fmt.Sprintf("Decimal(%d, %d)", t.Precision, t.Scale)
		}
	case table.Date:
		spelled = first("Date32", "Date")
	case table.Timestamp, table.TimestampTZ:
		spelled = first("DateTime64(6, 'UTC')", "DateTime('UTC')")
	case table.Array:
		return "Array(" + s.declare(t.Fields[0].Type, true) + ")"
	case table.Map:
		if s.families["Map"] {
			return "Map(" + s.declare(t.Fields[0].Type, false) + ", " + s.declare(t.Fields[1].Type, true) + ")"
		}
	case table.Row:
		fields := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			fields[i] = Quote(f.Name) + " " + s.declare(f.Type, true)
		}
		return "Tuple(" + strings.Join(fields, ", ") + ")"
	}
	if nullable {
		return "Nullable(" + spelled + ")"
	}
	return spelled
}
