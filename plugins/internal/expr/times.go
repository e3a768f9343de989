package expr

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"nexus/plugins/internal/scalar"
	"nexus/query"
	"nexus/sdk"
	"nexus/table"
)

func init() {
	for names, t := range map[string]table.Type{"CURRENT_DATE": date, "CURRENT_TIME": table.Of(table.Time), "CURRENT_TIMESTAMP,NOW,LOCALTIMESTAMP,PROCTIME": timestamp} {
		define(names, 0, 0, func(c *call) *node {
			return c.apply(kernel{result: t, volatile: true, start: func(f *frame) step {
				now, _ := scalar.WallClock(f.now.UnixMicro(), time.Local)
				return func(out *table.Builder, _ []*arg, _ int) error { return storeClock(out, now, false) }
			}})
		})
	}
	for _, name := range strings.Fields("YEAR QUARTER MONTH WEEK DAY_OF_MONTH DAY_OF_WEEK DAY_OF_YEAR HOUR MINUTE SECOND") {
		define(name, 1, 1, func(c *call) *node { return c.extract(0, name) })
	}
	define("EXTRACT", 2, 2, func(c *call) *node { return c.extract(1, strings.ToUpper(c.literal(0))) })
	define("DAYNAME", 1, 1, func(c *call) *node { return c.other("FORMATDATETIME", c.args[0], stringConstant("EEEE")) })
	define("MONTHNAME", 1, 1, func(c *call) *node { return c.other("FORMATDATETIME", c.args[0], stringConstant("MMMM")) })
	define("DATEADD,TIMESTAMPADD", 2, 3, dateAdd)
	define("DATEDIFF", 2, 3, dateDiff)
	define("DATE_TRUNC", 2, 2, dateTrunc)
	define(query.Interval, 2, 2, func(c *call) *node {
		c.as(0, bigint)
		amount := *c.args[0]
		amount.unit = c.literal(1)
		return &amount
	})
	define("AT TIME ZONE", 2, 2, atTimeZone)
}

const (
	microsPerMinute = 60 * scalar.MicrosPerSecond
	microsPerHour   = 60 * microsPerMinute
	// mostMicros is about 200,000 years.
	mostMicros = 6_300_000_000_000_000_000
)

var errFarTime = errors.New("the date is out of range")

func scaleTime(n, unit int64) (int64, error) {
	if n > mostMicros/unit || n < -mostMicros/unit {
		return 0, errFarTime
	}
	return n * unit, nil
}

// temporal checks that an argument is a date or a time, and returns it.
func (c *call) temporal(i int, needsDay bool) *node {
	switch n := c.args[i]; {
	case n.ID == table.Null, n.ID == table.String && n.value != nil:
		c.as(i, timestamp)
	case needsDay && !isDay(n.Type):
		c.wrongType(i, "a date or a timestamp")
	case !isTime(n.Type):
		c.wrongType(i, "a date or a time")
	}
	return c.args[i]
}

func dayOfYear(days int64) int64 {
	year, _, _ := scalar.DateOf(days)
	first, _ := scalar.Days(year, 1, 1)
	return days - first + 1
}

func isoWeekday(days int64) int64 { return int64(scalar.Weekday(days)+6)%7 + 1 }

// thursday returns the day that decides which year a week belongs to.
func thursday(days int64) int64 { return days - isoWeekday(days) + 4 }

func ofDate(part func(year, month, day int) int) func(int64) int64 {
	return func(days int64) int64 { return int64(part(scalar.DateOf(days))) }
}

var (
	yearOf   = ofDate(func(year, _, _ int) int { return year })
	dayParts = map[string]func(days int64) int64{
		"YEAR": yearOf, "DECADE": func(days int64) int64 { return yearOf(days) / 10 },
		"CENTURY": func(days int64) int64 { return (yearOf(days) + 99) / 100 }, "MILLENNIUM": func(days int64) int64 { return (yearOf(days) + 999) / 1000 },
		"QUARTER": ofDate(func(_, month, _ int) int { return (month + 2) / 3 }), "MONTH": ofDate(func(_, month, _ int) int { return month }),
		"DAY": ofDate(func(_, _, day int) int { return day }), "DOY": dayOfYear, "ISODOW": isoWeekday,
		"DOW":     func(days int64) int64 { return int64(scalar.Weekday(days)) },
		"WEEK":    func(days int64) int64 { return (dayOfYear(thursday(days)) + 6) / 7 },
		"ISOYEAR": func(days int64) int64 { return yearOf(thursday(days)) },
	}
	// clockParts gives the unit of a part, and the larger one that it is counted in.
	clockParts = map[string][2]int64{
		"HOUR": {microsPerHour, scalar.MicrosPerDay}, "MINUTE": {microsPerMinute, microsPerHour}, "SECOND": {scalar.MicrosPerSecond, microsPerMinute},
		"MILLISECOND": {1000, scalar.MicrosPerSecond}, "MICROSECOND": {1, scalar.MicrosPerSecond}, "MILLISECONDS": {1000, microsPerMinute}, "MICROSECONDS": {1, microsPerMinute},
	}
	partAliases = map[string]string{"DAY_OF_MONTH": "DAY", "DAY_OF_WEEK": "ISODOW", "DAY_OF_YEAR": "DOY", "DAYOFYEAR": "DOY", "DAYOFWEEK": "DOW"}
)

func (c *call) extract(i int, name string) *node {
	name = cmp.Or(partAliases[name], name)
	ofDay, ofClock := dayParts[name], clockParts[name]
	n, result := c.temporal(i, ofDay != nil), integer
	clock := n.clock()
	part := func(micros int64) int64 {
		days, rest := scalar.SplitTimestamp(micros)
		if ofDay != nil {
			return ofDay(days)
		}
		return rest % ofClock[1] / ofClock[0]
	}
	if name == "EPOCH" {
		clock, result = (&node{Type: n.Type}).clock(), bigint
		part = func(micros int64) int64 { return floorTo(micros, scalar.MicrosPerSecond) / scalar.MicrosPerSecond }
	} else if ofDay == nil && ofClock[0] == 0 {
		c.refuse(0, "there is no part %s; %s", name, sdk.Choose(name, slices.Concat(slices.Sorted(maps.Keys(dayParts)), slices.Sorted(maps.Keys(clockParts)), []string{"EPOCH"})))
	}
	var whole wholeStep
	if n.ID == table.Timestamp {
		whole = mapInts(i, part)
	}
	return c.apply(kernel{result: result, whole: whole, each: func(out *table.Builder, a []*arg, row int) error {
		out.Int(part(clock(a[i], row)))
		return nil
	}})
}

func floorTo(n, unit int64) int64 { return n - (n%unit+unit)%unit }

// unit is some months, or else some microseconds.
type unit struct{ months, micros int64 }

var units = map[string]unit{
	"YEAR": {months: 12}, "QUARTER": {months: 3}, "MONTH": {months: 1}, "WEEK": {micros: 7 * scalar.MicrosPerDay}, "DAY": {micros: scalar.MicrosPerDay},
	"HOUR": {micros: microsPerHour}, "MINUTE": {micros: microsPerMinute}, "SECOND": {micros: scalar.MicrosPerSecond},
	"MILLISECOND": {micros: 1000}, "MICROSECOND": {micros: 1},
}

func (u unit) wholeDays() bool { return u.micros%scalar.MicrosPerDay == 0 }

func (c *call) unit(i int) unit {
	c.otherwise(i, stringConstant("DAY"))
	name := strings.TrimSuffix(strings.ToUpper(c.literal(i)), "S")
	u, known := units[name]
	if !known {
		c.refuse(i, "there is no unit %s; %s", name, sdk.Choose(name, slices.Sorted(maps.Keys(units))))
		return units["DAY"]
	}
	return u
}

// moved makes a function that changes a wall clock, and keeps its zone.
func (c *call) moved(n *node, result table.Type, move func(micros int64, a []*arg, row int) (int64, error)) *node {
	clock, zone := n.clock(), n.zone
	changed := c.apply(kernel{result: result, each: func(out *table.Builder, a []*arg, row int) error {
		micros, err := move(clock(a[0], row), a, row)
		if zone != nil {
			micros = scalar.Instant(micros, zone)
		}
		return cmp.Or(err, storeClock(out, micros, false))
	}})
	changed.zone = zone
	return changed
}

// addMonths keeps the day, or takes the last of a shorter month.
func addMonths(micros, months int64) (int64, error) {
	const mostMonths = 12 * 200_000
	days, clock := scalar.SplitTimestamp(micros)
	year, month, day := scalar.DateOf(days)
	if months += int64(year*12 + month - 1); months < 0 || months > mostMonths {
		return 0, errFarTime
	}
	for ; ; day-- {
		if days, valid := scalar.Days(int(months/12), int(months%12)+1, day); valid {
			return days*scalar.MicrosPerDay + clock, nil
		}
	}
}

func dateAdd(c *call) *node {
	u := c.unit(2)
	n := c.temporal(0, u.wholeDays())
	c.as(1, bigint)
	result := n.Type
	if result.ID == table.Date && !u.wholeDays() {
		result = timestamp
	}
	if n.zone != nil && !u.wholeDays() { // an hour is an hour where clocks change too
		plain := *n
		plain.zone = nil
		sum := c.other("DATEADD", &plain, c.args[1], c.args[2])
		sum.zone = n.zone
		return sum
	}
	return c.moved(n, result, func(micros int64, a []*arg, row int) (int64, error) {
		amount, err := scaleTime(a[1].int(row), u.months+u.micros)
		if u.months > 0 && err == nil {
			return addMonths(micros, amount)
		}
		if sum, ok := add(micros, amount); ok && err == nil {
			return scaleTime(sum, 1)
		}
		return 0, errFarTime
	})
}

func addInterval(c *call) *node {
	moment, interval := c.args[0], c.args[1]
	if moment.unit != "" && c.Text == "+" {
		moment, interval = interval, moment
	}
	if moment.unit != "" {
		return c.refuse(-1, "an INTERVAL can only be added to a date or time, or taken from one")
	}
	amount := *interval
	amount.unit = ""
	return c.other("DATEADD", moment, c.other("UNARY "+c.Text, &amount), stringConstant(interval.unit))
}

// dateDiff counts whole units from the first value to the second. For days and longer units, only the dates count.
func dateDiff(c *call) *node {
	u := c.unit(2)
	x, y := c.temporal(0, u.wholeDays()), c.temporal(1, u.wholeDays())
	if isDay(x.Type) != isDay(y.Type) {
		c.refuse(-1, "a time of day cannot be compared with a date")
	}
	from, to := x.clock(), y.clock()
	if !u.wholeDays() {
		from, to = (&node{Type: x.Type}).clock(), (&node{Type: y.Type}).clock()
	}
	return c.apply(kernel{result: bigint, each: func(out *table.Builder, a []*arg, row int) error {
		start, end := from(a[0], row), to(a[1], row)
		if u.wholeDays() {
			start, end = floorTo(start, scalar.MicrosPerDay), floorTo(end, scalar.MicrosPerDay)
		}
		if u.months == 0 {
			span, ok := add(end, -start)
			if out.Int(span / u.micros); !ok {
				return errFarTime
			}
			return nil
		}
		const monthStep = 32
		place := ofDate(func(year, month, day int) int { return (year*12+month)*monthStep + day })
		out.Int((place(end/scalar.MicrosPerDay) - place(start/scalar.MicrosPerDay)) / monthStep / u.months)
		return nil
	}})
}

func dateTrunc(c *call) *node {
	if c.args[0].ID == table.String && isTime(c.args[1].Type) { // the order that other systems have
		c.args[0], c.args[1] = c.args[1], c.args[0]
	}
	u := c.unit(1)
	n := c.temporal(0, u.wholeDays())
	return c.moved(n, n.Type, func(micros int64, _ []*arg, _ int) (int64, error) {
		days, _ := scalar.SplitTimestamp(micros)
		switch {
		case u.months > 0:
			year, month, _ := scalar.DateOf(days)
			days, _ = scalar.Days(year, month-(month-1)%int(u.months), 1)
		case u.micros > scalar.MicrosPerDay:
			days -= isoWeekday(days) - 1
		default:
			return floorTo(micros, u.micros), nil
		}
		return days * scalar.MicrosPerDay, nil
	})
}

func (c *call) zone(i int) *time.Location {
	zone, err := scalar.ParseZone(c.literal(i))
	if err != nil {
		c.refuse(i, "%v", err)
		return time.UTC
	}
	return zone
}

// atTimeZone reads a wall clock in a zone, or has later functions show an instant there.
func atTimeZone(c *call) *node {
	n, zone := c.temporal(0, true), c.zone(1)
	clock := n.clock()
	zoned := *n
	if n.ID != table.TimestampTZ {
		zoned = *c.apply(kernel{result: instant, each: func(out *table.Builder, a []*arg, row int) error {
			out.Int(scalar.Instant(clock(a[0], row), zone))
			return nil
		}})
	}
	zoned.zone = zone
	return &zoned
}
