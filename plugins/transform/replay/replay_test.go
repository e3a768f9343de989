package replay_test

import (
	"strings"
	"testing"

	"nexus/plugins/transform/replay"
	"nexus/sdk"
	"nexus/sdk/sdktest"
	"nexus/table"
)

func letters(all ...sdk.DeadLetter) table.Batch {
	rows := table.NewRows(sdk.DeadLetterTable("dead_letters"))
	for _, l := range all {
		l.AppendTo(rows)
	}
	return rows.Batch()
}

func letter(stage, kind, data string) sdk.DeadLetter {
	return sdk.DeadLetter{Stage: stage, Table: "shop.t", Origin: "t.csv:7", Kind: kind, Data: []byte(data)}
}

const ofTable = "source_table_path = shop.t, schema.fields { id = int, name = string }\n"

func TestConformance(t *testing.T) {
	sdktest.Transform(t, replay.Plugin, ofTable+"error_stage = SINK",
		letters(letter("SINK", "INSERT", `{"id":1}`), letter("SOURCE", "", "x"), letter("SINK", "INSERT", `{"id":2,"name":"b"}`)))
}

func TestLettersBecomeRows(t *testing.T) {
	cut, other := letter("SOURCE", "", "1,Lon"), letter("SINK", "INSERT", `{"id":9}`)
	cut.Truncated, other.Table = true, "shop.other"
	changes := letters(letter("SINK", "UPDATE_BEFORE", `{"id":1,"name":"a"}`), other, letter("SINK", "UPDATE_AFTER", `{"id":1,"name":"b"}`))
	for _, c := range []struct {
		options string
		input   table.Batch
		want    string
	}{
		{"error_stage = SOURCE, format = csv, field_delimiter = \";\"", letters(letter("SOURCE", "", "1;\"a;b\"\r\n")), "+I 1|a;b"},
		{"error_stage = SOURCE, format = csv, encoding = windows-1252", letters(letter("SOURCE", "", "1,caf\xE9\n")), "+I 1|café"},
		{"error_stage = SOURCE, format = maxwell_json", letters(letter("SOURCE", "", `{"database":"d","table":"t","type":"delete","data":{"id":1}}`)), "-D 1|(null)"},
		{"error_stage = SINK, changelog = true", changes, "-D 1|a; +I 1|b"},
		{"error_stage = SINK", changes, "set changelog = true"},
		{"error_stage = SOURCE, format = csv", letters(cut), "original_data_max_length"},
		{"error_stage = SOURCE, format = csv", letters(letter("SOURCE", "", "x,y\n")), `(first t.csv:7): column "id"`},
		{"error_stage = SOURCE", letters(sdk.DeadLetter{Stage: "SOURCE", Table: "shop.t"}), "does not have its row"},
		{"error_stage = SINK", sdktest.Sample(sdktest.Table("t", "id = int"), 0, 1), "holds no dead letters"},
	} {
		var rows sdktest.Collector
		result := sdktest.Run(t, "source { Feed {} }\ntransform { Replay { "+ofTable+c.options+" } }\nsink { Collect {} }", replay.Plugin, sdktest.Feed(c.input), rows.Plugin())
		if got := strings.Join(rows.Rows(), "; "); got != c.want && (result.Err == nil || !strings.Contains(result.Err.Error(), c.want)) {
			t.Errorf("%s: got %q and %v, want %q", c.options, got, result.Err, c.want)
		}
	}
}
