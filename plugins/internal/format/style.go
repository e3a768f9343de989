package format

import (
	"nexus/plugins/internal/scalar"
	"nexus/sdk"
)

// TimeOptions are the options that say how dates and times are spelled.
type TimeOptions struct {
	sdk.Written
	Date     *scalar.Layout `option:"date_format" doc:"A Java pattern for dates, such as dd.MM.yyyy."`
	Time     *scalar.Layout `option:"time_format" doc:"A Java pattern for times, such as HH:mm."`
	DateTime *scalar.Layout `option:"datetime_format" doc:"A Java pattern for timestamps, such as yyyy/MM/dd HH:mm:ss."`
}

// Style returns the layouts. Delimited text has a space in its timestamps, and JSON a T.
func (o *TimeOptions) Style(delimited bool) scalar.Style {
	return scalar.Style{Date: o.Date, Time: o.Time, Timestamp: o.DateTime, SpaceBeforeTime: delimited}
}
