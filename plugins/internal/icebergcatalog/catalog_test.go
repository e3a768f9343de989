package icebergcatalog

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"
	hms "github.com/beltran/gohive/hive_metastore"
	"golang.org/x/sync/errgroup"

	"nexus/internal/testserver"
	"nexus/internal/tier"
	"nexus/plugins/internal/metastore"
	"nexus/sdk"
	"nexus/storage"
	"nexus/storage/kerberos"
)

type properties = map[string]string

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t *testing.T, o Options) *Catalog {
	t.Helper()
	if err := o.Check(sdk.Env{Warn: func(p *sdk.Problem) { t.Error(p) }}); err != nil {
		t.Fatal(err)
	}
	c := must(o.Open(t.Context()))
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func schemaOf(id int, fields ...iceberg.NestedField) *iceberg.Schema {
	return iceberg.NewSchema(id, fields...)
}

var (
	idField   = iceberg.NestedField{ID: 1, Name: "id", Type: iceberg.PrimitiveTypes.Int64}
	nameField = iceberg.NestedField{ID: 2, Name: "name", Type: iceberg.PrimitiveTypes.String}
)

func setProperty(t *testing.T, c *Catalog, id table.Identifier, key string) error {
	for {
		_, _, err := c.CommitTable(t.Context(), id, nil, []table.Update{table.NewSetPropertiesUpdate(properties{key: "set"})})
		if !errors.Is(err, table.ErrCommitFailed) {
			return err
		}
	}
}

// behavesAsACatalog returns a table that it leaves in the catalog.
func behavesAsACatalog(t *testing.T, o Options) table.Identifier {
	c, ctx, id := open(t, o), t.Context(), table.Identifier{"shop", "orders"}
	expect := func(err, want error) {
		t.Helper()
		if !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
	}
	_, err := c.LoadTable(ctx, id)
	expect(err, catalog.ErrNoSuchTable)
	if must(c.CheckNamespaceExists(ctx, id[:1])) {
		t.Fatal("the namespace exists before it is made")
	}
	expect(c.CreateNamespace(ctx, id[:1], nil), nil)
	expect(c.CheckWritable(ctx, must(c.CreateTable(ctx, id, schemaOf(0, idField, nameField)))), nil)
	expect(c.CreateNamespace(ctx, id[:1], nil), catalog.ErrNamespaceAlreadyExists)
	_, err = c.CreateTable(ctx, id, schemaOf(0, idField))
	expect(err, catalog.ErrTableAlreadyExists)

	const writers, commits = 3, 4
	var group errgroup.Group
	for writer := range writers {
		own := open(t, o)
		group.Go(func() (err error) {
			for commit := range commits {
				err = errors.Join(err, setProperty(t, own, id, fmt.Sprint("race.", writer*commits+commit)))
			}
			return err
		})
	}
	expect(group.Wait(), nil)
	for i, kept := 0, must(c.LoadTable(ctx, id)).Properties(); i < writers*commits; i++ {
		if kept["race."+strconv.Itoa(i)] == "" {
			t.Fatalf("commit %d was lost: %v", i, kept)
		}
	}

	dropFirstColumn := []table.Update{table.NewAddSchemaUpdate(schemaOf(1, nameField)), table.NewSetCurrentSchemaUpdate(-1)}
	for _, want := range []error{nil, table.ErrCommitFailed} {
		_, _, err = c.CommitTable(ctx, id, []table.Requirement{table.AssertCurrentSchemaID(0)}, dropFirstColumn)
		expect(err, want)
	}

	packed := table.Identifier{"shop", "packed"}
	must(c.CreateTable(ctx, packed, schemaOf(0, idField), catalog.WithProperties(properties{table.MetadataCompressionKey: "gzip"})))
	expect(setProperty(t, c, packed, "again"), nil)
	expect(c.DropTable(ctx, packed), nil)
	var listed []string
	for id, err := range c.ListTables(ctx, id[:1]) {
		listed = append(listed, nameOf(must(id, err)))
	}
	if !slices.Equal(listed, []string{"shop.orders"}) {
		t.Fatalf("the tables are %q", listed)
	}
	return id
}

func TestHadoopCatalogGoesPastAStaleHint(t *testing.T) {
	dir := t.TempDir() + "/100% lake"
	o := Options{Config: properties{"type": "hadoop", "warehouse": "file://" + dir}}
	id := behavesAsACatalog(t, o)
	for _, hint := range []string{"2", "999", "junk"} {
		if err := os.WriteFile(dir+"/shop/orders/metadata/"+hintName, []byte(hint), 0o644); err != nil {
			t.Fatal(err)
		}
		if location := must(open(t, o).LoadTable(t.Context(), id)).MetadataLocation(); !strings.HasSuffix(location, "/v14.metadata.json") {
			t.Errorf("with the hint %s, the table is at %s", hint, location)
		}
	}
	if _, err := open(t, o).CreateTable(t.Context(), table.Identifier{"..", "out"}, schemaOf(0, idField)); err == nil {
		t.Error("a table was made outside the warehouse")
	}
}

func TestJDBCCatalog(t *testing.T) {
	dir := t.TempDir()
	behavesAsACatalog(t, Options{Name: "it's ?", Config: properties{"type": "jdbc", "uri": "jdbc:sqlite:" + dir + "/catalog.db", "warehouse": dir}})
}

func TestHiveCatalogOutlivesADeadLockAndARestart(t *testing.T) {
	server := testserver.Start(t, testserver.MetastoreOptions{Version: testserver.MetastoreNew}.Start)
	o := Options{Config: properties{"type": "hive", "uri": fmt.Sprintf("thrift://127.0.0.1:%d,%s", must(testserver.FreePorts(1)), server.URI)}}
	id, c := behavesAsACatalog(t, o), open(t, o)
	component := hms.NewLockComponent()
	component.Type, component.Level, component.Dbname, component.Tablename = hms.LockType_EXCLUSIVE, hms.LockLevel_TABLE, id[0], &id[1]
	if err := c.Tables.(*registered).registry.(*hive).Once(t.Context(), func(calls metastore.Calls) error {
		_, err := calls.Lock(t.Context(), &hms.LockRequest{Component: []*hms.LockComponent{component}, User: "gone", Hostname: "gone", AgentInfo: "Nexus"})
		return err
	}); err != nil {
		t.Fatal(err)
	}
	lockless := Options{Config: o.Config, HadoopConfig: properties{lockKey: "false"}}
	if err := setProperty(t, open(t, lockless), id, "unlocked"); err != nil {
		t.Fatal(err)
	}
	server.Kill()
	if err := errors.Join(server.Start(), setProperty(t, c, id, "after")); err != nil {
		t.Fatal(err)
	}
}

func TestCatalogsOnACluster(t *testing.T) {
	tier.Long(t)
	for _, protection := range []string{"", "authentication", "integrity"} {
		t.Run("protection "+protection, func(t *testing.T) {
			cluster := testserver.Start(t, testserver.HadoopOptions{Protection: protection}.Start)
			o := Options{HadoopConfPath: cluster.Conf, HadoopConfig: properties{storage.UserKey: "etl"}}
			if protection != "" {
				o.Kerberos = kerberos.Options{Config: cluster.KDC.Config, Principal: "etl", Keytab: cluster.KDC.Keytab("etl")}
			}
			for _, o.Config = range []properties{{"type": "hive", "uri": cluster.Metastore.URI}, {"type": "hadoop", "warehouse": "hdfs://hacluster/tmp/lake"}} {
				t.Run(o.kind(), func(t *testing.T) { behavesAsACatalog(t, o) })
			}
		})
	}
}

func TestCatalogsOnS3(t *testing.T) {
	tier.Long(t)
	s3 := testserver.Start(t, testserver.StartS3)
	for _, config := range []properties{{"type": "rest", "uri": s3.REST}, {"type": "hadoop", "warehouse": "s3a://lake/folder"}} {
		config["s3.endpoint"], config["s3.access-key-id"], config["s3.secret-access-key"] = s3.Endpoint, testserver.S3AccessKey, testserver.S3SecretKey
		t.Run(config["type"], func(t *testing.T) { behavesAsACatalog(t, Options{Config: config}) })
	}
}

func TestOptionsAreCheckedAndTheTargetHasNoSecret(t *testing.T) {
	for want, config := range map[string]properties{
		`"glue" is not supported`:        {"type": "glue"},
		"s3.endpoint is empty":           {"type": "hadoop", "warehouse": "s3://lake/a", "s3.endpoint": ""},
		"needs a warehouse":              {"type": "hadoop"},
		"gs:// is not supported":         {"type": "hadoop", "warehouse": "gs://bucket/lake"},
		"thrift://host:9083":             {"type": "hive", "uri": "host:9083"},
		"no driver for oracle":           {"type": "jdbc", "uri": "jdbc:oracle:thin"},
		`"s3.sse.type" is not supported`: {"type": "rest", "uri": "http://localhost", "s3.sse.type": "kms"},
		`"clients" has no effect`:        {"type": "hive", "clients": "3"},
	} {
		var warned string
		err := (&Options{Config: config}).Check(sdk.Env{Warn: func(p *sdk.Problem) { warned += p.Message }})
		if got := fmt.Sprint(warned, err); !strings.Contains(got, want) {
			t.Errorf("%v gives %q, want %q", config, got, want)
		}
	}
	for _, uri := range []string{"jdbc:mysql://db/lake?password=p/ss@hidden", "jdbc:postgresql://me:hidden@db/lake"} {
		if target := (&Options{Config: properties{"type": "jdbc", "uri": uri}}).Target(); strings.Contains(target, "hidden") || !strings.Contains(target, "db/lake") {
			t.Errorf("the target of %s is %s", uri, target)
		}
	}
}
