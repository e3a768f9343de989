package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"nexus/internal/testserver"
	"nexus/internal/tier"
	"nexus/sdk/sdktest"
)

// javaCatalog is a catalog that both Nexus and Iceberg's Java library have open.
type javaCatalog struct {
	t    *testing.T
	java *testserver.IcebergClient
	// name is the catalog's and its namespace's, and options are Nexus's.
	name, options string
}

func openCatalog(t *testing.T, java *testserver.IcebergClient, options string, properties ...string) javaCatalog {
	c := javaCatalog{t, java, newName("lake"), ""}
	java.Must(t, append([]string{"open", c.name}, properties...)...)
	for _, property := range properties {
		key, value, _ := strings.Cut(property, "=")
		c.options += fmt.Sprintf("%q = %q\n", key, value)
	}
	c.options = fmt.Sprintf("catalog_name = %s, namespace = %[1]s, iceberg.catalog.config { %s }\n%s\n", c.name, c.options, options)
	return c
}

func (c javaCatalog) do(command, table string, args ...string) []string {
	c.t.Helper()
	return c.java.Must(c.t, append([]string{command, c.name + "." + c.name + "." + table}, args...)...)
}

func (c javaCatalog) block(options string) string { return "Iceberg { " + c.options + options + " }" }

func onCluster(t *testing.T, properties ...string) javaCatalog {
	h := hadoop(t)
	return openCatalog(t, h.Client, fmt.Sprintf("iceberg.hadoop-conf-path = %q, %s", h.Conf, h.KDC.JobOptions("etl")), properties...)
}

func hiveCatalog(t *testing.T) javaCatalog {
	return onCluster(t, "type=hive", "uri="+hadoop(t).Metastore.URI)
}

func onBucket(t *testing.T, properties ...string) javaCatalog {
	return openCatalog(t, s3(t).Client, "iceberg.catalog.config { "+s3(t).IcebergProperties()+" }", properties...)
}

func restCatalog(t *testing.T) javaCatalog { return onBucket(t, "type=rest", "uri="+s3(t).REST) }

func jdbcCatalog(t *testing.T, db *database, warehouse string) javaCatalog {
	return onBucket(t, "type=jdbc", "uri="+db.URL, "jdbc.user="+db.User, "jdbc.password="+db.Password, "warehouse="+warehouse)
}

// schemaJSON takes each column as name:type, where a nested type is JSON with ids from 100.
func schemaJSON(columns ...string) string {
	for i, column := range columns {
		name, kind, _ := strings.Cut(column, ":")
		if kind[0] != '{' {
			kind = `"` + kind + `"`
		}
		columns[i] = fmt.Sprintf(`{"id":%d,"name":%q,"required":false,"type":%s}`, i+1, name, kind)
	}
	return `{"type":"struct","fields":[` + strings.Join(columns, ",") + "]}"
}

var (
	amountsSchema   = schemaJSON("id:long", "name:string", "amount:int")
	everyTypeSchema = schemaJSON("id:long", "flag:boolean", "i:int", "f:float", "d:double", "small:decimal(9,2)", "large:decimal(30,8)", "s:string",
		"u:uuid", "fixed:fixed[4]", "b:binary", "day:date", "clock:time", "ts:timestamp", "tz:timestamptz",
		`list:{"type":"list","element-id":100,"element-required":false,"element":{"type":"struct","fields":[{"id":101,"name":"x","required":true,"type":"date"}]}}`,
		`map:{"type":"map","key-id":102,"key":"string","value-id":103,"value-required":false,"value":"double"}`)
)

func TestJavaAndNexusReadEachOthersTablesInEveryCatalog(t *testing.T) {
	for name, open := range map[string]func(*testing.T) javaCatalog{
		"hadoop on disk": func(t *testing.T) javaCatalog { return onBucket(t, "type=hadoop", "warehouse="+t.TempDir()) },
		"hadoop on hdfs": func(t *testing.T) javaCatalog {
			return onCluster(t, "type=hadoop", "warehouse=hdfs://hacluster/warehouse")
		},
		"hive":     hiveCatalog,
		"rest":     restCatalog,
		"postgres": func(t *testing.T) javaCatalog { return jdbcCatalog(t, postgres(t).NewDatabase(t), "s3://lake/jdbc") },
		"mysql":    func(t *testing.T) javaCatalog { return jdbcCatalog(t, stockMySQL(t).NewDatabase(t), t.TempDir()) },
	} {
		t.Run(name, func(t *testing.T) {
			c := open(t)
			copies := func(from, to, options string) {
				t.Helper()
				jobIn(t, "source { "+c.block("table = "+from)+" }\nsink { "+c.block("table = "+to+"\n"+options)+" }").run().exits(0)
				sdktest.Equal(t, to, c.do("read", to), c.do("read", from))
			}
			// Nexus goes first, so that on HDFS the namespace's folder is its own.
			jobIn(t, `source { FakeSource { row.num = 5, schema.fields { id = bigint, name = string, amount = int } } }
				sink { `+c.block("table = turns")+" }").run().exits(0)
			c.do("append", "turns", "1|from Java|2")
			c.do("delete-first", "turns")

			c.do("create", "deleted", amountsSchema)
			c.do("append", "deleted", "1|a|10", "2|b|20", "3|c|30", "4|d|40")
			c.do("delete-first", "deleted")
			c.do("delete-keys", "deleted", "3")
			c.do("append", "deleted", "3|again|31")
			copies("deleted", "turns", "overwrite = true")
			sdktest.Equal(t, "rows", c.do("read", "turns"), []string{"2|b|20", "3|again|31", "4|d|40"})

			c.do("create", "types", everyTypeSchema, "flag", "format-version=3")
			c.do("fill", "types", "300")
			c.do("delete-first", "types")
			copies("types", "created", `iceberg.table.partition-keys = "flag, bucket(s, 2)"`)
			if name == "rest" {
				c.do("create", "existing", everyTypeSchema, "flag")
				copies("types", "existing", "")
			}
		})
	}
}

func TestTheIcebergExampleRunsOnASecuredCluster(t *testing.T) {
	h, c := hadoop(t), hiveCatalog(t)
	example, err := os.ReadFile("../examples/conf/iceberg_to_iceberg.conf")
	tier.Check(t, err)
	w, source, sink := jobIn(t, string(example)), c.name+".default.icebergsource", c.name+".default.icebergsink"
	w.env = []string{"KRB5CCNAME=" + w.path("ticket"), "KRB5_CONFIG=" + h.KDC.Config, "HADOOP_CONF_DIR=" + h.Conf}
	nobody, err := testserver.FreePorts(1)
	tier.Check(t, err)
	run := func(user string, args ...string) *process {
		tier.Check(t, h.KDC.Kinit(user, w.path("ticket")))
		return w.run(append(args, "-i", fmt.Sprintf("uris=thrift://localhost:%d,%s", nobody, h.Metastore.URI))...)
	}
	h.Client.Must(t, "create", source, amountsSchema)
	h.Client.Must(t, "append", source, "1|a|100", "2|b|101", "3|c|5000")
	run("etl").exits(0)
	sdktest.Equal(t, "rows", h.Client.Must(t, "read", sink), []string{"2|b|101", "3|c|5000"})
	h.Client.Must(t, "delete-keys", source, "2")
	h.Client.Must(t, "append", source, "4|d|400")
	run("etl").exits(0)

	run("guest").exits(1, "cannot write to the table default.icebergsink", "permission denied for the user guest")
	run("etl", "-i", "principal=hvie/_HOST").exits(1, "cannot get a Kerberos ticket for hvie/localhost")
	run("etl", "-i", "principal=hdfs/_HOST").exits(1, "hive.metastore.kerberos.principal")
	w.rewrite("sasl.enabled = true", "sasl.enabled = false")
	run("etl").exits(1, "if it uses Kerberos")
	sdktest.Equal(t, "rows", h.Client.Must(t, "read", sink), []string{"3|c|5000", "4|d|400"})
	sdktest.Equal(t, "snapshots", h.Client.Must(t, "history", sink), []string{"append", "overwrite"})
}

func TestJavaReadsAChangeStreamThatWasKilledOften(t *testing.T) {
	test := func(t *testing.T, c javaCatalog, options string) {
		from := stockMySQL(t).NewDatabase(t).Run("CREATE TABLE t (id INT PRIMARY KEY, part INT, n INT); INSERT INTO t SELECT n, n %% 3, 0 FROM %s", numbers(1000))
		m := newMachine(t, newRemoteState(), files{"job.conf": cdcJob(following, from, "", c.block("iceberg.table.partition-keys = part\n"+options))})
		for kill := range tier.Scale(3, 20) {
			p := m.run()
			for range 3 {
				before := m.epoch()
				from.Run("UPDATE t SET n = n + 1, part = (part + 1) %% 3 WHERE id %% 7 = %d; DELETE FROM t ORDER BY id LIMIT 5", kill%7)
				p.until("a checkpoint", func() bool { return m.epoch() > before })
			}
			if p.kill(); kill == 1 {
				from.Run("ALTER TABLE t ADD extra INT; UPDATE t SET extra = id")
			}
		}
		want := slices.Sorted(slices.Values(from.Lines("SELECT * FROM t")))
		m.run().until("the rows of the source", func() bool {
			time.Sleep(200 * time.Millisecond)
			return slices.Equal(c.do("read", "t"), want)
		}).stop()
		sdktest.Equal(t, "rows", c.do("read", "t"), want)
	}
	t.Run("positions in hive", func(t *testing.T) { test(t, hiveCatalog(t), "") })
	t.Run("equality in rest", func(t *testing.T) { test(t, restCatalog(t), "delete_mode = EQUALITY, compaction.enabled = false") })
}
