package sqljob

import (
	"strings"

	"nexus/query"
)

// watermark reads what follows WATERMARK FOR.
func (c *converter) watermark(d *declaration, at int) {
	d.timed, d.lateness = c.Name().Text, "0s"
	c.Expect("AS")
	e := c.Expression()
	if e.Form == query.Call && e.Text == "-" && e.Args[1].Form == query.Call && e.Args[1].Text == query.Interval {
		amount, unit := e.Args[1].Args[0].Text, strings.TrimSuffix(strings.ToLower(e.Args[1].Args[1].Text), "s")
		d.lateness, e = amount+" "+unit+"s", e.Args[0]
	}
	if c.Err == nil && (e.Form != query.Path || !strings.EqualFold(e.Names[0], d.timed)) {
		c.refuse(at, "a WATERMARK must be its column less an interval").Suggest("write WATERMARK FOR %s AS %[1]s - INTERVAL '5' SECOND", d.timed)
	}
}

// tune gives the last transform, which is that of a query, the options for its aggregates.
func (c *converter) tune(s *query.Select) {
	b := c.transforms[len(c.transforms)-1]
	for _, o := range c.remembering {
		if s.Remembers() && (o.key != "idle_timeout" || s.HasWindow()) {
			b.options = append(b.options, o)
		}
	}
	time, d := s.WindowTime(), c.tables[strings.ToLower(s.Root().From.Text)]
	viewed := d != nil && d.view != nil // which may have renamed the column
	for d != nil && d.view != nil {
		d = c.tables[strings.ToLower(d.view.Root().From.Text)]
	}
	if time != nil && time.Form == query.Path && d != nil && d.timed != "" && (viewed || strings.EqualFold(time.Names[len(time.Names)-1], d.timed)) {
		b.set("lateness", quote(d.lateness), d.name.At)
	}
}
