package sql_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"nexus/plugins/transform/sql"
	"nexus/sdk"
	"nexus/sdk/sdktest"
	"nexus/table"
)

const readings = `id = int, k = string, n = bigint, d = "decimal(6, 2)", f = double, at = timestamp`

var someReadings = []string{
	`INSERT: 1, a, 9223372036854775807, 1.25, 1e30, "2024-01-01 00:00:01"`, `INSERT: 2, a, 5, 2.50, 1, "2024-01-01 00:00:14"`,
	`INSERT: 3, a, -7, null, -1e30, "2024-01-01 00:00:15"`, `INSERT: 4, null, null, -1.00, -0.5, "1969-12-31 23:59:59"`, `INSERT: 5, b, 5, -1.00, null, "2024-01-01 00:00:31"`,
}

func TestAggregates(t *testing.T) {
	const tumble, hop = "tumble(at, interval '15' second)", "(at, interval '10' second, interval '20' seconds)"
	for query, want := range map[string]string{
		"select k, count(*), count(d), sum(n), sum(d), avg(d), sum(f) from t group by k":                                                            "a|3|2|9223372036854775805|3.75|1.875|1; (null)|1|1|(null)|-1|-1|-0.5; b|1|1|5|-1|-1|(null)",
		"select min(k), max(k), min(n), max(d), min(f), min(at), avg(id), max(id > 9) from t":                                                       "a|b|-7|2.5|-1e+30|1969-12-31T23:59:59|3|false",
		"select min(cast(d as decimal(40, 2))), max(cast(d as decimal(30, 2))) from t":                                                              "-1|2.5",
		"select count(distinct n), count(distinct k), approx_count_distinct(d) from t":                                                              "3|2|3",
		"select count(*), sum(n) from t where id > 9":                                                                                               "0|(null)",
		"select k from t where id > 9 group by k":                                                                                                   "",
		"select upper(T.k) u, max(id) - min(id) span from t group by UPPER(k) having span > 0":                                                      "A|2",
		"select id % 2 odd, count(*) from t group by odd having sum(id) > 6":                                                                        "1|3",
		"select array(k, 'x') a, count(*) from t where id > 3 group by a":                                                                           `[null,"x"]|1; ["b","x"]|1`,
		"select c + 1 from (select k, count(*) c from (select k from t) group by k) where c > 1":                                                    "4",
		"select second(tumble_start(at, interval '15' second)), second(tumble_end(at, interval '15' second)) e, count(*) from t group by " + tumble: "45|0|1; 0|15|2; 15|30|1; 30|45|1",
		"select k, second(hop_end" + hop + "), sum(id) from t where k = 'a' group by k, hop" + hop:                                                  "a|10|1; a|20|6; a|30|5",
		"select second(window_start), window_time, count(*) from table(tumble(table t, descriptor(at), interval '1' minute, interval '10' second)) " +
			"where id <> 4 group by window_start, window_end": "10|2024-01-01T00:00:09.999|1; 10|2024-01-01T00:01:09.999|3",
		"select id, second(window_end) from table(hop(table t, descriptor(at), interval '10' second, interval '15' second)) where id in (2, 3)": "2|25; 3|25; 2|15",
	} {
		c, result := ask(t, readings, someReadings, query)
		if got := strings.ReplaceAll(strings.Join(c.Rows(), "; "), "+I ", ""); result.Err != nil || got != want {
			t.Errorf("%s\n got %s (%v)\nwant %s", query, got, result.Err, want)
		}
	}
}

func TestAggregatesThatAreRefused(t *testing.T) {
	changes := append(someReadings[:1:1], `DELETE: 1, a, 1, 1, 1, "2024-01-01 00:00:01"`)
	for query, phrase := range map[string]string{
		"select k, n from t group by k":                                           "add it to GROUP BY",
		"select * from t group by k":                                              "list the columns",
		"select sum(k) from t":                                                    "needs a number",
		"select k from t where sum(n) > 1 group by k":                             "only in the select list",
		"select max(sum(n)) from t":                                               "not inside another",
		"select k from t group by 1":                                              "no position",
		"select sum(distinct n) from t":                                           "not supported",
		"select max(c) from (select count(*) c from t)":                           "aggregates once",
		"select 1 from t group by tumble(n, interval '1' day)":                    "needs a timestamp",
		"select 1 from t group by tumble(at, interval '1' year)":                  "no fixed span",
		"select 1 from t group by hop(at, interval '1' second, interval '1' day)": "more than 1000 windows",
		"select approx_count_distinct(k) from t":                                  "cannot take a row back",
		"select count(*) from t group by rand()":                                  "between a row's insert and its delete",
		"select count(*) from t where at < now()":                                 "between a row's insert and its delete",
	} {
		_, result := ask(t, readings, changes, query)
		result.Fails(t, phrase)
	}
	_, result := ask(t, readings, someReadings[:2], "select sum(n) from t")
	result.Fails(t, "9223372036854775812", "wider decimal")
	_, result = ask(t, readings, []string{"UPDATE_AFTER" + someReadings[0][len("INSERT"):]}, "select sum(n) from t")
	result.Fails(t, "what the row was before")
}

func TestManyDistinctValues(t *testing.T) {
	const count = 200_000
	rows := table.NewRows(sdktest.Table("t", "n = int"))
	for n := range count {
		rows.Columns[0].Int(int64(n))
		rows.End(table.Insert)
	}
	input := rows.Batch()
	run := func(query string) ([]string, sdktest.Result) {
		var c sdktest.Collector
		result := sdktest.Run(t, fmt.Sprintf("source { Feed { splits = 2 } }\ntransform { Sql { query = %q, state_limit_mb = 1 } }\nsink { Collect {} }", query),
			sdktest.Feed(input, input), sql.Plugin, c.Plugin())
		return c.Rows(), result
	}
	_, result := run("select count(distinct n) from t")
	result.Fails(t, "more than 1 MB", "state_limit_mb")
	got, result := run("select approx_count_distinct(n) from t")
	result.Must(t)
	if estimate, _ := strconv.Atoi(got[0][len("+I "):]); estimate < count*97/100 || estimate > count*103/100 {
		t.Errorf("the estimate is %d", estimate)
	}
}

// feed has an endless split for each channel, which gives the seconds of its rows. A negative number says that it has no more for now.
type feed struct {
	splits []chan int
	table  *table.Table
}

func (f feed) Tables(context.Context, []*table.Table) ([]*table.Table, error) {
	return []*table.Table{f.table}, nil
}

func (f feed) Plan(_ context.Context, progress sdk.Progress[int]) (plan sdk.Plan[int], _ error) {
	for i := 0; progress.First && i < len(f.splits); i++ {
		plan.Add = append(plan.Add, sdk.Split[int]{ID: fmt.Sprint(i), Work: i, Endless: true})
	}
	plan.Done = true
	return plan, nil
}

func (f feed) Read(ctx context.Context, split int, out sdk.Emitter[int]) error {
	for sdk.WatcherOf(out).Reached(time.Time{}); ; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case second := <-f.splits[split]:
			if second < 0 {
				sdk.WatcherOf(out).Idle(time.Hour)
				continue
			}
			rows := table.NewRows(f.table)
			rows.Columns[0].Int(int64(second) * 1e6)
			rows.End(table.Insert)
			if err := out.Emit(rows.Batch()); err != nil {
				return err
			}
			if err := out.Mark(split); err != nil {
				return err
			}
		}
	}
}

type stream struct {
	t *testing.T
	feed
	sdktest.Collector
	job  *sdktest.Job
	stop func() sdktest.Result
}

func newStream(t *testing.T, options string) *stream {
	s := &stream{t: t, feed: feed{[]chan int{make(chan int), make(chan int)}, sdktest.Table("t", "at = timestamp")}}
	source := sdk.NewSource("Seconds", "", func(struct{}, sdk.Env) (sdk.Source[int], error) { return s.feed, nil })
	s.job = &sdktest.Job{Plugins: []sdk.Plugin{source, sql.Plugin, s.Plugin()}, Store: sdktest.Store{Dir: t.TempDir()},
		Text: "env { job.mode = STREAMING, checkpoint.interval = 5 }\nsource { Seconds {} }\ntransform { Sql { " + options + " } }\nsink { Collect {} }"}
	return s
}

func (s *stream) start() {
	ctx, cancel := context.WithCancel(s.t.Context())
	ended := make(chan sdktest.Result, 1)
	go func() { ended <- s.job.Run(ctx) }()
	s.stop = func() sdktest.Result {
		cancel()
		return (<-ended).Must(s.t)
	}
}

// send returns when the last row is marked, and some checkpoints have passed. The clock is synctest's.
func (s *stream) send(split int, seconds ...int) {
	for _, second := range seconds {
		s.splits[split] <- second
	}
	time.Sleep(60 * time.Millisecond)
}

func (s *stream) has(want ...string) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); len(s.Rows()) < len(want) && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	sdktest.Equal(s.t, "windows", s.Rows(), want)
}

func TestTheSlowestSplitClosesWindowsUnlessItIsIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStream(t, `query = "select second(window_end), count(*) from t group by tumble(at, interval '10' second)", lateness = 2s, idle_timeout = 20ms`)
		s.start()
		s.send(0, 1, 35)
		s.send(1, 2, 11)
		s.send(1, 9) // this split lags, and stays within the lateness
		s.has()
		s.send(1, 12)
		s.has("+I 10|3")
		s.stop()
		s.start()
		s.send(1, 3, 19, -1) // the first is late even after a resume
		s.send(0, 36)
		s.has("+I 10|3", "+I 20|3")
		if result := s.stop(); result.Report.Total(sdk.SourceRole).Skipped != 1 || !strings.Contains(result.Log, "it is late") {
			t.Errorf("the late row was not counted: %s", result.Log)
		}
	})
}

func TestAWindowOnProcessingTimeClosesWithoutRows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStream(t, `query = "select count(*) from (select proctime() p from t) group by tumble(p, interval '100' millisecond)"`)
		s.start()
		s.send(0, 1)
		s.has("+I 1")
		s.stop()
	})
}

func TestAStreamIsAChangelogOfItsGroups(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStream(t, `query = "select second(at) % 2 odd, max(second(at)) from t group by odd"`)
		s.start()
		s.send(0, 3)
		s.has("+I 1|3")
		s.send(1, 1, 5, -1)
		s.stop()
		sdktest.Equal(t, "changes", s.Rows(), []string{"+I 1|3", "-U 1|3", "+U 1|5"})
		s.job.Text = strings.Replace(s.job.Text, "max(", "min(", 1)
		s.job.Run(t.Context()).Fails(t, "would miss the rows", "--fresh")
		s = newStream(t, `query = "select count(*) from t group by tumble(at, interval '1' day)"`)
		s.job.Run(t.Context()).Fails(t, "add lateness")
	})
}
