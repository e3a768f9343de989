package scalar

import (
	"fmt"
	"regexp"
	"strconv"
	"time"
	_ "time/tzdata" // a zone's name must work on a machine without a zone database
)

var zoneOffset = regexp.MustCompile(`^(?i:GMT|UTC|UT)?([-+ ])(\d\d?):?(\d\d)?$`)

// ParseZone reads a zone as Java names it: Asia/Shanghai, UTC, GMT+8 or +08:00.
func ParseZone(name string) (*time.Location, error) {
	if parts := zoneOffset.FindStringSubmatch(name); parts != nil {
		hours, _ := strconv.Atoi(parts[2])
		minutes, _ := strconv.Atoi(parts[3])
		seconds := (hours*60 + minutes) * 60
		if parts[1] == "-" {
			seconds = -seconds
		}
		return time.FixedZone(name, seconds), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" || name == "Local" {
		return nil, fmt.Errorf("there is no time zone %q; write one such as Asia/Shanghai, UTC or GMT+8", name)
	}
	return zone, nil
}
