package cli_test

import (
	"bytes"
	"context"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"nexus/cli"
	"nexus/internal/testfiles"
	"nexus/plugins"
	"nexus/sdk"
	"nexus/table"
)

// cached is a transform that finds three of four rows in its cache.
type cached struct{ meters *sdk.Meters }

func (c cached) Bind(_ context.Context, in *table.Table) ([]*table.Table, sdk.Apply, error) {
	return []*table.Table{in}, func(_ context.Context, b table.Batch, out sdk.Output) error {
		c.meters.Counter("cache_hits").Add(3 * int64(b.Len()))
		c.meters.Counter("cache_misses").Add(int64(b.Len()))
		c.meters.Counter("failed_reloads").Add(0)
		return out.Emit(b)
	}, nil
}

func TestTheSummaryHasAPluginsCounters(t *testing.T) {
	dir := testfiles.Write(t, t.TempDir(), map[string]string{
		"job.conf": "source { FakeSource { row.num = 5, schema.fields { id = int } } }\ntransform { Cached {} }\nsink { Console {} }",
	})
	plugin := sdk.NewTransform("Cached", "", func(_ struct{}, env sdk.Env) (sdk.Transform, error) { return cached{env.Meters}, nil })
	for format, want := range map[string]string{
		"text": "transform Cached: 15 cache hits, 5 cache misses, cache hit rate 75.0%\n",
		"json": `"counters":{"cache_hits":15,"cache_misses":5,"failed_reloads":0}`,
	} {
		var stderr bytes.Buffer
		args := []string{"run", "-c", filepath.Join(dir, "job.conf"), "--state-dir", t.TempDir(), "--log-format", format}
		if code := cli.Execute(t.Context(), append(plugins.All(), plugin), args, io.Discard, &stderr); code != cli.ExitOK || !strings.Contains(stderr.String(), want) {
			t.Errorf("exit code %d, and no %q in:\n%s", code, want, &stderr)
		}
	}
}
