package e2e

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"nexus/internal/testserver"
	"nexus/plugins"
	clickhousesource "nexus/plugins/source/clickhouse"
	"nexus/sdk/sdktest"
	"nexus/table"
)

var (
	oldClickHouse = testserver.Shared(testserver.StartOldClickHouse)
	clickHouse    = testserver.Shared(testserver.StartCurrentClickHouse)
)

// onEachClickHouse runs a test over HTTP on both versions, and over the native port.
func onEachClickHouse(t *testing.T, test func(t *testing.T, db *database, old bool)) {
	t.Run("current", func(t *testing.T) { test(t, clickHouse(t).NewDatabase(t), false) })
	t.Run("old", func(t *testing.T) { test(t, oldClickHouse(t).NewDatabase(t), true) })
	t.Run("native", func(t *testing.T) {
		db := oldClickHouse(t).NewDatabase(t)
		db.URL = "tcp://" + oldClickHouse(t).Native + "/" + db.Database
		test(t, db, true)
	})
}

func clickHouseBlock(db *database, options ...string) string {
	return fmt.Sprintf("Clickhouse { %s\n%s }", db.Login(), strings.Join(options, "\n"))
}

// collect runs a job without its sink in this process, and returns the rows.
func collect(t *testing.T, job string, input ...table.Batch) ([]string, sdktest.Result) {
	t.Helper()
	var c sdktest.Collector
	result := sdktest.Run(t, job+"\nsink { Collect {} }", append(plugins.All(), c.Plugin(), sdktest.Feed(input...))...)
	return c.Rows(), result
}

func mustCollect(t *testing.T, job string, input ...table.Batch) []string {
	t.Helper()
	rows, result := collect(t, job, input...)
	result.Must(t)
	return rows
}

func feedInto(t *testing.T, sink string, input ...table.Batch) sdktest.Result {
	t.Helper()
	return sdktest.Run(t, "source { Feed {} }\nsink { "+sink+" }", append(plugins.All(), sdktest.Feed(input...))...)
}

// rowsOf makes a batch from JSON objects.
func rowsOf(t *testing.T, fields string, lines ...string) table.Batch {
	t.Helper()
	w := newWorkspace(t, files{"in.json": strings.Join(lines, "\n")})
	var kept []table.Batch
	sdktest.Run(t, fmt.Sprintf("source { LocalFile { path = %q, file_format_type = json, schema { table = t, fields { %s } } } }\nsink { Keep {} }", w.path("in.json"), fields),
		append(plugins.All(), keepBatches(&kept))...).Must(t)
	return kept[0]
}

// throughHandler is the same database behind a handler that may interfere.
func throughHandler(t *testing.T, db *database, handle func(w http.ResponseWriter, r *http.Request, server http.Handler)) *database {
	address, _ := url.Parse(strings.Replace(db.URL, "jdbc:clickhouse", "http", 1))
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address.Host})
	forward.ErrorLog = log.New(io.Discard, "", 0)
	forward.Transport = &http.Transport{DisableKeepAlives: true}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, forward) }))
	t.Cleanup(front.Close)
	behind := *db
	behind.URL = front.URL + "/" + db.Database
	return &behind
}

const (
	commonColumns = "id UInt64, i8 Int8, u8 UInt8, u16 UInt16, u32 UInt32, i64 Nullable(Int64), f Float32, d Float64, m Decimal(9,2), l Decimal(18,4), w Decimal(38,10), " +
		"s Nullable(String), x FixedString(4), e Enum8('a' = -1, 'it''s, (b)' = 2), u UUID, day Date, at DateTime, ny DateTime('America/New_York'), " +
		"list Array(Nullable(String)), deep Array(Array(UInt8)), pair Tuple(n Int8, s String)"
	commonValues = `18446744073709551615, -128, 255, 65535, 4294967295, -9223372036854775807, 0.07, 1e-9, -1234567.89, 0.0001, 12345678901234567890.0000000001,
		'Größe \'\\🚚', 'ab', 'it''s, (b)', '00112233-4455-6677-8899-aabbccddeeff', '2024-02-29', '2024-01-15 08:00:00', '2024-07-01 08:00:00', ['a', NULL], [[1], [], [2, 3]], (1, 'x')`
	commonRow = `18446744073709551615|-128|255|65535|4294967295|-9223372036854775807|0.07|1e-09|-1234567.89|0.0001|12345678901234567890.0000000001|Größe '\🚚|ab|it's, (b)|` +
		`00112233-4455-6677-8899-aabbccddeeff|2024-02-29|2024-01-15T00:00:00Z|2024-07-01T12:00:00Z|["a",null]|[[1],[],[2,3]]|{"n":1,"s":"x"}`
	newerColumns = ", b Bool, lc LowCardinality(Nullable(String)), tags Array(LowCardinality(String)), far Date32, ms Nullable(DateTime64(3, 'UTC')), ns DateTime64(9, 'UTC'), " +
		"huge Decimal(65,30), kv Map(LowCardinality(String), Array(Int32)), v4 IPv4, v6 IPv6, big Int256, doc JSON"
	newerValues = `, true, 'low', ['t'], '1901-02-03', '1969-12-31 23:59:59.999', '2024-01-01 00:00:00.000001', '0.000000000000000000000000000001',
		map('k', [1]), '10.0.0.1', '2001:db8::1', '-170141183460469231731687303715884105729', '{"a":1}'`
	newerRow = `|true|low|["t"]|1901-02-03|1969-12-31T23:59:59.999Z|2024-01-01T00:00:00.000001Z|1e-30|[{"key":"k","value":[1]}]|10.0.0.1|2001:db8::1|` +
		`-170141183460469231731687303715884105729|{"a":1}`
)

// createEveryType makes the table t, with one row of extremes and one of defaults, and returns the first as sdktest.Lines spells it.
func createEveryType(db *database, old bool) (row string) {
	columns, values, row := commonColumns+newerColumns, commonValues+newerValues, commonRow+newerRow
	if old {
		columns, values, row = commonColumns, commonValues, commonRow
	}
	escape := strings.NewReplacer("''", `\'`).Replace
	db.Run("CREATE TABLE t (%s) ENGINE = MergeTree() ORDER BY id;\nINSERT INTO t VALUES (%s);\nINSERT INTO t (id) VALUES (1)", escape(columns), escape(values))
	return row
}

func TestEveryTypeOfClickHouseIsReadAndWritten(t *testing.T) {
	onEachClickHouse(t, func(t *testing.T, db *database, old bool) {
		row := createEveryType(db, old)
		rows := mustCollect(t, "source { "+clickHouseBlock(db, `table_path = t, filter_query = "id > 1"`)+" }")
		sdktest.Equal(t, "the row", rows, []string{"+I " + row})
		db.Run("CREATE TABLE same AS t")
		w := jobIn(t, fmt.Sprintf("source { %s }\nsink { %s\n%s }", clickHouseBlock(db, "table_path = t"), clickHouseBlock(db, "table = same"), clickHouseBlock(db, "table = made")))
		w.run().exits(0)
		for _, query := range []string{"SELECT * FROM %s ORDER BY id", "SELECT name, type FROM system.columns WHERE database = currentDatabase() AND table = '%s'"} {
			sdktest.Equal(t, query, db.Lines(fmt.Sprintf(query, "same")), db.Lines(fmt.Sprintf(query, "t")))
			sdktest.Equal(t, query, db.Lines(fmt.Sprintf(query, "made")), db.Lines(fmt.Sprintf(query, "t")))
		}
		w.finds()
		rows = mustCollect(t, "source { "+clickHouseBlock(db, `sql = "SELECT at, ny, unhex('ff') AS raw FROM t WHERE id > 1;", server_time_zone = "Asia/Tokyo", binary_fields = [raw]`)+" }")
		sdktest.Equal(t, "wall clocks", rows, []string{"+I 2024-01-15T09:00:00|2024-07-01T08:00:00|/w=="})
	})
}

func TestACreatedClickHouseTableHoldsEveryValue(t *testing.T) {
	db, input := clickHouse(t).NewDatabase(t), sdktest.Sample(sdktest.AllTypes(), 0, 500)
	feedInto(t, clickHouseBlock(db), input).Fails(t, "cannot hold NULL", "null_as_empty")
	feedInto(t, clickHouseBlock(db, "null_as_empty = true, bulk_size = 70"), input).Must(t)
	const scalars = "Filter { exclude_fields = [c_null, c_array, c_map, c_row, c_timestamp, c_time] }"
	sdktest.Equal(t, "rows", slices.Sorted(slices.Values(mustCollect(t, "source { "+clickHouseBlock(db, "table_path = everything, binary_fields = [c_bytes]")+" }\ntransform { "+scalars+" }"))),
		slices.Sorted(slices.Values(mustCollect(t, "source { Feed {} }\ntransform { "+scalars+" }", input))))
	sdktest.Equal(t, "times", db.Lines("SELECT toUnixTimestamp64Micro(c_timestamp) FROM everything WHERE c_timestamp IS NOT NULL ORDER BY id"), func() (micros []string) {
		for row, v := 0, input.Vector(input.Table.Index("c_timestamp")); row < v.Len(); row++ {
			if !v.IsNull(row) {
				micros = append(micros, fmt.Sprint(v.Int(row)))
			}
		}
		return micros
	}())
}

func TestClickHouseGetsNoValueThatItWouldAlter(t *testing.T) {
	onEachClickHouse(t, func(t *testing.T, db *database, _ bool) {
		for i, c := range [][4]string{
			{"UInt8", "int", "256", "out of range"}, {"UInt64", "bigint", "-1", "out of range"}, {"Int8", "int", "128", "128"},
			{"Decimal(9,2)", "double", "1.005", "1.005"}, {"Int32", "int", "null", "cannot hold NULL"}, {"FixedString(2)", "string", `"abc"`, "too long"},
			{"Enum8('a' = 1)", "string", `"b"`, "not one of"}, {"UUID", "string", `"x"`, "not a UUID"}, {"Date", "date", `"1969-12-31"`, "out of range"},
			{"DateTime", "timestamp", `"2024-01-01 00:00:00.5"`, "decimals of a second"}, {"DateTime('America/New_York')", "timestamp", `"2024-03-10 02:30:00"`, "skip it"},
			{"Array(UInt8)", `"array<int>"`, "[1, 300]", "300"}, {"Date", "boolean", "true", "cannot take boolean"},
		} {
			db.Run("CREATE TABLE t%d (v %s) ENGINE = Log", i, c[0])
			feedInto(t, clickHouseBlock(db, fmt.Sprint("table = t", i)), rowsOf(t, "v = "+c[1], `{"v":`+c[2]+"}")).Fails(t, "column v is", c[3])
		}
		db.Run("CREATE TABLE ok (at DateTime, n UInt8, s String, twice UInt16 MATERIALIZED n * 2) ENGINE = Log")
		feedInto(t, clickHouseBlock(db, "table = ok"), rowsOf(t, "AT = timestamp, n = string, s = int", `{"AT":"2024-01-15 08:00:00","n":"7","s":5}`)).Must(t)
		sdktest.Equal(t, "converted", db.Lines("SELECT toUInt32(at), n, s, twice FROM ok"), []string{"1705276800|7|5|14"})
	})
}

func TestClickHouseIsReadInRangesOfItsKey(t *testing.T) {
	onEachClickHouse(t, func(t *testing.T, db *database, _ bool) {
		db.Run(`CREATE TABLE a (k String, p UInt8, n UInt64) ENGINE = ReplacingMergeTree() PARTITION BY p ORDER BY (k, n);
INSERT INTO a SELECT concat('\'', toString(number %% 5000)), number %% 3, number FROM system.numbers LIMIT 450000;
INSERT INTO a SELECT * FROM a LIMIT 1000;
CREATE TABLE b (n UInt64) ENGINE = Log;
INSERT INTO b VALUES (%d)`, 7)
		w := jobIn(t, fmt.Sprintf("env { parallelism = 2 }\nsource { %s }\ntransform { Sql { query = \"select n from dual\" } }\nsink { %s }",
			clickHouseBlock(db, `table_list = [{ table_path = a, partition_list = ["0", "2"] }, { sql = "select n + 1 as n from b" }]`), clickHouseBlock(db, `table = "copy_${table_name}"`)))
		w.run().exits(0)
		sdktest.Equal(t, "sums", db.Lines("SELECT count(), uniqExact(n), sum(n % 3), (SELECT any(n) FROM copy_b) FROM copy_a"), []string{"300000|300000|300000|8"})
	})
}

func TestClickHouseSourceConforms(t *testing.T) {
	db := oldClickHouse(t).NewDatabase(t)
	db.Run("CREATE TABLE t ENGINE = MergeTree() ORDER BY n AS SELECT number n FROM system.numbers LIMIT 200")
	sdktest.Source(t, clickhousesource.Plugin, db.Login()+"\ntable_path = t")
}

func TestClickHouseRefusalsSayWhatToDo(t *testing.T) {
	server := oldClickHouse(t)
	db := server.NewDatabase(t)
	db.Run("CREATE TABLE orders (n UInt64) ENGINE = Log;\nINSERT INTO orders VALUES (1)")
	login := fmt.Sprintf("username = reader, password = %q, database = %s, table_path = orders, ", db.Password, db.Database)
	for options, phrase := range map[string]string{
		fmt.Sprintf(`host = "%s,%s"`, deadAddress(t), server.HTTP):                                                     "",
		fmt.Sprintf(`host = "jdbc:ch:https://%s?sslrootcert=%s"`, server.HTTPS, server.Certificate):                    "",
		fmt.Sprintf(`host = "tcp://%s?ssl=true&sslrootcert=%s"`, server.NativeTLS, server.Certificate):                 "",
		fmt.Sprintf(`host = "%s", clickhouse.config { ssl = true, sslmode = none }`, server.HTTPS):                     "",
		fmt.Sprintf(`host = "https://%s"`, server.HTTPS):                                                               "sslrootcert",
		fmt.Sprintf(`host = "tcps://%s"`, server.NativeTLS):                                                            "sslrootcert",
		fmt.Sprintf(`host = %q`, server.Native):                                                                        "write tcp://",
		fmt.Sprintf(`host = %q`, deadAddress(t)):                                                                       "no connection to",
		fmt.Sprintf(`host = %q, password = wrong-word`, server.HTTP):                                                   "Wrong password",
		fmt.Sprintf(`host = "tcp://%s", password = wrong-word`, server.Native):                                         "Wrong password",
		fmt.Sprintf(`host = %q, table_path = ordres`, server.HTTP):                                                     `did you mean "orders"`,
		fmt.Sprintf(`host = %q, filter_query = "m > 1"`, server.HTTP):                                                  "refuses the filter",
		fmt.Sprintf(`host = %q, sql = "select unhex('ff') as raw"`, server.HTTP):                                       "binary_fields",
		fmt.Sprintf(`host = %q, sql = "select throwIf(number = 900000) n from system.numbers"`, server.HTTP):           "throwIf",
		fmt.Sprintf(`host = "tcp://%s", sql = "select throwIf(number = 900000) n from system.numbers"`, server.Native): "throwIf",
	} {
		rows, result := collect(t, "env { job.retry.times = 0 }\nsource { Clickhouse { "+login+options+" } }")
		if phrase != "" {
			result.Fails(t, phrase)
		}
		if (phrase == "") != (len(rows) == 1) || phrase != "" && len(rows) > 0 {
			t.Errorf("%s gave %d rows, and %v", options, len(rows), result.Err)
		}
	}
	w := jobIn(t, "source { "+clickHouseBlock(db, "table_path = orders, clickhouse.config { max_threads = 1, compress = true }")+" }\nsink { Console {} }")
	w.run().exits(0, "are ignored: compress\n", `{"n":1}`)
}

// The server has sent the status 200 and some rows before it fails.
func TestAnErrorInsideAnAnswerFailsTheLookup(t *testing.T) {
	db := oldClickHouse(t).NewDatabase(t)
	db.Run("CREATE VIEW v AS SELECT number AS id, throwIf(number = 3000000) AS bad FROM system.numbers LIMIT 4000000")
	var status atomic.Int64
	behind := throughHandler(t, db, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		answer := httptest.NewRecorder()
		server.ServeHTTP(answer, r)
		status.Store(int64(answer.Code))
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	})
	_, result := collect(t, lookupJob("ClickhouseLookup", behind, "table-name = v, on = [id], lookup.cache-type = ALL"), rowsOf(t, "id = int", `{"id":1}`))
	if result.Fails(t, "throwIf", "code 395"); status.Load() != http.StatusOK {
		t.Errorf("the status was %d", status.Load())
	}
}
