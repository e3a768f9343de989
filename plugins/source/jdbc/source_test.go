package jdbc

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"testing"

	"nexus/sdk/sdktest"
)

func newFile(t *testing.T, statements string) (option string) {
	path := filepath.Join(t.TempDir(), "source.db")
	db, err := sql.Open("sqlite", path)
	if err == nil {
		defer db.Close()
		_, err = db.Exec(statements)
	}
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf(`url = "jdbc:sqlite:%s"`, path)
}

func TestConformance(t *testing.T) {
	url := newFile(t, `CREATE TABLE t (id INTEGER PRIMARY KEY, s TEXT);
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200) INSERT INTO t SELECT i * i * i, 'row ' || i FROM n`)
	sdktest.Source(t, Plugin, url+", table_path = t, split.size = 70")
	sdktest.Source(t, Plugin, url+`, query = "select id, upper(s) s from t", partition_column = id, partition_num = 3`)
}

func TestSQLiteValuesAreReadExactlyOrRefused(t *testing.T) {
	url := newFile(t, `CREATE TABLE t (id INT PRIMARY KEY, at DATETIME, n INT, raw BLOB);
		INSERT INTO t VALUES (1, '2024-01-02 03:04:05', 5000000000, x'6869'), (2, NULL, 'many', NULL)`)
	run := func(options string) (sdktest.Result, []string) {
		c := &sdktest.Collector{}
		return sdktest.Run(t, fmt.Sprintf("source { Jdbc { %s, %s } }\nsink { Collect {} }", url, options), Plugin, c.Plugin()), c.Rows()
	}
	result, rows := run(`query = "select at, n, raw, id / 2.0 half, null none from t", where_condition = "n < 'a'", handle_blob_as_string = true`)
	result.Must(t)
	sdktest.Equal(t, "rows", rows, []string{"+I 2024-01-02T03:04:05|5000000000|hi|0.5|(null)"})
	result, _ = run("table_path = t")
	result.Fails(t, "the row id=2 of t", `column n: "many" is not a bigint`)
}
