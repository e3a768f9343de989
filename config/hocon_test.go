package config

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gurkankaymak/hocon"

	"nexus/internal/testfiles"
)

func asJSON(text string, variables Variables) (string, Problems) {
	v, problems := ParseValue("f.conf", []byte(text), variables)
	if v == nil || problems.Failed() {
		return "", problems
	}
	return string(v.AppendJSON(nil)), problems
}

func TestSyntax(t *testing.T) {
	for text, want := range map[string]string{
		"":                                                            `{}`,
		"z = 1\na : 2, m { x = null },":                               `{"z":1,"a":2,"m":{"x":null}}`,
		"\uFEFF{\"a\"\n:\n[1,\r\n2\n3,]}":                             `{"a":[1,2,3]}`,
		"a = 1 # one\n// two\nb = x//y":                               `{"a":1,"b":"x"}`,
		"a = 007, b = 1.10, c = 1e+5, d = -x":                         `{"a":"007","b":1.10,"c":1e+5,"d":"-x"}`,
		"a = 12345678901234567890.123456789":                          `{"a":12345678901234567890.123456789}`,
		"a = data/x/y, b = a.b.c, c = 5652-5657, d = ;":               `{"a":"data/x/y","b":"a.b.c","c":"5652-5657","d":";"}`,
		`a = "\t\u0041\\\"\ud83d\ude9a"`:                              `{"a":"\tA\\\"🚚"}`,
		`a = """x "y" \n` + "\n" + `z""""`:                            `{"a":"x \"y\" \\n\nz\""}`,
		`a =  one  "two"  3 true  `:                                   `{"a":"one  two  3 true"}`,
		`a b = 1, "c d" e = 2, 10 = 3, include = 4`:                   `{"a b":1,"c d e":2,"10":3,"include":4}`,
		`s.m = t, s.m.ts = 1, "^o.*$" = [id]`:                         `{"s.m":"t","s.m.ts":1,"^o.*$":["id"]}`,
		`a->b->c = 1, a { d = 2 }, "x->y" = 3`:                        `{"a":{"b":{"c":1},"d":2},"x->y":3}`,
		`a { x = 1, y = 2 }, b = 0, a { x = 3, z = 4 }`:               `{"a":{"x":3,"y":2,"z":4},"b":0}`,
		`a { x = 1 }, a = null, a { y = 2 }`:                          `{"a":{"y":2}}`,
		`f = "json", f = json`:                                        `{"f":"json"}`,
		`a = [1] [2], b = { x = 1 } { y = 2 }`:                        `{"a":[1,2],"b":{"x":1,"y":2}}`,
		`a = ${b}, b = ${c.d}, c { d = [1] }`:                         `{"a":[1],"b":[1],"c":{"d":[1]}}`,
		`e { job.name = n }, a = ${e.job.name}"!"`:                    `{"e":{"job.name":"n"},"a":"n!"}`,
		`b { x = 1, y = ${b.x} }, b { x = 2 }`:                        `{"b":{"x":2,"y":2}}`,
		`p = a, p = ${p}":b", p = ${p}":c"`:                           `{"p":"a:b:c"}`,
		`l = [1], l += 2, m += 3`:                                     `{"l":[1,2],"m":[3]}`,
		`o { l = [1] }, o { l = ${o.l} [2] }`:                         `{"o":{"l":[1,2]}}`,
		`g { x = 1 }, h = ${g} { y = 2 }, h { x = 3 }`:                `{"g":{"x":1},"h":{"x":3,"y":2}}`,
		`f { a { c = 1 } }, f = ${f.a}, f { a = 2 }`:                  `{"f":{"a":2,"c":1}}`,
		`a = 1, a = ${?no}, b = ${?no}, c = [${?no}], d = x${?no}y`:   `{"a":1,"c":[],"d":"xy"}`,
		`a = ${no:5}, b = "<${no:x y}>", c = ${no:"}"}, d = "${no:}"`: `{"a":"5","b":"<x y>","c":"}","d":""}`,
		`dir = /d, a = "${dir}/x", b = "\u0024{dir} $1 ${1}"`:         `{"dir":"/d","a":"/d/x","b":"${dir} $1 ${1}"}`,
	} {
		if got, problems := asJSON(text, Variables{}); got != want {
			t.Errorf("%s\n got %s %v\nwant %s", text, got, problems, want)
		}
	}
}

func TestSyntaxErrorsHaveAPlaceAndAWayOut(t *testing.T) {
	for text, want := range map[string]string{
		"a {\n  b = 1\n":                     "f.conf:1:3: this bracket is never closed; add the missing }",
		"a = 1\n}":                           "f.conf:2:1: this } closes nothing",
		"é = jdbc:mysql":                     `f.conf:1:9: expected a comma or a new line, not ':'; text that contains ':' needs double quotes`,
		"a = \"x\nb = 1":                     "f.conf:1:5: this string does not end on its line",
		`a = "C:\data"`:                      "f.conf:1:5: this string has an unknown escape",
		"a\nb = 1":                           `f.conf:1:2: expected "=" or "{" after the key`,
		"a = [1,,2]":                         "f.conf:1:8: expected a value",
		"a = [1] x":                          "cannot join a list and a string",
		"a = ${b}, b = ${a}":                 `the variable "a" has no value`,
		"a = 1\nb = \xFF":                    "f.conf:2:1: this line is not UTF-8",
		`include url("http://x/y")`:          "cannot include from the network",
		`include required("no.conf")`:        "the required file no.conf does not exist",
		strings.Repeat("a {", 200):           "nested more than 128 deep",
		strings.Repeat("a->", 200) + "a = 1": "nested more than 128 deep",
		strings.Repeat(" ", MaxFileSize+1):   "larger than 8 MiB",
	} {
		if _, problems := asJSON(text, Variables{}); !strings.Contains(problems.Error(), want) {
			t.Errorf("%.40q\n got %v\nwant %s", text, problems, want)
		}
	}
}

func TestSubstitutionsCannotGrowWithoutBound(t *testing.T) {
	for line, want := range map[string]string{
		"v%d = [${v%d}, ${v%[2]d}]\n": "larger than 64 MiB",
		"v%d = ${v%d}${v%[2]d}\n":     "larger than 64 MiB",
		"v%d = [${v%d}]\n":            "nested more than",
	} {
		text := "v0 = x\n"
		for i := range 200 {
			text += fmt.Sprintf(line, i+1, i)
		}
		if _, problems := asJSON(text, Variables{}); len(problems) != 1 || !strings.Contains(problems.Error(), want) {
			t.Errorf("%s gave %.200v", line, problems)
		}
	}
	chain := ""
	for i := range 2000 {
		chain += fmt.Sprintf("v%d = ${v%d}\n", i, i+1)
	}
	if _, problems := asJSON(chain, Variables{}); !strings.Contains(problems.Error(), "chain of more than 1000") {
		t.Errorf("a long chain gave %.200v", problems)
	}
}

func TestVariablesArriveByteForByte(t *testing.T) {
	variables := Variables{
		Given: map[string]string{"since": "2024-02-01 06:30:00", "cols": "id,name", "pw": `a#b$1=@/:c"${cols}\n`, "both": "given"},
		Env:   func(string) (string, bool) { return "env", true },
	}
	got, problems := asJSON(`query = "select ${cols} from t where at >= '${since}'"
		password = ${pw}
		table = "ods_${table_name}_${schema_name:x}_${now}"
		both = file, file = file
		order = [${both}, ${file}, ${HOME}, ${HOME:default}]`, variables)
	const want = `{"query":"select id,name from t where at >= '2024-02-01 06:30:00'","password":"a#b$1=@/:c\"${cols}\\n",` +
		`"table":"ods_${table_name}_${schema_name:x}_${now}","both":"file","file":"file","order":["given","file","env","env"]}`
	if got != want {
		t.Errorf(" got %s %v\nwant %s", got, problems, want)
	}
}

func TestIncludes(t *testing.T) {
	dir := testfiles.Write(t, t.TempDir(), map[string]string{
		"job.conf":        "a = 1\ninclude \"sub/common\"\nsource { X { include required(file(\"sub/db.conf\")), port = 2 } }\nsink { Y {} }\ninclude \"gone.conf\"\nenv { a = ${a} }",
		"sub/common.conf": "a = 2",
		"sub/db.conf":     "include \"host.json\"\nport = 1\nurl = ${host}\"/\"${a}",
		"sub/host.json":   `{"host": "h"}`,
		"loop.conf":       `include "loop.conf"`,
	})
	job, problems := Load(filepath.Join(dir, "job.conf"), Variables{})
	options := job.Sources[0].Options
	if got := string(options.AppendJSON(nil)); got != `{"host":"h","port":2,"url":"h/2"}` || len(problems) != 1 || problems.Failed() {
		t.Errorf("got %s, with %v", got, problems)
	}
	if got, want := options.Get("url").Pos, (Pos{filepath.Join(dir, "sub/db.conf"), 3, 7}); got != want {
		t.Errorf("url is at %v, want %v", got, want)
	}
	if _, problems := Load(filepath.Join(dir, "loop.conf"), Variables{}); !strings.Contains(problems.Error(), "includes itself") {
		t.Errorf("a loop gave %v", problems)
	}
}

func TestRepeatedPluginsStaySeparateInBothForms(t *testing.T) {
	for _, text := range []string{
		"shared { n = 2 }\nsource { A { n = 0 } }\nsink { Console { n = 1 }\nConsole = ${shared} }\nsink { B {} }",
		`{"source": [{"plugin_name": "A", "n": 0}], "transform": [], "sink": [{"n": 1, "plugin_name": "Console"}, {"plugin_name": "Console", "n": 2}, {"plugin_name": "B"}]}`,
	} {
		job, problems := Parse("job.conf", []byte(text), Variables{})
		got := ""
		for _, b := range append(job.Sources, job.Sinks...) {
			got += b.Plugin + string(b.Options.AppendJSON(nil))
		}
		if got != `A{"n":0}Console{"n":1}Console{"n":2}B{}` || problems != nil {
			t.Errorf("got %s, with %v", got, problems)
		}
	}
}

// randomObject writes HOCON that gurkankaymak/hocon reads correctly, with repeated keys and every separator.
func randomObject(random *rand.Rand, depth int) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	text := ""
	for range 1 + random.IntN(5) {
		if depth < 3 && random.IntN(3) == 0 {
			text += pick("p", "q") + pick(" ", " = ", ": ") + "{\n" + randomObject(random, depth+1) + "}\n"
			continue
		}
		text += pick("a", "b", `"c"`, "d_e") + pick(" = ", ":", "=") + pick("1", "42", "true", "word", `"two words"`, "[1, 2]", "[x\ny]") +
			pick("\n", ",\n", " # note\n", "\n\n")
	}
	return text
}

func theirJSON(v hocon.Value) any {
	switch v := v.(type) {
	case hocon.Object:
		object := map[string]any{}
		for key, inner := range v {
			object[key] = theirJSON(inner)
		}
		return object
	case hocon.Array:
		var list []any
		for _, inner := range v {
			list = append(list, theirJSON(inner))
		}
		return list
	}
	return v
}

func TestAgreesWithAnotherReaderOnPlainHOCON(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 500 {
		text := randomObject(random, 0)
		other, err := hocon.ParseString(text)
		if err != nil {
			t.Fatalf("%s\n%v", text, err)
		}
		ours, problems := asJSON(text, Variables{})
		var unordered any
		if err := json.Unmarshal([]byte(ours), &unordered); err != nil {
			t.Fatalf("%s\n%v", text, problems)
		}
		got, _ := json.Marshal(unordered)
		if want, _ := json.Marshal(theirJSON(other.GetRoot())); string(got) != string(want) {
			t.Fatalf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{`a { b = [1, "x${c:d}", ${?e}] }, a += 1`, `source { X { s = """q""" } }, sink = [{plugin_name = Y}]`, `a = ${a.b} { c = ${a} }`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "include") {
			return // it would read the files of this machine
		}
		_, _ = Parse("f.conf", []byte(text), Variables{})
		first, problems := asJSON(text, Variables{})
		for _, p := range problems {
			if p.Line < 1 || p.Column < 1 {
				t.Errorf("%v has no place", p)
			}
		}
		if first == "" || strings.Contains(first, "$") {
			return
		}
		if second, problems := asJSON(first, Variables{}); second != first {
			t.Errorf("%s reads back as %s %v", first, second, problems)
		}
	})
}
