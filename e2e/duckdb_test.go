package e2e

import (
	"fmt"
	"strings"
	"testing"

	"nexus/internal/duckdb"
	"nexus/internal/tier"
	"nexus/sdk/sdktest"
)

// duck runs SQL in which DIR stands for the workspace, and returns the first row.
func (w *workspace) duck(sql string) []string {
	w.t.Helper()
	result, err := duckdb.Query("SET TimeZone = 'UTC';" + strings.ReplaceAll(sql, "DIR", w.dir))
	tier.Check(w.t, err)
	return append(result.Rows, nil)[0]
}

// differences counts the rows of either relation that the other lacks.
func (w *workspace) differences(a, b string) string {
	w.t.Helper()
	return w.duck(fmt.Sprintf("SELECT count(*) FROM (((FROM %s) EXCEPT ALL (FROM %s)) UNION ALL ((FROM %[2]s) EXCEPT ALL (FROM %[1]s)))", a, b))[0]
}

const (
	flatColumns = `i AS id, i % 3 = 0 AS flag, (i % 200 - 100)::TINYINT AS tiny, (i % 200)::UTINYINT AS utiny, hash(i) AS ubig,
		(i / 7)::FLOAT AS f, CASE WHEN i % 9 > 0 THEN i / 3 - 1000 END AS d, ((i - 500) * 0.25)::DECIMAL(9, 2) AS money,
		((i::HUGEINT - 500) * 1234567890123)::DECIMAL(38, 10) AS wide, ['a', 'é"', NULL, '', E'x\n,y'][i % 5 + 1] AS word,
		CASE WHEN i < 100000 THEN 'few' || i % 700 ELSE md5(i::VARCHAR) END AS turns_unique, 'k' || i // 3 AS slowly_unique,
		DATE '1960-01-01' + (i % 40000)::INT AS day, make_timestamp(i * 86399999983 - 5e15::BIGINT) AS moment,
		make_timestamp(i * 1000003)::TIMESTAMPTZ AS instant, make_timestamp(i * 86413)::TIME AS clock`
	nestedColumns = `CASE WHEN i % 4 > 0 THEN list_transform(range(i % 3), lambda j: CASE WHEN j > 0 THEN [j, NULL] END) END AS lists,
		CASE WHEN i % 5 > 0 THEN MAP {'k': {'n': i, 'l': ['x']}, 'none': NULL} END AS entries, CASE WHEN i % 6 > 0 THEN {'a': {'b': NULL::INT}, 'c': i} END AS nest`
)

func TestDuckDBAndNexusReadEachOthersFiles(t *testing.T) {
	tier.Full(t)
	w := newWorkspace(t, files{"job.conf": `source { LocalFile { path = ${from}, file_format_type = parquet } }
		sink { LocalFile { path = ${to}, file_format_type = ${as}, compress_codec = ${codec:none}, enable_header_write = true, parquet_avro_write_timestamp_as_int96 = ${int96:false} } }`})
	w.duck(`COPY (SELECT ` + flatColumns + ` FROM range(200000) r(i)) TO 'DIR/flat.parquet' (ROW_GROUP_SIZE 60000, PARQUET_VERSION V2);
		COPY (SELECT ` + flatColumns + `, ` + nestedColumns + ` FROM range(200000) r(i)) TO 'DIR/nested.parquet'`)
	for _, codec := range []string{"none", "snappy", "zstd", "gzip", "lz4", "brotli"} {
		w.run("-i", "from=nested.parquet", "-i", "to="+codec, "-i", "as=parquet", "-i", "codec="+codec).exits(0)
		sdktest.Equal(t, codec, []string{w.differences("'DIR/nested.parquet'", "'DIR/"+codec+"/*.parquet'")}, []string{"0"})
	}
	// DuckDB skips row groups by their statistics, so wrong ones would lose rows here.
	const probes = `SELECT (SELECT count(*) FROM @ WHERE wide < -1), (SELECT count(*) FROM @ WHERE money = -125), (SELECT count(*) FROM @ WHERE word = ''),
		(SELECT count(*) FROM @ WHERE word >= 'é'), (SELECT count(*) FROM @ WHERE d IS NULL), (SELECT count(*) FROM @ WHERE f > 28571), (SELECT max(moment) FROM @)`
	sdktest.Equal(t, "probes", w.duck(strings.ReplaceAll(probes, "@", "'DIR/snappy/*.parquet'")), w.duck(strings.ReplaceAll(probes, "@", "'DIR/nested.parquet'")))
	w.run("-i", "from=flat.parquet", "-i", "to=int96", "-i", "as=parquet", "-i", "int96=true").exits(0)
	w.run("-i", "from=flat.parquet", "-i", "to=csv", "-i", "as=csv", "-i", "codec=gzip").exits(0)
	w.run("-i", "from=nested.parquet", "-i", "to=json", "-i", "as=json", "-i", "codec=zstd").exits(0)
	types := func(file string) string {
		return w.duck(`SELECT '{' || string_agg(column_name || ': ''' || column_type || '''', ', ') || '}' FROM (DESCRIBE FROM 'DIR/` + file + `')`)[0]
	}
	sdktest.Equal(t, "differences", []string{
		w.differences("'DIR/flat.parquet'", "'DIR/int96/*.parquet'"),
		w.differences("'DIR/flat.parquet'", "read_csv('DIR/csv/*.gz', header = true, allow_quoted_nulls = false, columns = "+types("flat.parquet")+")"),
		w.differences("(SELECT * EXCLUDE wide FROM 'DIR/nested.parquet')", // DuckDB reads long JSON numbers through a double
			"(SELECT * EXCLUDE wide FROM read_json('DIR/json/*.zst', columns = "+types("nested.parquet")+"))"),
	}, []string{"0", "0", "0"})
}
