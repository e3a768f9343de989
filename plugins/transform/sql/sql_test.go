package sql_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"nexus/plugins/source/fake"
	"nexus/plugins/transform/sql"
	"nexus/sdk"
	"nexus/sdk/sdktest"
	"nexus/table"
)

// ask runs a query over FakeSource's rows, each given as "KIND: fields".
func ask(t *testing.T, fields string, rows []string, query string, plugins ...sdk.Plugin) (*sdktest.Collector, sdktest.Result) {
	t.Helper()
	var spelled []string
	for _, row := range rows {
		kind, values, _ := strings.Cut(row, ": ")
		spelled = append(spelled, fmt.Sprintf("{ kind = %s, fields = [%s] }", kind, values))
	}
	c := new(sdktest.Collector)
	job := fmt.Sprintf("transform { Sql { query = \"\"\"%s \"\"\" } }\nsink { Collect {} }\n"+
		"source { FakeSource { schema { table = t, fields { %s }, primaryKey.columnNames = [id] }, rows = [%s] } }", query, fields, strings.Join(spelled, ", "))
	return c, sdktest.Run(t, job, append(plugins, fake.Plugin, sql.Plugin, c.Plugin())...)
}

const fields = `id = int, s = string, d = "decimal(10, 2)", f = double, at = timestamp, nothing = int, tags = "array<string>", m = "map<string, int>", r { a = int }`

var oneRow = []string{`INSERT: 7, "Größe 12", 6399.50, 2.5, "2024-02-29 13:04:05", null, [x, y], { k = 1 }, [3]`}

func TestConformance(t *testing.T) {
	sdktest.Transform(t, sql.Plugin, `query = "select *, upper(c_string) u, try_cast(c_string as int) n from dual where id % 3 > 0"`, sdktest.Sample(sdktest.AllTypes(), 0, 50))
}

func TestExpressions(t *testing.T) {
	for _, line := range strings.Split(`id / 2 => 3
-id % 4 => -3
d * 3 => 19198.50
d + 0.1 => 6399.60
d / 7 => 914.21
cast(d as int) => 6399
cast(f as decimal(3, 0)) => 3
try_cast(s as int) => (null)
nothing > 1 or id = 7 => true
nothing > 1 and id = 8 => false
not (nothing > 1) => (null)
id not in (1, nothing) => (null)
id between 7 and 8 => true
case when id = 7 then 1 else 1 / 0 end => 1
case id when 1 then 'a' when 7 then 'b' end => b
coalesce(nothing, id, 1 / (id - 7)) => 7
multi_if(id < 5, 'low', id < 9, 'middle', 'high') => middle
s like 'Gr__e%' => true
length(s) => 8
octet_length(s) => 10
substring(s, 3, 2) => öß
left(s, 3) || right(s, 2) => Grö12
lpad(s, 10, '*') => **Größe 12
locate('e', s) => 5
concat_ws('-', id, nothing, 'x') => 7-x
translate(s, 'öe', 'oE') => GroßE 12
trim('xxaxx', 'x') => a
repeat('ab', 2) => abab
soundex('Robert') => R163
regexp_replace(s, '(?<= )(\d)(\d)', '$2$1') => Größe 21
regexp_replace(s, null, 'x') => (null)
regexp_substr(s, '\d+') => 12
regexp_like(s, '^gr', 'i') => true
md5('a') => 0cc175b9c0f1b6a831c399e269772661
to_base64('hello') => aGVsbG8=
aes_decrypt(aes_encrypt(s, 'key'), 'key') => Größe 12
round(d, -2) => 6400
round(f) => 3.0
floor(-f) => -3.0
power(id, 2) => 49.0
sign(-d) => -1
dateadd(at, 1, 'YEAR') => 2025-02-28T13:04:05
datediff(cast('2024-01-31' as date), at, 'DAY') => 29
date_trunc(at, 'MONTH') => 2024-02-01T00:00:00
formatdatetime(at, 'EEE, d MMM yyyy hh:mm a') => Thu, 29 Feb 2024 01:04 PM
to_date('29.02.2024', 'dd.MM.yyyy') => 2024-02-29
extract(quarter from at) => 1
week(cast('2021-01-03' as date)) => 53
dayname(at) => Thursday
from_unixtime(86400 * id, 'yyyy-MM-dd HH', 'UTC+8') => 1970-01-08 08
is_date('2023-02-29', 'yyyy-MM-dd') => false
tags[1] => y
m.k + r.a => 4
array_max(array(id, 9, 2)) => 9
split(s, ' ')[1] => 12
get_json_object('{"a": [1, {"b": "c"}]}', '$.a[1].b') => c
l2_distance(array(0, 0), array(3, 4)) => 5.0`, "\n") {
		expression, want, _ := strings.Cut(line, " => ")
		c, result := ask(t, fields, oneRow, fmt.Sprintf("select cast((%s) as string) v from dual", expression))
		if got := strings.Join(c.Rows(), "; "); got != "+I "+want {
			t.Errorf("%s gave %s, want %s; %v %v", expression, got, want, result.Err, result.Problems)
		}
	}
}

func TestFaultsAreNamedWithTheirPlace(t *testing.T) {
	for query, want := range map[string][]string{
		"select tgas from t":                                        {"line 1, column 8", `did you mean "tags"`},
		"select id,\n  uper(s) from t":                              {"line 2, column 3", "UPPER"},
		"select sqrt(tags) from t":                                  {"line 1, column 13", "SQRT"},
		"select regexp_replace(s, 1, 'x') from t":                   {"needs string"},
		"select id from t where":                                    {"job.conf:1:"},
		"select id from t order by id":                              {"ORDER"},
		"select " + strings.Repeat("(", 9999) + "1":                 {"500"},
		"select id * 2147483647 from t":                             {"row 1", "int"},
		"select cast(s as int) from t":                              {"row 1", "Größe 12"},
		"select d / (id - 7) from t":                                {"row 1", "zero"},
		"select repeat(s, 2000000000) from t":                       {"16 MiB"},
		"select regexp_like(lpad(s, 90, 'a'), '(?=(a+)+b)') from t": {"row 1"},
	} {
		_, result := ask(t, fields, oneRow, query)
		t.Run(query[:min(40, len(query))], func(t *testing.T) { result.Fails(t, want...) })
	}
}

// Case 43.
func TestLargeNumbersAreComparedExactly(t *testing.T) {
	for _, typ := range []string{"bigint", `"decimal(20, 0)"`} {
		for condition, want := range map[string]string{"= 1800000000000000001": "1", "<> 1800000000000000001": "2", "in (1800000000000000001)": "1", "> 1800000000000000001.0": "2"} {
			c, result := ask(t, "id = int, n = "+typ, []string{"INSERT: 1, 1800000000000000001", "INSERT: 2, 1800000000000000002", "INSERT: 3, null"}, "select id from t where n "+condition)
			result.Must(t)
			sdktest.Equal(t, condition, c.Rows(), []string{"+I " + want})
		}
	}
}

func TestARowThatLeavesTheFilterIsDeleted(t *testing.T) {
	c, result := ask(t, "id = int, n = int", []string{
		"INSERT: 1, 0", "UPDATE_BEFORE: 1, 0", "UPDATE_AFTER: 1, 5", "UPDATE_BEFORE: 1, 5", "UPDATE_AFTER: 1, 6", "UPDATE_BEFORE: 1, 6", "UPDATE_AFTER: 1, 0", "DELETE: 1, 0",
	}, "select n, id as k from t where n > 0")
	result.Must(t)
	sdktest.Equal(t, "rows", c.Rows(), []string{"+I 5|1", "-U 5|1", "+U 6|1", "-D 6|1"})
	for _, out := range c.Tables() {
		sdktest.Equal(t, "key", out.PrimaryKey.Columns, []table.KeyColumn{{Name: "k"}})
	}
}

func TestExplode(t *testing.T) {
	rows := []string{`INSERT: 1, "a;b"`, "INSERT: 2, null"}
	for outer, want := range map[string][]string{"": {"+I 1|a", "+I 1|b"}, "outer": {"+I 1|a", "+I 1|b", "+I 2|(null)"}} {
		c, result := ask(t, "id = int, s = string", rows, "select * from dual lateral view "+outer+" explode(split(s, ';')) as s")
		result.Must(t)
		sdktest.Equal(t, outer, c.Rows(), want)
	}
}

func TestAPluginAddsAFunction(t *testing.T) {
	half := sdk.Function1("half", "Halves an even number.", func(n int64) (int64, error) {
		if n%2 != 0 {
			return 0, errors.New("it is odd")
		}
		return n / 2, nil
	})
	c, result := ask(t, fields, oneRow, "select half(id + 1), half(nothing) from t", half)
	result.Must(t)
	sdktest.Equal(t, "rows", c.Rows(), []string{"+I 4|(null)"})
	_, result = ask(t, fields, oneRow, "select half(id) from t", half)
	result.Fails(t, "row 1", "it is odd")
	c, result = ask(t, fields, oneRow, "select begins(s, 'Gr') from t",
		sdk.Function2("begins", "Tests for a prefix.", func(s, prefix string) (bool, error) { return strings.HasPrefix(s, prefix), nil }))
	result.Must(t)
	sdktest.Equal(t, "rows", c.Rows(), []string{"+I true"})
}
