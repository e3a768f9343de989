package clickhouse

import (
	"errors"
	"math"
	"time"

	"nexus/plugins/internal/scalar"
)

var (
	errRange    = errors.New("it is out of range")
	errFraction = errors.New("it has too many decimals of a second")
	errSkipped  = errors.New("the clocks of the column's time zone skip it")

	// microsPerTick is by a DateTime64's scale, and ticksPerMicro by what that has above 6.
	microsPerTick = [...]int64{1e6, 1e5, 1e4, 1e3, 100, 10, 1}
	ticksPerMicro = [...]int64{1, 10, 100, 1000}
)

// calendar is the years that a server shows rightly. It would store others, and show the nearest.
type calendar struct {
	firstYear, lastYear int
	// lastShort is the last year of Date and DateTime, or 0 if their width is the limit.
	lastShort int
}

// days returns the first and the last day of a type.
func (c calendar) days(t *Type) (first, last int64) {
	if t.signed {
		first, _ = scalar.Days(c.firstYear, 1, 1)
		last, _ = scalar.Days(c.lastYear, 12, 31)
	} else if last = math.MaxUint16; c.lastShort > 0 {
		last, _ = scalar.Days(c.lastShort, 12, 31)
	}
	return first, last
}

func microsOf(ticks int64, scale int) (int64, error) {
	if scale > 6 {
		if per := ticksPerMicro[scale-6]; ticks%per == 0 {
			return ticks / per, nil
		}
		return 0, errors.New("it has nanoseconds, and Nexus holds microseconds; select it as toDateTime64(column, 6)")
	}
	if per := microsPerTick[scale]; ticks <= math.MaxInt64/per && ticks >= math.MinInt64/per {
		return ticks * per, nil
	}
	return 0, errRange
}

func ticksOf(micros int64, scale int) (int64, error) {
	if scale < 6 {
		if per := microsPerTick[scale]; micros%per == 0 {
			return micros / per, nil
		}
		return 0, errFraction
	}
	if per := ticksPerMicro[scale-6]; scale == 6 || micros <= math.MaxInt64/per && micros >= math.MinInt64/per {
		return micros * per, nil
	}
	return 0, errRange
}

// clock moves between instants and a zone's wall clock. It keeps the span of the last offset, since
// looking that up takes longer than all else that is done to a row.
type clock struct {
	zone             *time.Location
	from, to, offset int64
}

func (c *clock) remember(instant int64) {
	at := time.UnixMicro(instant).In(c.zone)
	_, seconds := at.Zone()
	start, end := at.ZoneBounds()
	c.from, c.to, c.offset = math.MinInt64, math.MaxInt64, int64(seconds)*scalar.MicrosPerSecond
	const margin = 2 * scalar.MicrosPerDay // so that the span holds for a wall clock too
	if !start.IsZero() {
		c.from = start.UnixMicro() + margin
	}
	if !end.IsZero() {
		c.to = end.UnixMicro() - margin
	}
}

func (c *clock) wall(instant int64) int64 {
	if instant <= c.from || instant >= c.to {
		c.remember(instant)
	}
	return instant + c.offset
}

func (c *clock) instant(wall int64) (int64, error) {
	if wall > c.from && wall < c.to {
		return wall - c.offset, nil
	}
	if instant := scalar.Instant(wall, c.zone); c.wall(instant) == wall {
		return instant, nil
	}
	return 0, errSkipped
}
