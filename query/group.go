package query

import (
	"slices"
	"strings"
)

// CountDistinct is the name of the call COUNT(DISTINCT x). COUNT(*) is a COUNT without arguments.
const CountDistinct = "COUNT DISTINCT"

// IsAggregate reports whether an expression is a call that sums up many rows.
func (e *Expr) IsAggregate() bool {
	return e.Form == Call && slices.Contains([]string{"COUNT", CountDistinct, "SUM", "AVG", "MIN", "MAX", "APPROX_COUNT_DISTINCT"}, e.Text)
}

// Aggregates reports whether a query sums up its own rows, whatever an inner one does.
func (s *Select) Aggregates() (found bool) {
	for _, item := range s.Items {
		item.Expr.Walk(func(e *Expr) { found = found || e.IsAggregate() })
	}
	return found || s.GroupBy != nil || s.Having != nil
}

// aggregate reads the arguments of one, after its bracket.
func (p *Parser) aggregate(at int, name string) *Expr {
	switch distinct := p.Eat("DISTINCT"); {
	case !distinct && name == "COUNT" && p.Eat("* )"):
		return p.call(at, name)
	case distinct && name == "COUNT":
		name = CountDistinct
	case distinct && (name == "SUM" || name == "AVG"):
		p.Fail(Errorf(at, "%s(DISTINCT ...) is not supported", name).Suggest("group by that value in a query before this one"))
	}
	e := p.call(at, name, p.Expression())
	p.Expect(")")
	return e
}

// Window is TUMBLE or HOP. A tumbling window has no Slide.
type Window struct {
	Time, Size, Slide, Offset *Expr
	At                        int
}

// NewWindow takes the intervals in Flink's order: for HOP the slide, then the size, then perhaps an offset.
func NewWindow(call *Expr) (*Window, *Error) {
	w, args := &Window{At: call.At}, call.Args
	if strings.HasPrefix(call.Text, "HOP") && len(args) > 1 {
		w.Slide, args = args[1], slices.Delete(slices.Clone(args), 1, 2)
	}
	if len(args) < 2 || len(args) > 3 {
		return w, Errorf(call.At, "%s takes a time and its intervals", call.Text).Suggest("write TUMBLE(time, size) or HOP(time, slide, size), each as INTERVAL '15' SECOND")
	}
	w.Time, w.Size, w.Offset = args[0], args[1], append(slices.Clip(args), nil)[2]
	return w, nil
}

// windowed reads FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(time), ...)), after its first bracket.
func (p *Parser) windowed(s *Select) {
	call := &Expr{Form: Call, Text: strings.ToUpper(p.Text), At: p.At}
	if !p.Eat("TUMBLE") && !p.Eat("HOP") {
		p.Fail(Errorf(p.At, "windows are TUMBLE or HOP"))
	}
	p.Expect("( TABLE")
	s.From = p.TableName()
	p.Expect(", DESCRIPTOR (")
	call.Args = []*Expr{p.Expression()}
	p.Expect(") ,")
	call.Args = append(call.Args, p.list(")")...)
	p.Expect(")")
	var fault *Error
	if s.Window, fault = NewWindow(call); fault != nil {
		p.Fail(fault)
	}
}

// IsWindow reports whether an expression of GROUP BY is a window.
func (e *Expr) IsWindow() bool { return e.Form == Call && (e.Text == "TUMBLE" || e.Text == "HOP") }

// Remembers reports whether the query or one inside it aggregates.
func (s *Select) Remembers() bool { return s != nil && (s.Aggregates() || s.Inner.Remembers()) }

// HasWindow reports whether the query or one inside it has a window.
func (s *Select) HasWindow() bool { return s.WindowTime() != nil }

// WindowTime returns the time of the first window in the query or one inside it, or nil.
func (s *Select) WindowTime() *Expr {
	switch {
	case s == nil:
		return nil
	case s.Window != nil:
		return s.Window.Time
	}
	if i := slices.IndexFunc(s.GroupBy, (*Expr).IsWindow); i >= 0 && len(s.GroupBy[i].Args) > 0 {
		return s.GroupBy[i].Args[0]
	}
	return s.Inner.WindowTime()
}
