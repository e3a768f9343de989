package config

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

type sampleOptions struct {
	Written
	Topic    string            `option:"topic" required:"true" placeholders:"tables" doc:"Where to send."`
	Size     int               `option:"batch.size" alias:"batch_size" default:"100" min:"1"`
	Mode     string            `option:"start.mode" enum:"FIRST,LAST"`
	Offsets  map[string]int64  `option:"start.mode.offsets"`
	Keys     []string          `option:"primary_keys"`
	Wait     time.Duration     `option:"wait"`
	On       bool              `option:"on"`
	Password Secret            `option:"password"`
	Extra    map[string]string `option:"extra"`
	Inner    *struct {
		Depth int8 `option:"depth"`
	} `option:"inner"`

	_ struct{} `inert:"spark.*" doc:"it tunes Spark"`
	_ struct{} `refused:"xa" doc:"remove it"`
}

func decodeSample(t *testing.T, text string) (sampleOptions, Decoder) {
	t.Helper()
	v, problems := ParseValue("f.conf", []byte(text), Variables{Given: map[string]string{"list": "[a, b]"}})
	d := Decoder{Problems: problems}
	var o sampleOptions
	Decode(&d, "Sample", v, &o)
	return o, d
}

func TestOptionsAreReadAsPeopleWriteThem(t *testing.T) {
	o, d := decodeSample(t, `topic = "t_${table_name}", batch_size = "400", start { mode = first }, start.mode.offsets { t-0 = 5 }
		primary_keys = ${list}, wait = 1.5 seconds, on = "TRUE", password = hunter22, inner.depth = 3, extra { a { b = 1 }, sasl.password = swordfish }`)
	got := fmt.Sprint(o.Topic, o.Size, o.Mode, o.Offsets, o.Keys, o.Wait, o.On, o.Password, *o.Inner, o.Extra["a.b"], d.Secrets, o.At("wait"), d.Problems)
	if want := "t_${table_name}400FIRSTmap[t-0:5] [a b] 1.5s true******{3}1[hunter22 swordfish] f.conf:2:27 "; got != want {
		t.Errorf(" got %s\nwant %s", got, want)
	}
	if o, _ := decodeSample(t, `topic = t, primary_keys = "a, b", wait = 20, batch.size = null`); o.Size != 100 || o.Has("batch.size") ||
		len(o.Keys) != 2 || o.Wait != 20*time.Millisecond {
		t.Errorf("got %+v", o)
	}
}

func TestEveryWrongOptionIsReportedAtOnce(t *testing.T) {
	_, d := decodeSample(t, `primary_key = [id]
batch.size = many
start.mode = FIRTS
inner { depth = 300 }
spark { master = local }
xa = true
where = "x > 1"
colour = blue
password = "${nope}"
wait = [1]`)
	want := []string{
		`f.conf:1:1: Sample has no option "primary_key"; did you mean "primary_keys"?`,
		`f.conf:1:1: Sample needs the option "topic"; add it: Where to send.`,
		`f.conf:2:14: batch.size must be a whole number`,
		`f.conf:3:14: Sample does not support start.mode = "FIRTS"; did you mean "FIRST"?`,
		`f.conf:4:17: depth must be a whole number of at most 8 bits`,
		`f.conf:5:9: warning: "spark.master" has no effect: it tunes Spark`,
		`f.conf:6:1: Sample does not support "xa"; remove it`,
		`f.conf:7:1: Sample has no option "where"; ignoring it could change the data`,
		`f.conf:8:1: warning: Sample has no option "colour"; it has no effect`,
		`f.conf:9:12: the variable "nope" has no value; pass -i nope=VALUE`,
		`f.conf:10:8: wait must be a duration, not a list`,
	}
	got := d.Problems.Sorted()
	for i := range max(len(got), len(want)) {
		if i >= min(len(got), len(want)) || !strings.HasPrefix(got[i].Error(), want[i]) {
			t.Fatalf("problem %d is wrong:\n%v", i+1, got)
		}
	}
}
