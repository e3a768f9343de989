package query

import (
	"slices"
	"strings"
)

// Select is a query over one table.
type Select struct {
	Items []Item
	// From is the table's name, unless it is the query Inner.
	From  Token
	Inner *Select
	Alias string
	Joins []Join
	Views []View
	Where *Expr
	// Window is that of FROM TABLE(TUMBLE(...)). One in GROUP BY is a call there.
	Window  *Window
	GroupBy []*Expr
	Having  *Expr
	At      int
}

// Item is one entry of the select list. Without an Expr, it is a star.
type Item struct {
	Expr *Expr
	// Name is the alias, or else the column's name or the expression's text. For a star, it is the table before it, if any.
	Name    string
	Aliased bool
	At      int
}

// View is a LATERAL VIEW EXPLODE.
type View struct {
	Array *Expr
	Name  string
	Outer bool
}

// Root returns the innermost query, which names the table.
func (s *Select) Root() *Select {
	for s.Inner != nil {
		s = s.Inner
	}
	return s
}

// Parse reads a text that is one query.
func Parse(text string) (*Select, *Error) {
	p := NewParser(text, nil)
	s := p.Select()
	if p.Eat(";"); p.Kind != End {
		p.Unexpected("the end of the query")
	}
	return s, p.Err
}

var unsupported = []string{"JOIN", "RIGHT", "FULL", "CROSS", "ORDER", "LIMIT", "UNION", "DISTINCT", "OVER"}

func (p *Parser) refuseUnsupported() {
	if p.Is(unsupported...) {
		p.Fail(Errorf(p.At, "%s is not supported here", strings.ToUpper(p.Text)).
			Suggest("do that in the source's or the target's database"))
	}
}

// Select reads a query.
func (p *Parser) Select() *Select {
	p.depth++
	defer func() { p.depth-- }()
	s := &Select{At: p.At}
	p.limit(p.At, p.depth)
	if p.Expect("SELECT"); p.Is("DISTINCT") {
		p.refuseUnsupported()
	}
	for more := true; more; more = p.Eat(",") {
		s.Items = append(s.Items, p.item())
	}
	if p.Expect("FROM"); p.Eat("(") {
		s.Inner = p.Select()
		p.Expect(")")
	} else if p.Eat("TABLE (") {
		p.windowed(s)
	} else {
		s.From = p.TableName()
	}
	if p.Is(",") {
		p.Fail(Errorf(p.At, "a query reads one table"))
	}
	s.Alias = p.alias()
	s.Joins = p.joins()
	for p.Eat("LATERAL VIEW") {
		view := View{Outer: p.Eat("OUTER")}
		p.Expect("EXPLODE (")
		view.Array = p.Expression()
		if p.Expect(")"); !p.Is("AS") {
			p.Name() // Hive names the view too
		}
		p.Expect("AS")
		view.Name = p.Name().Text
		s.Views = append(s.Views, view)
	}
	if p.Eat("WHERE") {
		s.Where = p.Expression()
	}
	for more := p.Eat("GROUP BY"); more; more = p.Eat(",") {
		s.GroupBy = append(s.GroupBy, p.Expression())
	}
	if p.Eat("HAVING") {
		s.Having = p.Expression()
	}
	p.refuseUnsupported()
	return s
}

// TableName reads a name that may have dots.
func (p *Parser) TableName() Token {
	name := p.Name()
	for p.Eat(".") {
		part := p.Name()
		name.Text, name.To = name.Text+"."+part.Text, part.To
	}
	return name
}

func (p *Parser) alias() string {
	if p.Eat("AS") {
		if p.Kind == StringToken {
			return p.Take().Text
		}
		return p.Name().Text
	}
	if p.Kind == QuotedName || p.Kind == Word && !p.startsClause() && !slices.Contains(reserved, strings.ToUpper(p.Text)) {
		return p.Take().Text
	}
	return ""
}

// startsClause reports whether a word that could be an alias is the start of a JOIN or of an unsupported clause.
func (p *Parser) startsClause() bool {
	ahead := *p
	ahead.Take()
	return p.Is("LEFT", "RIGHT", "INNER", "FULL", "CROSS") && ahead.Is("JOIN", "OUTER") || p.Is("GROUP", "ORDER") && ahead.Is("BY") ||
		p.Is("LIMIT") && ahead.Kind == NumberToken
}

func (p *Parser) item() Item {
	item, before := Item{At: p.At}, *p
	if p.Eat("*") {
		return item
	}
	if qualifier := p.Take(); p.Eat(". *") {
		item.Name = qualifier.Text
		return item
	}
	*p = before
	item.Expr = p.Expression()
	if item.Name = p.Since(item.At); item.Expr.Form == Path {
		item.Name = item.Expr.Names[len(item.Expr.Names)-1]
	}
	if p.Is("OVER") {
		p.refuseUnsupported()
	}
	if alias := p.alias(); alias != "" {
		item.Name, item.Aliased = alias, true
	}
	return item
}
