package expr

import (
	"strings"
	"time"

	"nexus/plugins/internal/scalar"
	"nexus/table"
)

func init() {
	define("FORMATDATETIME,DATE_FORMAT", 2, 2, formatTime)
	define("TO_CHAR", 1, 2, func(c *call) *node {
		if len(c.args) == 2 && !c.args[0].Numeric() {
			return formatTime(c)
		} else if len(c.args) == 2 {
			return c.refuse(1, "a number takes no format; use ROUND or CAST for its decimals")
		}
		c.spell(0)
		return c.args[0]
	})
	define("FROM_UNIXTIME", 1, 3, fromUnixTime)
	define("PARSEDATETIME,TO_DATE,TO_TIMESTAMP,IS_DATE", 1, 2, parseByPattern)
}

func uses(l *scalar.Layout, letters string) bool {
	return strings.ContainsFunc(letters, func(letter rune) bool { return l.Has(byte(letter)) })
}

const dayLetters, clockLetters = "yuMdEDQ", "HhkKamsS"

func formatTime(c *call) *node {
	layout, err := scalar.PrintLayout(c.literal(1))
	if err != nil {
		c.refuse(1, "%v", err)
	}
	n := c.temporal(0, uses(layout, dayLetters))
	id, zone := n.ID, n.zone
	return c.apply(kernel{result: text, start: appender(func(dst []byte, a []*arg, row int) ([]byte, error) {
		value, offset := a[0].int(row), 0
		if zone != nil {
			value, offset = scalar.WallClock(value, zone)
		}
		return layout.AppendAt(dst, id, value, offset), nil
	}).step})
}

func fromUnixTime(c *call) *node {
	c.as(0, bigint)
	c.otherwise(1, stringConstant("yyyy-MM-dd HH:mm:ss"))
	zone := time.Local
	if len(c.args) > 2 {
		zone = c.zone(2)
	}
	c.args[0] = c.apply(kernel{result: instant, each: func(out *table.Builder, a []*arg, row int) error {
		micros, err := scaleTime(a[0].int(row), scalar.MicrosPerSecond)
		out.Int(micros)
		return err
	}})
	c.args[0].zone = zone
	return formatTime(c)
}

// parseByPattern returns a date, a time or a timestamp, by the letters of the pattern.
func parseByPattern(c *call) *node {
	c.spell(0)
	var layout *scalar.Layout
	result := map[bool]table.Type{true: date, false: timestamp}[c.Text == "TO_DATE"]
	if len(c.args) > 1 {
		layout = &scalar.Layout{}
		if err := layout.UnmarshalText([]byte(c.literal(1))); err != nil {
			c.refuse(1, "%v", err)
		}
		switch {
		case uses(layout, "XxZ"):
			result = instant
		case c.Text == "TO_TIMESTAMP", uses(layout, dayLetters) && uses(layout, clockLetters):
			result = timestamp
		case uses(layout, dayLetters):
			result = date
		default:
			result = table.Of(table.Time)
		}
	}
	if c.Text == "IS_DATE" {
		k := predicate(func(a []*arg, row int) bool {
			_, err := scalar.ParseTime(result.ID, layout, a[0].text(row))
			return err == nil
		})
		k.seesNull = true
		return c.apply(k)
	}
	parse := scalar.NewParser(result, scalar.Style{Date: layout, Time: layout, Timestamp: layout})
	return c.apply(kernel{result: result, each: func(out *table.Builder, a []*arg, row int) error { return parse(out, a[0].text(row)) }})
}
