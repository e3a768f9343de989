package scalar

import (
	"errors"
	"time"

	"nexus/table"
)

// Microseconds in larger units.
const (
	MicrosPerSecond = 1_000_000
	MicrosPerDay    = secondsPerDay * MicrosPerSecond
	secondsPerDay   = 24 * 60 * 60

	daysPerEra      = 146097 // 400 years
	daysBeforeEpoch = 719468 // from 0000-03-01 to 1970-01-01
)

var (
	errNoSuchTime = errors.New("there is no such day or time")
	errNanos      = errors.New("times hold microseconds, so read the column as a string to keep finer digits")
	errHasZone    = errors.New("it has a zone offset, so declare the column as timestamp_tz")
	errNeedsZone  = errors.New("it has no zone offset, so declare the column as timestamp")
	errHasTime    = errors.New("it has a time of day, so declare the column as timestamp")
)

var monthLengths = [...]int{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}

// civil is a date and time as people write it.
type civil struct {
	year, month, day            int
	hour, minute, second, nanos int
	offset                      int // seconds east of UTC
	zoned                       bool
}

// value returns c as a column of the type stores it.
func (c *civil) value(id table.TypeID) (int64, error) {
	days, exists := Days(c.year, c.month, c.day)
	clock := int64((c.hour*60+c.minute)*60+c.second)*MicrosPerSecond + int64(c.nanos/1000)
	switch {
	case c.hour > 23 || c.minute > 59 || c.second > 59 || id != table.Time && !exists:
		return 0, errNoSuchTime
	case c.nanos%1000 != 0:
		return 0, errNanos
	case id == table.TimestampTZ && !c.zoned:
		return 0, errNeedsZone
	case id != table.TimestampTZ && c.offset != 0:
		return 0, errHasZone
	case id == table.Time:
		return clock, nil
	case id == table.Date && clock != 0:
		return 0, errHasTime
	case id == table.Date:
		return days, nil
	}
	return days*MicrosPerDay + clock - int64(c.offset)*MicrosPerSecond, nil
}

// splitValue returns a stored value as days since 1970 and microseconds since midnight.
func splitValue(id table.TypeID, value int64) (days, clock int64) {
	if id == table.Date {
		return value, 0
	}
	return SplitTimestamp(value)
}

// SplitTimestamp returns a timestamp as days since 1970 and microseconds since midnight.
func SplitTimestamp(value int64) (days, clock int64) {
	if days, clock = value/MicrosPerDay, value%MicrosPerDay; clock < 0 {
		return days - 1, clock + MicrosPerDay
	}
	return days, clock
}

// DateOf is the reverse of Days, in the form that Neri and Schneider gave it.
func DateOf(days int64) (year, month, day int) {
	const eras = 20_000 // enough to make any 32-bit day positive
	quarters := 4*uint64(days+daysBeforeEpoch+eras*daysPerEra) + 3
	inCentury := uint32(quarters%daysPerEra) | 3
	dayOfYear := inCentury % 1461 / 4
	monthAndDay := 2141*dayOfYear + 197913
	var nextYear int
	if dayOfYear >= 306 { // January and February
		nextYear = 1
	}
	year = int(quarters/daysPerEra)*100 + int(inCentury/1461) - eras*400 + nextYear
	return year, int(monthAndDay>>16) - 12*nextYear, int(monthAndDay&0xFFFF/2141) + 1
}

// Days returns a date as days since 1970, and whether the calendar has it.
func Days(year, month, day int) (int64, bool) {
	months := uint32((year+400)*12 + month - 3) // in years that start in March, which puts the leap day last
	years, sinceMarch := months/12, months%12
	days := int64(years*365+years/4-years/100+years/400+(153*sinceMarch+2)/5) + int64(day) - 1 - daysPerEra - daysBeforeEpoch
	if uint(month-1) < 12 && uint(day-1) < uint(monthLengths[month-1]) {
		return days, true
	}
	return days, month == 2 && day == 29 && year%4 == 0 && (year%100 != 0 || year%400 == 0)
}

// Weekday returns the day of the week of a date.
func Weekday(days int64) time.Weekday { return time.Weekday(((days+int64(time.Thursday))%7 + 7) % 7) }

// Instant reads a wall clock in a zone.
func Instant(micros int64, zone *time.Location) int64 {
	t := time.UnixMicro(micros).UTC()
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), zone).UnixMicro()
}

// WallClock shows an instant in a zone, and returns how many seconds that is east of UTC.
func WallClock(micros int64, zone *time.Location) (_ int64, offset int) {
	_, offset = time.UnixMicro(micros).In(zone).Zone()
	return micros + int64(offset)*MicrosPerSecond, offset
}
