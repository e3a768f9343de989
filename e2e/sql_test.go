package e2e

import (
	"fmt"
	"strings"
	"testing"

	"nexus/internal/testserver"
	"nexus/sdk/sdktest"
)

func TestFlinksStatementsKeepGoodsInStep(t *testing.T) {
	server := testserver.Shared(mySQLStarter(testserver.MariaDB))(t)
	mall, report := createGoods(t, server)
	w := newWorkspace(t, files{"job.sql": strings.ReplaceAll(example(t, "mysql_cdc_to_mysql.sql"), "3306", fmt.Sprint(server.Port))})
	w.start("validate", "-c", "job.sql").exits(0, "--connect")
	p := w.start("run", "-c", "job.sql").mirrors(mall, report, "SELECT * FROM goods")
	mall.Run("INSERT INTO goods VALUES (5, 'Charger', 128.25, 2000, 262); UPDATE goods SET goodsPrice = 6399.50 WHERE goodsId = 1; DELETE FROM goods WHERE goodsId = 2")
	p.has(report, "SELECT * FROM goods", "1|Phone|6399.50|1000|33445", "5|Charger|128.25|2000|262").stop()
}

// Case 25.
func TestSchemaChangesPassThroughAQuery(t *testing.T) {
	for _, enabled := range []bool{true, false} {
		from, to := mySQL(t).NewDatabase(t), mySQL(t).NewDatabase(t)
		from.Run("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1), (2, 2)")
		w := jobIn(t, cdcJob(following, from, fmt.Sprint("schema-changes.enabled = ", enabled), jdbcSink(to))+`
			transform { Sql { query = "select * from dual where v > 0" } }`)
		kept := map[bool]string{true: "*", false: "id, v"}[enabled]
		query := "SELECT " + kept + " FROM t WHERE v > 0 ORDER BY id"
		p := w.run().mirrors(from, to, query)
		from.Run("ALTER TABLE t ADD note VARCHAR(9); INSERT INTO t VALUES (3, 3, 'three')")
		p.mirrors(from, to, query).kill()
		from.Run("INSERT INTO t VALUES (4, 4, 'four'); ALTER TABLE t RENAME COLUMN note TO remark; UPDATE t SET v = 0 WHERE id = 2; INSERT INTO t VALUES (5, 5, 'five')")
		p = w.run().mirrors(from, to, query)
		from.Run("TRUNCATE t; INSERT INTO t VALUES (6, 6, 'six')")
		p.has(to, "SELECT id FROM t ORDER BY id", "1", "3", "4", "5", "6").stop("the targets keep their rows", "schema changes were skipped")
		if enabled {
			sdktest.Equal(t, "remarks", to.Lines("SELECT remark FROM t WHERE id > 2 ORDER BY id"), []string{"three", "four", "five", "six"})
		}
	}
}

// Case 45.
func TestValidateReportsEveryKindOfFaultAtOnce(t *testing.T) {
	w := jobIn(t, `source { FakeSource { plugin_output = orders, schema.fields { id = int, name = string } } }
transform { Sql { plugin_input = orders, plugin_output = names, query = "select nmae from orders" } }
sink { Jdbc { plugin_input = names, url = "jdbc:sqlite:out.db", table = t, primary_key = ["id"]
  batch_size = "many" }
Console { plugin_input = "ordrs" } }`)
	w.start("validate", "-c", "job.conf").exits(2, "job.conf:2:73", "column 8", `"name"`, "job.conf:3:", `"primary_keys"`, "job.conf:4:", `"many"`, "job.conf:5:", `"orders"`)
	if left := w.visible("."); len(left) != 1 {
		t.Errorf("left %q", left)
	}
}

const ordersCSV = "id,price,note\n1,6399.50,dear\n2,0.10,\"it's, cheap\"\n"

func TestSQLJobsAndTheirHOCONGiveTheSameRows(t *testing.T) {
	for name, job := range map[string]string{
		"SeaTunnel": `/* config
			env { job.mode = "BATCH" }
			*/
			CREATE TABLE orders WITH ('connector' = 'LocalFile', 'type' = 'source', 'path' = '${from}', 'file_format_type' = 'csv', 'skip_header_row_number' = '1',
			  'schema' = '{ fields { id = int, price = "decimal(6, 2)", note = string } }');
			CREATE TABLE screen WITH ('connector' = 'Console', 'type' = 'sink');
			CREATE TABLE cheap AS SELECT id, price FROM orders WHERE note LIKE 'it''s%';
			INSERT INTO screen SELECT id, price FROM orders WHERE id = 1; -- two inserts
			INSERT INTO screen SELECT cheap;`,
		"Flink": `SET 'parallelism.default' = '1';
			CREATE TABLE orders (id INT, price DECIMAL(6, 2), note STRING) WITH ('connector' = 'filesystem', 'path' = '${from}', 'format' = 'csv');
			CREATE TABLE screen (id INT, price DECIMAL(6, 2)) WITH ('connector' = 'print');
			CREATE VIEW cheap AS SELECT id, price FROM orders WHERE note LIKE 'it''s%';
			EXECUTE STATEMENT SET BEGIN
			INSERT INTO screen SELECT id, price FROM orders WHERE id = 1;
			INSERT INTO screen (price, id) SELECT price, id FROM cheap;
			END;`,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t, files{"job.sql": job, "orders.csv": ordersCSV})
			converted := newWorkspace(t, files{"job.conf": w.start("convert", "job.sql").exits(0).stdout.String(), "orders.csv": ordersCSV})
			for _, p := range []*process{w.start("run", "-c", "job.sql", "-i", "from=orders.csv"), converted.run("-i", "from=orders.csv")} {
				p.exits(0, `{"id":1,"price":6399.50}`, `{"id":2,"price":0.10}`, " 2 written")
			}
		})
	}
}

func TestFaultsInASQLJobHaveTheirPlace(t *testing.T) {
	const tables = "CREATE TABLE a (id INT, name STRING) WITH ('connector' = 'datagen', 'number-of-rows' = '1');\nCREATE TABLE b (id INT) WITH ('connector' = 'print');\n"
	for statement, want := range map[string][]string{
		"INSERT INTO b SELECT nmae FROM a;":     {"job.sql:3:22", `"name"`},
		"INSERT INTO b SELECT id, name FROM a;": {"job.sql:3:", "2 columns"},
		"INSERT INTO c SELECT id FROM a;":       {"job.sql:3:13"},
		"INSERT INTO b SELECT id +\n FROM a;":   {"job.sql:4:2"},
		"CREATE TABLE c (id INT) WITH ('connector' = 'print',\n'log.print.dta' = 'true'); INSERT INTO c SELECT id FROM a;": {"job.sql:4:1", "log.print.data"},
	} {
		t.Run(statement, func(t *testing.T) {
			newWorkspace(t, files{"job.sql": tables + statement}).start("run", "-c", "job.sql").exits(2, want...)
		})
	}
}

func TestColumnsThatNothingUsesAreNotRead(t *testing.T) {
	from := mySQL(t).NewDatabase(t)
	from.Run("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1), (2, 2); CREATE VIEW seen AS SELECT id, (SELECT v FROM t) AS fails FROM t")
	job := fmt.Sprintf("env.job.retry.times = 0\nsource { Jdbc { %s, table_path = %s.seen } }\nsink { Console {} }\n", from.Login(), from.Database)
	jobIn(t, job+`transform { Sql { query = "select id * 10 as n from dual" } }`).run().exits(0, `{"n":10}`, `{"n":20}`)
	jobIn(t, job).run().exits(1, "more than 1 row")
}

func TestEveryConnectorNameGivesAValidJob(t *testing.T) {
	const login = "'url' = 'jdbc:mysql://127.0.0.1:3306/shop', 'username' = 'u', 'password' = 'secret-word', "
	const house = "'url' = 'jdbc:clickhouse://127.0.0.1:8123/shop', "
	const broker = "'rocketmq', 'nameServerAddress' = '127.0.0.1:9876', 'topic' = "
	for _, c := range [][4]string{
		{"'stream-x', 'number-of-rows' = '3'", "'stream-x'", "FakeSource", "Console"},
		{"'binlog-x', " + login + "'table' = 'shop.a'", "'mysql-x', " + login + "'table-name' = 'b'", "MySQL-CDC", "Jdbc"},
		{"'mysql-x', " + login + "'table-name' = 'a', 'scan.fetch-size' = '9'", "'file-x', 'path' = 'out', 'format' = 'json'", "Jdbc", "LocalFile"},
		{broker + "'a', 'consumerGroup' = 'g'", broker + "'b', 'format' = 'canal-json'", "Rocketmq", "canal_json"},
		{"'clickhouse-x', " + house + "'table-name' = 'a'", "'clickhouse', " + house + "'database-name' = 'd', 'table-name' = 'b'", "table_path", `"d.b"`},
		{"'jdbc', " + login + "'table-name' = 'a'", "'blackhole'", "table_path", "log.print.data"},
	} {
		w := newWorkspace(t, files{"job.sql": fmt.Sprintf(`CREATE TABLE a (id INT, name STRING) WITH ('connector' = %s);
			CREATE TABLE b (id INT, name STRING) WITH ('connector' = %s); INSERT INTO b SELECT * FROM a`, c[0], c[1])})
		w.start("convert", "job.sql").exits(0, c[2], c[3])
		w.start("validate", "-c", "job.sql").exits(0)
	}
}

func TestSQLJobsWriteAndReadIceberg(t *testing.T) {
	const lake = `CREATE TABLE lake (id INT, name STRING) WITH ('connector' = 'iceberg', 'catalog-name' = 'c', 'catalog-type' = 'hadoop', 'warehouse' = 'lake');
		CREATE TABLE made (id INT) WITH ('connector' = 'datagen', 'fields.id.kind' = 'sequence', 'fields.id.end' = '2');
		CREATE TABLE shown WITH ('connector' = 'print');`
	w := newWorkspace(t, files{
		"add.sql": lake + "INSERT INTO lake SELECT id, 'old' FROM made", "replace.sql": lake + "INSERT OVERWRITE lake SELECT id, 'new' FROM made",
		"show.sql": lake + "INSERT INTO shown SELECT name, COUNT(*) n FROM lake GROUP BY name",
	})
	w.start("run", "-c", "add.sql").exits(0)
	w.start("run", "-c", "replace.sql").exits(0)
	sdktest.Equal(t, "rows", w.start("run", "-c", "show.sql").exits(0).printed(), []string{`+I {"name":"new","n":2}`})
}
