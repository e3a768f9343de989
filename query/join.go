package query

import "cmp"

// Join is a JOIN that looks each row up in a table.
type Join struct {
	Table Token
	// Alias is the table's name if the query gives it no other.
	Alias string
	Left  bool
	// On are pairs of values that must be equal.
	On [][2]Operand
	At int
}

// ComputedKey starts the name of a column that holds one side of an ON, and that no star stands for.
const ComputedKey = "#"

// Operand is an expression with its text.
type Operand struct {
	*Expr
	Spelled string
}

func (p *Parser) joins() (joins []Join) {
	for p.Is("JOIN", "LEFT", "INNER") {
		j := Join{At: p.At}
		if j.Left = p.Eat("LEFT"); j.Left {
			p.Eat("OUTER")
		} else {
			p.Eat("INNER")
		}
		if p.Expect("JOIN"); p.Is("(") {
			p.Fail(Errorf(p.At, "a JOIN looks rows up in a table, not in a query").Suggest("make the query a view in the database"))
		}
		if j.Table = p.TableName(); p.Eat("FOR SYSTEM_TIME AS OF") {
			p.Expression() // the table is read as it is at the time
		}
		j.Alias = cmp.Or(p.alias(), j.Table.Text)
		p.Expect("ON")
		joins = append(joins, j)
		joins[len(joins)-1].On = p.equalities()
	}
	return joins
}

func (p *Parser) equalities() (pairs [][2]Operand) {
	operand := func() Operand {
		at := p.At
		e := p.nested(p.concatenation)
		return Operand{e, p.Since(at)}
	}
	for more := true; more; more = p.Eat("AND") {
		bracketed := p.Eat("(")
		for inside := true; inside; inside = bracketed && p.Eat("AND") {
			left := operand()
			if !p.Eat("=") {
				p.Fail(Errorf(p.At, "ON takes only equalities, joined by AND").Suggest("move other conditions to WHERE"))
			}
			pairs = append(pairs, [2]Operand{left, operand()})
		}
		if bracketed {
			p.Expect(")")
		}
	}
	return pairs
}

// Walk visits an expression and all of its parts.
func (e *Expr) Walk(visit func(*Expr)) {
	if e == nil {
		return
	}
	visit(e)
	for _, arg := range e.Args {
		arg.Walk(visit)
	}
}
