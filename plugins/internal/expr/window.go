package expr

import (
	"context"
	"errors"
	"slices"
	"strings"

	"nexus/query"
	"nexus/sdk"
	"nexus/table"
)

// The columns that a window adds. Its time is its last millisecond.
const windowStart, windowEnd, windowTime = "window_start", "window_end", "window_time"

// eventTime is the column that holds a row's time on its way to an aggregate. No star stands for it.
const eventTime = query.ComputedKey + "time"

// window deals rows into spans of time, in microseconds.
type window struct {
	time                *node
	size, slide, offset int64
	// processing says that the time is the job's own clock.
	processing bool
	out        *table.Table
}

// Interval returns the microseconds of an INTERVAL of a fixed length.
func Interval(e *query.Expr) (int64, *query.Error) {
	n, err := (&scope{table: table.New("")}).compile(e)
	if err != nil {
		return 0, asFault(err)
	}
	u := units[strings.TrimSuffix(strings.ToUpper(n.unit), "S")]
	if u.micros > 0 && n.value != nil && !n.value.null(0) {
		if micros, ok := multiply(n.value.int(0), u.micros); ok && max(micros, -micros) < mostMicros/100 {
			return micros, nil
		}
	}
	return 0, query.Errorf(e.At, "this is no fixed span of time").Suggest("write one such as INTERVAL '15' SECOND, in MILLISECOND to WEEK")
}

// isClock reports whether an expression is PROCTIME(), or a column that holds it.
func (s *scope) isClock(e *query.Expr, n *node) bool {
	return e.Form == query.Call && e.Text == "PROCTIME" || n.input >= 0 && s.table.Columns[n.input].Clock
}

func (s *scope) window(spec *query.Window) (_ *window, fault *query.Error) {
	const mostWindows = 1000
	w := &window{}
	var err error
	if w.time, err = s.compile(spec.Time); err != nil {
		return nil, asFault(err)
	}
	if w.processing = s.isClock(spec.Time, w.time); w.time.ID != table.Timestamp && w.time.ID != table.TimestampTZ {
		return nil, query.Errorf(spec.Time.At, "a window needs a timestamp, not %s", w.time.Type).Suggest("convert it with CAST, or write PROCTIME()")
	}
	for _, span := range []struct {
		from *query.Expr
		to   *int64
	}{{spec.Size, &w.size}, {spec.Size, &w.slide}, {spec.Slide, &w.slide}, {spec.Offset, &w.offset}} {
		if span.from != nil && fault == nil {
			*span.to, fault = Interval(span.from)
		}
	}
	switch {
	case fault != nil:
		return nil, fault
	case w.slide <= 0 || w.size < w.slide:
		return nil, query.Errorf(spec.At, "a window's size must be positive, and at least its slide").Suggest("HOP takes the slide first")
	case w.size/w.slide > mostWindows:
		return nil, query.Errorf(spec.At, "each row would be in more than %d windows", mostWindows).Suggest("slide further")
	}
	w.out = s.table.Project(s.table.All(), nil)
	for _, name := range []string{windowStart, windowEnd, windowTime, eventTime} {
		// Those of an earlier window give way.
		if i := s.table.Index(name); i >= 0 {
			w.out.Columns[i].Name, w.out.Columns[i].ID = query.ComputedKey+name, query.ComputedKey+name
		}
		w.out.Columns = append(w.out.Columns, table.Column{Name: name, Type: w.time.Type, NotNull: true, Volatile: w.time.volatile})
	}
	if w.size > w.slide {
		w.out.PrimaryKey, w.out.Constraints = table.Key{}, nil
	}
	return w, nil
}

// last returns the start of the last window that a time is in.
func (w *window) last(time int64) int64 { return floorTo(time-w.offset, w.slide) + w.offset }

// apply emits a batch once for each of a row's windows.
func (w *window) apply(_ context.Context, b table.Batch, out sdk.Output) error {
	f := frameOf(b, itself)
	times := w.time.eval(f, nil)
	for row := 0; times.HasNulls() && row < f.rows; row++ {
		if times.null(row) {
			f.fail(row, errors.New("it has no time, so it is in no window; leave it out in an earlier query, or use COALESCE"))
		}
	}
	rows, err := f.passing(b, "", out, nil)
	for back := int64(0); err == nil && back < w.size; back += w.slide {
		rows = slices.DeleteFunc(rows, func(row int32) bool { return w.last(times.int(int(row)))-back+w.size <= times.int(int(row)) })
		if len(rows) == 0 {
			break
		}
		var added [4][]int64
		for _, row := range rows {
			time := times.int(int(row))
			start := w.last(time) - back
			for i, value := range [...]int64{start, start + w.size, start + w.size - 1000, time} {
				added[i] = append(added[i], value)
			}
		}
		part := b.Keep(rows)
		arrays := slices.Clip(part.Rows.Columns())
		for _, values := range added {
			column := table.NewBuilder(w.time.Type)
			column.Ints(values)
			arrays = append(arrays, column.Finish())
		}
		part.Table, part.Rows = w.out, table.NewBatch(w.out, arrays, len(rows)).Rows
		err = out.Emit(part)
	}
	return err
}
