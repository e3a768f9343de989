package e2e

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"nexus/internal/testserver"
	"nexus/sdk/sdktest"
)

// valueCase is a column, values for it as SQL, and those values as Console prints them.
type valueCase struct {
	column       string
	values, want []string
	// only is "mysql" or "mariadb". compare is how to show the column, if not as it is.
	only, compare string
}

func split(text string) []string { return strings.Split(text, " ; ") }

var valueCases = []valueCase{
	{column: "DATETIME(6)", values: split("'2024-01-15 03:00:00.123456' ; '0004-05-06 07:08:09' ; '1969-12-31 23:59:59'"),
		want: split(`"2024-01-15T03:00:00.123456" ; "0004-05-06T07:08:09" ; "1969-12-31T23:59:59"`)},
	{column: "DATETIME(1)", values: split("'9999-12-31 23:59:59.9'"), want: split(`"9999-12-31T23:59:59.9"`)},
	{column: "TIMESTAMP(6) NULL", values: split("'2024-01-15 03:00:00.123456' ; '2038-01-19 11:14:07'"), want: split(`"2024-01-14T19:00:00.123456Z" ; "2038-01-19T03:14:07Z"`)},
	{column: "TIMESTAMP NULL", values: split("'1970-01-01 08:00:01'"), want: split(`"1970-01-01T00:00:01Z"`)},
	{column: "DATE", values: split("'9999-12-31' ; '1000-01-01'"), want: split(`"9999-12-31" ; "1000-01-01"`)},
	{column: "TIME", values: split("'838:59:59' ; '-838:59:59' ; '00:00:00'"), want: split(`"838:59:59" ; "-838:59:59" ; "00:00:00"`)},
	{column: "TIME(2)", values: split("'-00:00:00.01' ; '12:34:56.78'"), want: split(`"-00:00:00.01" ; "12:34:56.78"`)},
	{column: "TIME(4)", values: split("'-01:02:03.4567'"), want: split(`"-01:02:03.4567"`)},
	{column: "TIME(6)", values: split("'-25:00:00.000001'"), want: split(`"-25:00:00.000001"`)},
	{column: "YEAR", values: split("0 ; 1901 ; 2155"), want: split("0 ; 1901 ; 2155")},
	{column: "TINYINT UNSIGNED", values: split("254"), want: split("254")},
	{column: "SMALLINT", values: split("-32768"), want: split("-32768")},
	{column: "MEDIUMINT", values: split("-8388608 ; -1"), want: split("-8388608 ; -1")},
	{column: "MEDIUMINT UNSIGNED", values: split("16777214"), want: split("16777214")},
	{column: "INT(4) ZEROFILL", values: split("4294967294 ; 1"), want: split("4294967294 ; 1"), compare: "%s + 0"},
	{column: "BIGINT", values: split("-9223372036854775808"), want: split("-9223372036854775808")},
	{column: "BIGINT UNSIGNED", values: split("18446744073709551614"), want: split("18446744073709551614")},
	{column: "TINYINT(1)", values: split("7 ; -3"), want: split("7 ; -3")},
	{column: "BIT(1)", values: split("b'1' ; b'0'"), want: split("true ; false")},
	{column: "BIT(12)", values: split("b'100000000001' ; 0"), want: split(`"CAE=" ; "AAA="`)},
	{column: "BIT(64)", values: split("0x8000000000000001"), want: split(`"gAAAAAAAAAE="`)},
	{column: "FLOAT", values: split("0.07 ; 123.456789 ; 3.402823466e38"), want: split("0.07 ; 123.45679 ; 3.4028235E38"), compare: "%s + 0e0"},
	{column: "DOUBLE", values: split("0.1 ; 1.2345678901234567e-9"), want: split("0.1 ; 1.2345678901234566E-9")},
	{column: "DECIMAL(12,2)", values: split("500.00 ; -0.01"), want: split("500.00 ; -0.01")},
	{column: "DECIMAL(38,18)", values: split("-12345678901234567890.000000000000000001"), want: split("-12345678901234567890.000000000000000001")},
	{column: "DECIMAL(65,30)", values: split("0.000000000000000000000000000001"), want: split("0.000000000000000000000000000001")},
	{column: "DECIMAL(3,3)", values: split("-0.999"), want: split("-0.999")},
	{column: "VARCHAR(9) CHARACTER SET gbk", values: split("'a仓库'"), want: split(`"a仓库"`)},
	{column: "VARCHAR(9) CHARACTER SET latin1", values: split("'é€' ; 0x81"), want: split("\"é€\" ; \"\u0081\"")},
	{column: "CHAR(9) CHARACTER SET ucs2", values: split("'河流 '"), want: split(`"河流"`)},
	{column: "TINYTEXT CHARACTER SET utf16", values: split("'a🚚'"), want: split(`"a🚚"`)},
	{column: "VARCHAR(9) CHARACTER SET sjis", values: split("'ｱ表a'"), want: split(`"ｱ表a"`)},
	{column: "VARCHAR(9) CHARACTER SET gb18030", values: split("'仓🚚'"), want: split(`"仓🚚"`), only: "mysql"},
	{column: "CHAR(100)", values: split(`'🚚' ; '' ; 'a\tb\\N\n''"'`), want: split(`"🚚" ; "" ; "a\tb\\N\n'\""`)},
	{column: "LONGTEXT", values: split(`'\\N' ; 'NULL' ; 'a\0b'`), want: split(`"\\N" ; "NULL" ; "a\u0000b"`)},
	{column: "BINARY(4)", values: split("0xFE120000 ; ''"), want: split(`"/hIAAA==" ; "AAAAAA=="`)},
	{column: "VARBINARY(300)", values: split("0x00FF5C0A00"), want: split(`"AP9cCgA="`)},
	{column: "MEDIUMBLOB", values: split("''"), want: split(`""`)},
	{column: "ENUM('2','1','it''s, é')", values: split("'1' ; 3"), want: split(`"1" ; "it's, é"`)},
	{column: "ENUM('a','🚚')", values: split("2"), want: split(`"🚚"`)},
	{column: "SET('a','b','c','d','e','f','g','h','i')", values: split("'i,a' ; ''"), want: split(`"a,i" ; ""`)},
	{column: "POINT", values: split("POINT(1,2)"), want: split(`"AAAAAAEBAAAAAAAAAAAA8D8AAAAAAAAAQA=="`)},
	{column: "JSON", only: "mysql", values: split("JSON_OBJECT('p',CAST(4.50 AS DECIMAL(5,2)),'big',9007199254740993,'f',2e0,'s','<&>') ; 'null'"),
		want: split(`"{\"f\": 2.0, \"p\": 4.50, \"s\": \"<&>\", \"big\": 9007199254740993}" ; "null"`), compare: "JSON_EXTRACT(%s, '$.big')"},
	{column: "JSON", only: "mariadb", values: split(`'{"a" : 1.50}'`), want: split(`"{\"a\" : 1.50}"`)},
	{column: "UUID", only: "mariadb", values: split("'123e4567-e89b-12d3-a456-426614174000'"), want: split(`"123e4567-e89b-12d3-a456-426614174000"`)},
	{column: "INET6", only: "mariadb", values: split("'2001:db8::' ; '::ffff:1.2.3.4' ; '1:0:2:3:4:5:6:7'"), want: split(`"2001:db8::" ; "::ffff:1.2.3.4" ; "1::2:3:4:5:6:7"`)},
	{column: "INET4", only: "mariadb", values: split("'10.0.0.0'"), want: split(`"10.0.0.0"`)},
}

// Cases 1 and 3 to 9: each value is copied, is inserted again in the binlog, and reaches a table that Nexus creates.
func TestEveryTypeIsTheSameInCopyAndBinlog(t *testing.T) {
	onEachMySQL(t, func(t *testing.T, version string, from, to *database) {
		const kinds, copies = 4, 20 // the last kind of row is all NULL; copies make enough rows for the bulk path
		var columns, compared []string
		values, want := make([][]string, kinds), make([][]string, kinds)
		for i, c := range valueCases {
			if c.only != "" && (c.only == "mariadb") != (version == testserver.MariaDB) || version == testserver.MySQL57 && c.column == "JSON" {
				continue
			}
			name := fmt.Sprint("c", i)
			columns, compared = append(columns, name+" "+c.column), append(compared, fmt.Sprintf(cmp.Or(c.compare, "%s"), name))
			for row := range kinds {
				value, shown := "NULL", "null"
				if row < len(c.values) {
					value, shown = c.values[row], c.want[row]
				}
				values[row], want[row] = append(values[row], value), append(want[row], fmt.Sprintf("%q:%s", name, shown))
			}
		}
		var wanted []string
		insert := func(first int) {
			var rows []string
			for id := first; id < first+kinds*copies; id++ {
				rows = append(rows, fmt.Sprintf("(%d,%s)", id, strings.Join(values[id%kinds], ",")))
				wanted = append(wanted, fmt.Sprintf(`+I {"id":%d,%s}`, id, strings.Join(want[id%kinds], ",")))
			}
			from.Run("INSERT INTO t VALUES " + strings.Join(rows, ","))
		}
		from.Run("CREATE TABLE t (id INT PRIMARY KEY, %s)", strings.Join(columns, ", "))
		start := binlogEnd(from)
		insert(0)
		all := "SELECT id, " + strings.Join(compared, ",") + " FROM t ORDER BY id"
		p := jobIn(t, cdcJob(following+", parallelism = 1", from, "", "Console {}", jdbcSink(to))).run().mirrors(from, to, all)
		insert(1000)
		p.mirrors(from, to, all).stop()
		compareFields(t, p.printed(), wanted)
		from.Run("ALTER TABLE t MODIFY id BIGINT")
		if from.Text("SHOW VARIABLES LIKE 'binlog_row_metadata'") == "binlog_row_metadata|FULL" { // the columns then come from the binlog alone
			compareFields(t, jobIn(t, cdcJob("", from, start, "Console {}")).run().exits(0).printed(), wanted)
		}
		for _, source := range []string{"table_path = t", `query = "select * from t where id >= 0 order by id"`} {
			job := fmt.Sprintf("env { parallelism = 1 }\nsource { Jdbc { %s, %s } }\nsink { Console {} }", from.Login(), source)
			compareFields(t, jobIn(t, job).run().exits(0).printed(), wanted)
		}
	})
}

func compareFields(t *testing.T, got, want []string) {
	t.Helper()
	fields := func(rows []string) []string { return strings.Split(strings.Join(rows, `,"c`), `,"c`) }
	sdktest.Equal(t, "fields", fields(got), fields(want))
}

// Case 7, with the server's own text as the judge.
func TestJSONInTheBinlogIsPrintedAsTheServerDoes(t *testing.T) {
	from := mySQL(t).NewDatabase(t).Run("CREATE TABLE js (id INT AUTO_INCREMENT PRIMARY KEY, n INT, j JSON)")
	values := split(`JSON_ARRAY(CAST('2024-01-02' AS DATE), CAST('-25:01:02.5' AS TIME(1)), NOW(6), x'00ff', REPEAT(x'ab', 200), b'101', -1.50, CAST(0 AS DECIMAL(30,10))) ; ` +
		`JSON_ARRAY(1e15, 1e14, 123456789012345678e0, 1e-15, 1e-16, -0e0, 1e100, 1234567890123456.7e0, 18446744073709551615, -32768, 65535, 2147483648, -2147483648) ; ` +
		`JSON_OBJECT('a\n"', CONCAT('é🚚/\\', CHAR(1, 8, 12, 31, 127 USING utf8mb4)), '', JSON_OBJECT(), 'x', JSON_ARRAY(JSON_ARRAY(), TRUE, FALSE, NULL)) ; ` +
		`JSON_OBJECT('large', REPEAT('x', 70000), 'inlined', 70000, 'list', JSON_ARRAY(REPEAT('y', 70000), -70000)) ; '"text"' ; '7' ; NULL`)
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		values = append(values, fmt.Sprintf("JSON_ARRAY(%e, %.16e)", float32(random.NormFloat64()*math.Pow10(random.IntN(40)-20)), random.NormFloat64()*math.Pow10(random.IntN(40)-20)))
	}
	from.Run("INSERT INTO js (j) VALUES (" + strings.Join(values, "),(") + ")")
	start := binlogEnd(from)
	from.Run("UPDATE js SET n = 1")
	copied := jobIn(t, cdcJob("", from, "", "Console {}")).run().exits(0).printed()
	changed := slices.DeleteFunc(jobIn(t, cdcJob("", from, start, "Console {}")).run().exits(0).printed(), func(line string) bool { return line[0] == '-' })
	for i := range changed {
		changed[i] = "+I" + changed[i][2:]
	}
	sdktest.Equal(t, "rows", changed, copied)
}

// Case 2.
func TestInvalidDatesBecomeNullAndAreCounted(t *testing.T) {
	onEachMySQL(t, func(t *testing.T, _ string, from, to *database) {
		const rows = `SET sql_mode = 'ALLOW_INVALID_DATES'; INSERT INTO zd VALUES (%d1, '0000-00-00', '0000-00-00 00:00:00', 0),
			(%[1]d2, '2023-00-09', '0004-05-06 07:08:09', 0), (%[1]d3, '2023-02-30', '1969-12-31 23:59:59', NULL)`
		from.Run("CREATE TABLE zd (id INT PRIMARY KEY, d DATE, dt DATETIME NOT NULL, ts TIMESTAMP NULL)").Run(rows, 0)
		p := jobIn(t, cdcJob(following, from, "", jdbcSink(to))).run().has(to, "SELECT COUNT(*) FROM zd", "3")
		from.Run(rows, 1)
		want := []string{"NULL|NULL|NULL|2", "NULL|0004-05-06 07:08:09|NULL|2", "NULL|1969-12-31 23:59:59|NULL|2"}
		p.has(to, "SELECT d, dt, ts, COUNT(*) FROM zd GROUP BY 1, 2, 3 ORDER BY 2", want...).stop("12 invalid dates were read as NULL")
	})
}

// Cases 1, 3, 4, 6 and 9, in other sinks and in keys.
func TestValuesReachPostgresAndFiles(t *testing.T) {
	from, to := mySQL(t).NewDatabase(t), postgres(t).NewDatabase(t)
	from.Run(`CREATE TABLE t (id BIGINT UNSIGNED, bin BINARY(4), ts TIMESTAMP(6) NULL, a DECIMAL(12,2), c DECIMAL(65,30), state TINYINT(1), PRIMARY KEY (id, bin));
		INSERT INTO t VALUES (18446744073709551614, 0xFE120000, '2024-01-15 03:00:00.123456', 500, 1e-30, 7), (18446744073709551615, 0, NULL, 1, 1, 1)`)
	w := jobIn(t, cdcJob(following, from, "server-time-zone = UTC", jdbcSink(to)))
	p := w.run().has(to, "SELECT count(*) FROM t", "2")
	from.Run("UPDATE t SET state = -3; DELETE FROM t WHERE a = 1")
	p.has(to, "SELECT id::text, bin::text, ts::text, a::text, c::text, state FROM t",
		`18446744073709551614|\xfe120000|2024-01-14 19:00:00.123456+00|500.00|0.000000000000000000000000000001|-3`)
	p.stop("server-time-zone is UTC, but the server's clock is at UTC+08:00")

	w = jobIn(t, cdcJob("", from, "startup.mode = snapshot-only", "LocalFile { path = json, file_format_type = json }", "LocalFile { path = csv, file_format_type = csv }"))
	w.run().exits(0)
	for _, folder := range []string{"json", "csv"} {
		if text := fmt.Sprint(w.visible(folder)); !strings.Contains(text, "500.00,") || !strings.Contains(text, "0.000000000000000000000000000001,") || !strings.Contains(text, "19:00:00.123456Z") {
			t.Errorf("%s has %s", folder, text)
		}
	}
	jobIn(t, cdcJob("", from, "int_type_narrowing = true", "Console {}")).run().exits(1, "column state: -3 is not a boolean", "int_type_narrowing = false", "id=18446744073709551614")
}
