package sqlite

import (
	"os"
	"path/filepath"
	"testing"

	"nexus/plugins/internal/database"
)

func TestAFileLeftInMidTransactionCanBeReadAndNotWritten(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	live := t.TempDir()
	writer, err := Open(t.Context(), &database.Endpoint{Database: filepath.Join(live, "a.db")}, Write)
	must(err)
	defer writer.Close()
	_, err = writer.conn.ExecContext(t.Context(), `CREATE TABLE t (v); INSERT INTO t VALUES (1); PRAGMA cache_size = 1; BEGIN;
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200) INSERT INTO t SELECT zeroblob(4000) FROM n`)
	must(err)
	for _, access := range []Access{Read, Look} {
		crashed := t.TempDir()
		must(os.CopyFS(crashed, os.DirFS(live)))
		reader, err := Open(t.Context(), &database.Endpoint{Database: filepath.Join(crashed, "a.db")}, access)
		must(err)
		var rows int
		must(reader.conn.QueryRowContext(t.Context(), "SELECT count(*) FROM t").Scan(&rows))
		if _, err := reader.conn.ExecContext(t.Context(), "DELETE FROM t"); rows != 1 || err == nil {
			t.Errorf("%s: %d rows, and a delete gave %v", access, rows, err)
		}
		reader.Close()
	}
}
