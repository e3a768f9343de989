package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"nexus/plugins/transform/clickhouselookup"
	"nexus/plugins/transform/jdbclookup"
	"nexus/sdk"
	"nexus/sdk/sdktest"
	"nexus/table"
)

// keepBatches is the sink Keep, for a job with one writer.
func keepBatches(kept *[]table.Batch) sdk.Plugin {
	return sdk.NewSink("Keep", "Keeps batches.", func(struct{}, sdk.Env) (sdk.Sink, error) { return keeper{kept}, nil })
}

type keeper struct{ kept *[]table.Batch }

func (keeper) Bind(context.Context, *table.Table) (sdk.Route, error) {
	return sdk.Route{Single: true}, nil
}

func (k keeper) Begin(context.Context, sdk.WriterID) (sdk.Writer, error) {
	return sdk.WriteFunc(func(_ context.Context, b table.Batch) error {
		*k.kept = append(*k.kept, b)
		return nil
	}), nil
}

func lookupJob(plugin string, db *database, options string) string {
	return fmt.Sprintf("env { job.retry.times = 0 }\nsource { Feed {} }\ntransform { %s { %s\n%s } }", plugin, db.Login(), options)
}

// onEachLookup gives a test a database, its plugin, and a way to make a table from columns that every system has.
func onEachLookup(t *testing.T, test func(t *testing.T, db *database, plugin sdk.Plugin, create func(name, columns string))) {
	onEachClickHouse(t, func(t *testing.T, db *database, _ bool) {
		test(t, db, clickhouselookup.Plugin, func(name, columns string) {
			db.Run("CREATE TABLE %s (%s) ENGINE = Memory", name, strings.NewReplacer("BIGINT", "Nullable(Int64)", "VARCHAR(99)", "Nullable(String)").Replace(columns))
		})
	})
	for name, open := range map[string]func(*testing.T) *database{
		"sqlite": newSQLite, "mysql": func(t *testing.T) *database { return mySQL(t).NewDatabase(t) }, "postgres": func(t *testing.T) *database { return postgres(t).NewDatabase(t) },
	} {
		t.Run(name, func(t *testing.T) {
			db := open(t)
			test(t, db, jdbclookup.Plugin, func(name, columns string) { db.Run("CREATE TABLE %s (%s)", name, columns) })
		})
	}
}

var caches = []string{"NONE", "LRU, lookup.cache.max-rows = 40", "ALL, lookup.fetch-size = 7"}

// The expected rows come from a loop over both tables.
func TestEveryCacheGivesTheRowsOfAJoin(t *testing.T) {
	words := []string{"", "a", "A", "a ", "it's", "') OR 1=1 --", "?", "$1", "{x:String}", "@p", "é🚚", "%"}
	type row struct {
		n    int
		s, v string
	}
	random := rand.New(rand.NewPCG(1, 2))
	var stored []row
	var values []string
	for i := range 300 {
		stored = append(stored, row{random.IntN(40) - 5, words[random.IntN(len(words))], fmt.Sprintf("v%03d", i)})
		values = append(values, fmt.Sprintf("(%d, '%s', '%s')", stored[i].n, strings.ReplaceAll(stored[i].s, "'", "''"), stored[i].v))
	}
	rows := table.NewRows(sdktest.Table("t", "n = int, s = string"))
	var input []table.Batch
	want := map[string][]string{}
	for i := range 600 {
		n, s := random.IntN(50)-10, append(words, `\`, "\x00", "NULL")[random.IntN(len(words)+3)]
		rows.Columns[0].Int(int64(n))
		if rows.Columns[1].String(s); s == "NULL" {
			rows.Columns[1].Truncate(rows.Len())
			rows.Columns[1].Null()
		}
		rows.End(table.Insert)
		if i%60 == 59 {
			input = append(input, rows.Batch())
		}
		for _, on := range []string{"on = [n, s]", "on = [n], join = inner", "on = [s], join = inner"} {
			before := len(want[on])
			for _, r := range stored {
				if (r.n == n || on[6] == 's') && (r.s == s || on[7] == ']' && on[6] == 'n') {
					want[on] = append(want[on], fmt.Sprint("+I ", n, "|", r.v))
				}
			}
			if len(want[on]) == before && !strings.Contains(on, "inner") {
				want[on] = append(want[on], fmt.Sprint("+I ", n, "|(null)"))
			}
		}
	}
	onEachLookup(t, func(t *testing.T, db *database, plugin sdk.Plugin, create func(name, columns string)) {
		create("d", "n BIGINT, s VARCHAR(99), v VARCHAR(99)")
		list := strings.Join(values, ",")
		if plugin.Name == "ClickhouseLookup" {
			list = strings.NewReplacer("it''s", `it\'s`, "''')", `'\')`).Replace(list)
		}
		db.Run("INSERT INTO d VALUES %s, (NULL, NULL, 'nothing')", list)
		for on, want := range want {
			for _, cache := range caches {
				var got []string
				for _, line := range mustCollect(t, lookupJob(plugin.Name, db, "table-name = d, fields { v = found }, lookup.cache-type = "+cache+", "+on), input...) {
					fields := strings.Split(line, "|")
					got = append(got, fields[0]+"|"+fields[len(fields)-1])
				}
				sdktest.Equal(t, on+" with "+cache, got, want)
			}
		}
		sdktest.Transform(t, plugin, db.Login()+"\ntable-name = d, on = [n, s]", input[0])
	})
}

// Keys that fill a range are asked for as one. The odd keys' rows lie in it, and must not matter.
func TestDenseKeysGiveTheRowsOfAJoin(t *testing.T) {
	rows := table.NewRows(sdktest.Table("t", "n = int"))
	var values, want []string
	for n := -4500; n < 4500; n += 2 { // more than the first window
		rows.Columns[0].Int(int64(n))
		rows.End(table.Insert)
		if n%3 == 0 {
			want = append(want, fmt.Sprint("+I ", n, "|(null)"))
		} else {
			values, want = append(values, fmt.Sprintf("(%d, '%d'), (%d, '0')", n, 2*n, n+1)), append(want, fmt.Sprint("+I ", n, "|", 2*n))
		}
	}
	rows.Columns[0].Null()
	rows.End(table.Insert)
	input, want := rows.Batch(), append(want, "+I (null)|(null)")
	onEachLookup(t, func(t *testing.T, db *database, plugin sdk.Plugin, create func(name, columns string)) {
		create("d", "n BIGINT, v VARCHAR(99)")
		for i, more := range []string{strings.Join(values, ","), "(7, 'no number')"} {
			if db.Run("INSERT INTO d VALUES %s", more); i == 0 { // the table is dense too; in the slices, every key has a match
				got := mustCollect(t, lookupJob(plugin.Name, db, "table-name = d, on = [n], lookup.cache-type = ALL"), input, input.Slice(1, 3), input.Slice(4, 6), input)
				sdktest.Equal(t, "ALL", got, slices.Concat(want, want[1:3], want[4:6], want))
			}
			for _, cache := range caches[:2] {
				got := mustCollect(t, lookupJob(plugin.Name, db, "table-name = d, on = [n], types { v = int }, lookup.cache-type = "+cache), input, input)
				sdktest.Equal(t, cache, got, slices.Concat(want, want))
			}
		}
	})
}

func TestEveryTypeOfClickHouseIsLookedUp(t *testing.T) {
	onEachClickHouse(t, func(t *testing.T, db *database, old bool) {
		row := createEveryType(db, old)
		keys := [][3]string{
			{"id", `"decimal(20,0)"`, "18446744073709551615"}, {"i8", "bigint", "-128"}, {"u8", "int", "255"}, {"i64", "bigint", "-9223372036854775807"}, {"f", "float", "0.07"},
			{"d", "double", "1e-9"}, {"m", `"decimal(12,3)"`, "-1234567.89"}, {"x", "string", `"ab"`}, {"e", "string", `"it's, (b)"`}, {"day", "date", `"2024-02-29"`},
			{"u", "string", `"00112233-4455-6677-8899-AABBCCDDEEFF"`}, {"at", "timestamp", `"2024-01-15 08:00:00"`}, {"ny", "timestamp_tz", `"2024-07-01T12:00:00Z"`},
		}
		if !old {
			keys = append(keys, [][3]string{{"b", "boolean", "true"}, {"lc", "string", `"low"`}, {"far", "date", `"1901-02-03"`}, {"v4", "string", `"10.0.0.1"`},
				{"ms", "timestamp", `"1969-12-31 23:59:59.999"`}, {"v6", "string", `"2001:DB8:0::1"`}}...)
		}
		fields := "fields = [" + strings.Join(db.Lines("SELECT name FROM system.columns WHERE database = currentDatabase()"), ",") + "]"
		for _, key := range keys {
			misfit := map[string]string{"string": `"no such value at all"`, "int": "256", "bigint": "999", "timestamp": `"2024-01-01 00:00:00.000001"`}[key[1]]
			input := rowsOf(t, "k = "+key[1], `{"k":`+key[2]+"}", `{"k":`+map[bool]string{true: "null", false: misfit}[misfit == ""]+"}")
			for _, cache := range caches[1:] {
				rows := mustCollect(t, lookupJob("ClickhouseLookup", db, fmt.Sprintf("table-name = t, on { k = %s }, join = inner, %s, lookup.cache-type = %s", key[0], fields, cache)), input)
				if len(rows) != 1 || !strings.HasSuffix(rows[0], "|"+row) {
					t.Errorf("by %s with %s: %q", key[0], cache, rows)
				}
			}
		}
		rows := mustCollect(t, lookupJob("ClickhouseLookup", db, "table-name = t, on { k = at }, fields = [at, x, u8], types { at = timestamp, x = bytes, u8 = string }"),
			rowsOf(t, "k = timestamp_tz", `{"k":"2024-01-15T00:00:00Z"}`))
		sdktest.Equal(t, "in other types", rows, []string{"+I 2024-01-15T00:00:00Z|2024-01-15T08:00:00|YWIAAA==|255"})
	})
}

func TestLookupRefusalsSayWhatToDo(t *testing.T) {
	db := oldClickHouse(t).NewDatabase(t)
	db.Run("CREATE TABLE customers ENGINE = Memory AS SELECT number AS id, toString(number) AS name FROM system.numbers LIMIT 100000")
	job := func(options string) *workspace {
		return jobIn(t, "source { FakeSource { schema { fields { cid = int, name = string } } } }\ntransform { ClickhouseLookup { "+db.Login()+"\n"+options+" } }\nsink { Console {} }")
	}
	for options, phrase := range map[string]string{
		"table-name = custmers, on { cid = id }":                    `did you mean "customers"`,
		"table-name = customers, on { cid = idd }":                  `did you mean "id"`,
		"table-name = customers, on { cid = id }, fields = [nme]":   `did you mean "name"`,
		"table-name = customers, on { name = id }, fields = []":     "name is string, and id of",
		"table-name = customers, on { cid = id }":                   "fields { name = other_name }",
		"table-name = customers, on { cid = id }, types { id = 1 }": "there is no type",
	} {
		job(options).start("validate", "--connect", "-c", "job.conf").exits(2, phrase)
	}
	job("table-name = customers, on { cd = id }").start("validate", "-c", "job.conf").exits(2, `did you mean "cid"`)
	w := job("table-name = customers, on { cid = id }, fields { name = who }, lookup.cache-type = ALL, lookup.cache.max-mb = 1")
	w.start("validate", "-c", "job.conf").exits(0, "columns of ClickhouseLookup")
	w.run().exits(1, "more than 1 MB", "LRU")
}

func TestALookupSeesItsTableChange(t *testing.T) {
	for _, cache := range []string{"NONE", "LRU, lookup.cache.ttl = 300", "ALL, lookup.cache-period = 300"} {
		db, broken := oldClickHouse(t).NewDatabase(t), new(atomic.Bool)
		db.Run("CREATE TABLE d (id Int32, v String) ENGINE = ReplacingMergeTree() ORDER BY id;\nINSERT INTO d VALUES (1, 'old')")
		behind := throughHandler(t, db, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if broken.Load() {
				http.Error(w, "Code: 60. DB::Exception: the table is away", http.StatusNotFound)
			} else {
				server.ServeHTTP(w, r)
			}
		})
		p := jobIn(t, fmt.Sprintf(`env { %s, parallelism = 1, read_limit.rows_per_second = 100 }
			source { FakeSource { row.num = 1000000, int.template = [1, 2], int.fake.mode = template, schema { fields { id = int } } } }
			transform { ClickhouseLookup { %s, table-name = d, on = [id], lookup.cache-type = %s } }
			sink { Console {} }`, following, behind.Login(), cache)).run().says(`"old"`).says(`{"id":2,"v":null}`)
		db.Run("INSERT INTO d VALUES (1, 'new'), (2, 'late')")
		if p.says(`{"id":1,"v":"new"}`).says(`{"id":2,"v":"late"}`); cache[0] == 'A' {
			broken.Store(true)
			printed := len(p.says("the copy from before stays in use").printed())
			p.until("more rows", func() bool { return len(p.printed()) > printed+10 })
		}
		p.stop(map[byte]string{'N': "", 'L': "hit", 'A': "failed reloads"}[cache[0]])
		fresh := []string{`+I {"id":1,"v":"new"}`, `+I {"id":2,"v":"late"}`}
		if lines := p.printed(); slices.Contains(lines, `+I {"id":1,"v":null}`) || !slices.Contains(fresh, lines[len(lines)-1]) {
			t.Errorf("with %s: %q", cache, lines)
		}
	}
}

func TestChangesReachTheSinkAfterTheirMatchHasChanged(t *testing.T) {
	from, to := mySQL(t).NewDatabase(t), newSQLite(t)
	from.Run(`CREATE TABLE t (id INT PRIMARY KEY, c INT, n INT); CREATE TABLE d (c INT, tier VARCHAR(9));
		INSERT INTO d VALUES (1, 'gold'), (2, 'gold'), (3, 'gold'); INSERT INTO t VALUES (1, 1, 0), (2, 1, 0), (3, 2, 0), (4, 2, 0), (5, 3, 0)`)
	transforms := fmt.Sprintf("transform { JdbcLookup { %s, table-name = d, on = [c], join = inner, lookup.cache-type = NONE }\nSql { query = \"select * from dual where tier = 'gold'\" } }\nsink {", from.Login())
	p := jobIn(t, strings.Replace(cdcJob(following, from, fmt.Sprintf(`table-names = ["%s.t"]`, from.Database), jdbcSink(to)), "sink {", transforms, 1)).run().has(to, "SELECT count(*) FROM t", "5")
	from.Run("DELETE FROM d WHERE c = 1; UPDATE d SET tier = 'tin' WHERE c = 2; DELETE FROM t WHERE id IN (1, 3); UPDATE t SET n = 1")
	p.has(to, "SELECT * FROM t", "5|3|1|gold")
	from.Run("INSERT INTO d VALUES (3, 'second'); UPDATE t SET n = 2")
	p.exits(1, "has 2 rows for c=3")
}

func TestSeveralMatchesAllReachATableThatNexusCreates(t *testing.T) {
	db := newSQLite(t)
	db.Run("CREATE TABLE t (id INTEGER PRIMARY KEY); CREATE TABLE d (id INT, v INT); INSERT INTO t VALUES (1); INSERT INTO d VALUES (1, 1), (1, 2)")
	jobIn(t, fmt.Sprintf("source { Jdbc { %s, table_path = t } }\ntransform { JdbcLookup { %[1]s, table-name = d, on = [id] } }\nsink { %s }", db.Login(), jdbcSink(db, "table = out"))).run().exits(0)
	sdktest.Equal(t, "rows", db.Lines("SELECT * FROM out ORDER BY v"), []string{"1|1", "1|2"})
}

func TestSQLJobsJoinByLookups(t *testing.T) {
	db := newSQLite(t)
	db.Run(`CREATE TABLE c (id INT, name TEXT, region INT, unused TEXT); CREATE TABLE r (id INT, name TEXT); CREATE TABLE o (id INT, cid TEXT);
		INSERT INTO c VALUES (1, 'Ada', 7, ''), (2, 'Bo', 8, ''); INSERT INTO r VALUES (7, 'north'); INSERT INTO o VALUES (10, '1'), (11, '2'), (12, '3')`)
	with := func(name string) string {
		return fmt.Sprintf("WITH ('connector' = 'jdbc', 'url' = '%s', 'table-name' = '%s');\n", db.URL, name)
	}
	tables := "CREATE TABLE o (id INT, cid STRING) " + with("o") + "CREATE TABLE c (id INT, name STRING, region INT) " + with("c") + "CREATE TABLE r (id INT, name STRING) " + with("r") +
		"CREATE TABLE p WITH ('connector' = 'print');\nINSERT INTO p SELECT "
	const customers = " JOIN c ON CAST(o.cid AS INT) = c.id"
	for query, want := range map[string]string{
		"o.id, name FROM o LEFT OUTER" + customers:                                                     `{"id":10,"name":"Ada"} {"id":11,"name":"Bo"} {"id":12,"name":null}`,
		"* FROM o" + customers + " WHERE region = 8":                                                   `{"id":11,"cid":"2","c_id":2,"name":"Bo","region":8}`,
		"o.*, upper(x.name) n FROM o INNER" + customers + " JOIN r AS x ON (x.id = c.region)":          `{"id":10,"cid":"1","n":"NORTH"}`,
		"r.* FROM o a JOIN r FOR SYSTEM_TIME AS OF PROCTIME() ON r.id = a.id - 3 AND r.name = 'north'": `{"id":7,"name":"north"}`,
		"id FROM o" + customers:                   "two tables have a column",
		"c.unused FROM o" + customers:             "declares no column",
		"o.id FROM o JOIN c ON o.id > c.id":       "only equalities",
		"o.id FROM o JOIN c ON o.id = c.id + 1":   "one side must be",
		"o.id FROM o RIGHT JOIN c ON o.id = c.id": "RIGHT is not supported",
		"o.id FROM o JOIN c ON o.cid = c.id":      "cid is string",
	} {
		p := newWorkspace(t, files{"job.sql": tables + query}).start("run", "-c", "job.sql")
		if want[0] != '{' {
			p.exits(2, want)
		} else if got := strings.ReplaceAll(strings.Join(p.exits(0).printed(), " "), "+I ", ""); got != want {
			t.Errorf("%s gave %s", query, got)
		}
	}
}

func TestTheLookupExamples(t *testing.T) {
	m := newMQ(t, rocketMQ5(t))
	m.create(2)
	m.Client.Send(t, m.topic, everyQueue, "", `{"id":1,"customer_id":1,"amount":9.5}`, `{"id":2,"customer_id":2,"amount":1}`, `{"id":3,"customer_id":9,"amount":1}`)
	onEachClickHouse(t, func(t *testing.T, db *database, _ bool) {
		db.Run("CREATE TABLE customers (id Int32, name String, tier String) ENGINE = MergeTree() ORDER BY id;\nINSERT INTO customers VALUES (1, 'A', 'gold'), (2, 'B', 'tin'), (3, 'C', 'tin')")
		here := strings.NewReplacer("name.srv.addr = \"localhost:9876\"\n", m.JobOptions(), `"orders"`, m.topic, "jdbc:clickhouse://localhost:8123/shop", db.URL,
			"localhost:8123", db.URL, `"shop"`, db.Database, "nexus-password", db.Password).Replace
		jobIn(t, here(example(t, "rocketmq_lookup_to_clickhouse.conf"))).run().has(db, "SELECT id, customer, toInt32(amount * 100) FROM gold_orders", "1|A|950").stop()
		p := newWorkspace(t, files{"job.sql": here(example(t, "lookup_join.sql"))}).start("run", "-c", "job.sql").exits(0, "10 rows read")
		if lines := p.printed(); len(lines) != 10 || strings.Contains(p.stdout.String(), "null") {
			t.Errorf("printed %q", lines)
		}
	})
}
