package query

import (
	"slices"
	"strings"

	"nexus/table"
)

// MaxDepth bounds how deeply expressions nest. A chain such as a OR b OR c counts as one level.
const MaxDepth = 500

// Form is the form of an Expr.
type Form uint8

// The forms. Operators and CASE are calls too.
const (
	Null Form = iota
	Bool
	Number
	String
	// Path is a column, and then fields or keys inside it.
	Path
	Call
	// Cast converts its one argument to Type. Text is CAST or TRY_CAST.
	Cast
)

// Expr is an expression.
type Expr struct {
	Form Form
	// Text is a literal, or the name of a call in capitals.
	Text  string
	Names []string
	Args  []*Expr
	Type  table.Type
	At    int

	depth int
}

// Calls that have syntax of their own, and whose arguments need a word.
const (
	// Searched has conditions and results in turn, and then the ELSE.
	Searched = "CASE"
	// Simple is Searched with a first argument to compare with.
	Simple = "CASE OF"
	// Member takes a field, key or element.
	Member = "[]"
	// Interval is an amount and a unit.
	Interval = "INTERVAL"
)

// NewCall makes a call.
func NewCall(name string, args ...*Expr) *Expr { return &Expr{Form: Call, Text: name, Args: args} }

// NewString makes a string literal.
func NewString(text string) *Expr { return &Expr{Form: String, Text: text} }

// NewColumn makes a reference to a column.
func NewColumn(name string) *Expr { return &Expr{Form: Path, Names: []string{name}} }

func (p *Parser) call(at int, name string, args ...*Expr) *Expr {
	e := &Expr{Form: Call, Text: name, Args: args, At: at}
	for _, arg := range args {
		e.depth = max(e.depth, arg.depth+1)
	}
	p.limit(at, e.depth)
	return e
}

func (p *Parser) limit(at, depth int) {
	if depth > MaxDepth {
		p.Fail(Errorf(at, "the expression is nested more than %d deep", MaxDepth).Suggest("split it over several queries"))
	}
}

// nested guards a call that can recur.
func (p *Parser) nested(parse func() *Expr) *Expr {
	p.depth++
	defer func() { p.depth-- }()
	p.limit(p.At, p.depth)
	return parse()
}

// Expression reads an expression.
func (p *Parser) Expression() *Expr {
	return p.nested(func() *Expr { return p.chain("OR", func() *Expr { return p.chain("AND", p.negation) }) })
}

func (p *Parser) chain(operator string, operand func() *Expr) *Expr {
	operands := []*Expr{operand()}
	at := p.At
	for p.Eat(operator) {
		operands = append(operands, operand())
	}
	if len(operands) == 1 {
		return operands[0]
	}
	return p.call(at, operator, operands...)
}

func (p *Parser) negation() *Expr {
	if at := p.At; p.Eat("NOT") {
		return p.call(at, "NOT", p.nested(p.negation))
	}
	e := p.concatenation()
	for next := p.predicate(e); next != nil; next = p.predicate(e) {
		e = next
	}
	return e
}

// predicate returns nil if nothing compares the operand.
func (p *Parser) predicate(left *Expr) (e *Expr) {
	at, negated := p.At, p.Eat("NOT")
	switch {
	case !negated && p.Is("=", "==", "<>", "!=", "<", "<=", ">", ">="):
		operator := strings.NewReplacer("==", "=", "!=", "<>").Replace(p.Take().Text)
		return p.call(at, operator, left, p.concatenation())
	case !negated && p.Eat("IS"):
		negated = p.Eat("NOT")
		switch {
		case p.Eat("DISTINCT FROM"):
			e, negated = p.call(at, "SAME", left, p.concatenation()), !negated
		case p.Is("TRUE", "FALSE"):
			e = p.call(at, "SAME", left, p.primary())
		default:
			p.Expect("NULL")
			e = p.call(at, "IS NULL", left)
		}
	case p.Eat("IN"):
		p.Expect("(")
		e = p.call(at, "IN", append([]*Expr{left}, p.list(")")...)...)
	case p.Eat("BETWEEN"):
		low := p.concatenation()
		p.Expect("AND")
		e = p.call(at, "BETWEEN", left, low, p.concatenation())
	case p.Eat("LIKE"):
		if e = p.call(at, "LIKE", left, p.concatenation()); p.Eat("ESCAPE") {
			e.Args = append(e.Args, p.primary())
		}
	case p.Eat("RLIKE"), p.Eat("REGEXP"):
		e = p.call(at, "REGEXP_LIKE", left, p.concatenation())
	case negated:
		p.Unexpected("IN, BETWEEN or LIKE")
	}
	if negated && e != nil {
		return p.call(at, "NOT", e)
	}
	return e
}

func (p *Parser) concatenation() *Expr {
	return p.chain("||", func() *Expr {
		return p.leftToRight(func() *Expr { return p.leftToRight(p.signed, "*", "/", "%") }, "+", "-")
	})
}

func (p *Parser) leftToRight(operand func() *Expr, operators ...string) *Expr {
	e := operand()
	for p.Is(operators...) {
		operator := p.Take()
		e = p.call(operator.At, operator.Text, e, operand())
	}
	return e
}

func (p *Parser) signed() *Expr {
	if !p.Is("-", "+") {
		return p.postfix(p.primary())
	}
	sign := p.Take()
	if p.Kind == NumberToken {
		return &Expr{Form: Number, Text: strings.TrimPrefix(sign.Text, "+") + p.Take().Text, At: sign.At}
	}
	return p.call(sign.At, "UNARY "+sign.Text, p.nested(p.signed))
}

func (p *Parser) postfix(e *Expr) *Expr {
	for {
		switch at := p.At; {
		case p.Eat("["):
			e = p.call(at, Member, e, p.Expression())
			p.Expect("]")
		case p.Eat("AT TIME ZONE"):
			e = p.call(at, "AT TIME ZONE", e, p.primary())
		case p.Eat("."):
			if name := p.Name(); e.Form == Path {
				e.Names = append(e.Names, name.Text)
				p.limit(at, len(e.Names))
			} else {
				e = p.call(at, Member, e, &Expr{Form: String, Text: name.Text, At: name.At})
			}
		default:
			return e
		}
	}
}

func (p *Parser) list(closer string) (items []*Expr) {
	for more := !p.Is(closer); more; more = p.Eat(",") {
		items = append(items, p.Expression())
	}
	p.Expect(closer)
	return items
}

// reserved words cannot be a column or an alias without quotes.
var reserved = strings.Fields("SELECT FROM WHERE AND OR NOT AS CASE WHEN THEN ELSE END IN IS LIKE BETWEEN LATERAL UNION JOIN ON HAVING DISTINCT")

var literalTypes = map[string]table.TypeID{"DATE": table.Date, "TIME": table.Time, "TIMESTAMP": table.Timestamp, "TIMESTAMPTZ": table.TimestampTZ}

func (p *Parser) primary() *Expr {
	word := ""
	if p.Kind == Word {
		word = strings.ToUpper(p.Text)
	}
	at := p.At
	switch {
	case p.Kind == NumberToken:
		return &Expr{Form: Number, Text: p.Take().Text, At: at}
	case p.Kind == StringToken:
		return &Expr{Form: String, Text: p.Take().Text, At: at}
	case p.Eat("( SELECT"):
		p.Fail(Errorf(at, "a query cannot stand for a value"))
	case p.Eat("("):
		e := p.Expression()
		p.Expect(")")
		return e
	case p.Eat("NULL"):
		return &Expr{Form: Null, At: at}
	case p.Eat("TRUE"), p.Eat("FALSE"):
		return &Expr{Form: Bool, Text: word, At: at}
	case p.Eat("CASE"):
		return p.cases(at)
	case p.Kind != QuotedName && (word == "" || slices.Contains(reserved, word)):
		p.Unexpected("a value")
	}
	name := p.Take()
	switch id, typed := literalTypes[word]; {
	case word != "" && p.Eat("("):
		return p.function(at, word)
	case (word == "ARRAY" || word == "MAP") && p.Eat("["):
		return p.call(at, word, p.list("]")...)
	case typed && p.Kind == StringToken:
		return &Expr{Form: Cast, Text: "CAST", Type: table.Of(id), Args: []*Expr{p.primary()}, At: at}
	case word == Interval && (p.Kind == StringToken || p.Kind == NumberToken):
		return p.call(at, Interval, &Expr{Form: Number, Text: strings.TrimSpace(p.Take().Text), At: at}, p.unit())
	case slices.Contains([]string{"CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP", "LOCALTIMESTAMP"}, word):
		return p.call(at, word)
	}
	return &Expr{Form: Path, Names: []string{name.Text}, At: at}
}

func (p *Parser) unit() *Expr {
	if p.Kind == StringToken {
		return p.primary()
	}
	name := p.Name()
	return &Expr{Form: String, Text: name.Text, At: name.At}
}

func (p *Parser) cases(at int) *Expr {
	name := Searched
	var args []*Expr
	if !p.Is("WHEN") {
		name, args = Simple, []*Expr{p.Expression()}
	}
	for p.Expect("WHEN"); p.Err == nil; {
		args = append(args, p.Expression())
		p.Expect("THEN")
		if args = append(args, p.Expression()); !p.Eat("WHEN") {
			break
		}
	}
	otherwise := &Expr{Form: Null, At: at}
	if p.Eat("ELSE") {
		otherwise = p.Expression()
	}
	p.Expect("END")
	return p.call(at, name, append(args, otherwise)...)
}

// function reads the arguments of a call, after its bracket.
func (p *Parser) function(at int, name string) *Expr {
	var args []*Expr
	switch name {
	case "CAST", "TRY_CAST":
		e := p.call(at, name, p.Expression())
		p.Expect("AS")
		e.Form, e.Type = Cast, p.Type()
		p.Expect(")")
		return e
	case "EXTRACT":
		args = append(args, p.unit())
		p.Expect("FROM")
	case "TRIM":
		return p.trim(at)
	case "POSITION":
		if args = append(args, p.nested(p.concatenation)); !p.Eat("IN") {
			p.Expect(",")
		}
	case "SUBSTRING":
		args = append(args, p.Expression())
		for p.Eat(",") || p.Eat("FROM") || p.Eat("FOR") {
			args = append(args, p.Expression())
		}
	case "COUNT", "SUM", "AVG", "MIN", "MAX", "APPROX_COUNT_DISTINCT":
		return p.aggregate(at, name)
	}
	return p.call(at, name, append(args, p.list(")")...)...)
}

func (p *Parser) trim(at int) *Expr {
	name := "TRIM"
	if p.Is("BOTH", "LEADING", "TRAILING") {
		name = map[string]string{"BOTH": "TRIM", "LEADING": "LTRIM", "TRAILING": "RTRIM"}[strings.ToUpper(p.Take().Text)]
		p.Eat("FROM")
	}
	args := []*Expr{p.Expression()}
	if p.Eat("FROM") {
		args = []*Expr{p.Expression(), args[0]}
	} else if p.Eat(",") {
		args = append(args, p.Expression())
	}
	p.Expect(")")
	return p.call(at, name, args...)
}
