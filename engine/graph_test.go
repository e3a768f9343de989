package engine_test

import (
	"strings"
	"testing"

	"nexus/config"
	"nexus/engine"
	"nexus/plugins"
	"nexus/sdk"
	"nexus/sdk/sdktest"
)

func fake(output string, id string) string {
	return "FakeSource { " + output + ", schema { fields { id = int, tag = string } }, rows = [{ fields = [" + id + ", x] }] }\n"
}

func TestRowsFollowTheGraph(t *testing.T) {
	for name, c := range map[string]struct{ job, want string }{
		"a plugin without an input follows the one before": {
			`source {` + fake("parallelism = 1", "1") + `} transform { Filter { exclude_fields = [tag] }, FieldMapper { field_mapper { id = n } } }
			sink { Console {} }`, `+I default {"n":1}`,
		},
		"two sinks both follow the last source": {
			`source {` + fake("parallelism = 1", "1") + `} transform {} sink { console {}, CONSOLE {} }`,
			`+I default {"id":1,"tag":"x"}|+I default {"id":1,"tag":"x"}`,
		},
		"fan-in, in both spellings": {
			`source {` + fake("plugin_output = a", "1") + fake("result_table_name = b", "2") + `} sink { Console { source_table_name = [a, b] } }`,
			`+I a {"id":1,"tag":"x"}|+I b {"id":2,"tag":"x"}`,
		},
		"a diamond, with a transform before its input": {
			`source {` + fake("plugin_output = a", "1") + `} transform {
				FieldMapper { plugin_input = ids, plugin_output = ns, field_mapper { id = n } }
				Filter { plugin_input = a, plugin_output = ids, include_fields = [id] }
			} sink { Console { plugin_input = [a, ns] } }`, `+I a {"id":1,"tag":"x"}|+I a {"n":1}`,
		},
		"a transform may reuse its input's name": {
			`source {` + fake("plugin_output = a", "1") + `} transform { Filter { plugin_input = a, plugin_output = a, fields = [tag] } }
			sink { Console { plugin_input = a } }`, `+I a {"tag":"x"}`,
		},
		"a transform chooses its tables": {
			`source { FakeSource { table-names = [d.x, d.y, d.z], schema { fields { id = int, tag = string } }, rows = [{ fields = [1, t] }] } }
			transform { Filter { table_match_regex = "d\\.(?!z).", include_fields = [id], table_transform = [{ table_path = d.y, include_fields = [tag] }] } }
			sink { Console {} }`, `+I d.x {"id":1}|+I d.y {"tag":"t"}|+I d.z {"id":1,"tag":"t"}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			text := strings.NewReplacer("} transform", "}\ntransform", "} sink", "}\nsink").Replace(c.job)
			stdout := sdktest.Run(t, text, plugins.All()...).Must(t).Stdout
			sdktest.Equal(t, "lines", sortedLines(stdout), strings.Split(c.want, "|"))
		})
	}
}

func TestAGraphThatWouldLoseOrDoubleRowsIsRefused(t *testing.T) {
	two := "source {" + fake("plugin_output = orders", "1") + fake("plugin_output = users", "2") + "}\n"
	for job, want := range map[string]string{
		two + `sink { Console { plugin_input = ordrs } }`:                   `no plugin has the output "ordrs"; did you mean "orders"?`,
		two + `sink { Console {} }`:                                         `job.conf:1:9: the rows of this FakeSource reach no sink; list "orders"`,
		two + `sink { Console { plugin_input = [orders, users, orders] } }`: "listed twice",
		two + `sink { Filter {} }`:                                          "Filter is a transform",
		two + `sink { Consol { plugin_input = [orders, users] } }`:          `did you mean "Console"?`,
		two + `transform { Filter { plugin_input = [b, orders], plugin_output = a, fields = [id] }, Filter { plugin_input = a, plugin_output = b, fields = [id] } }
			sink { Console { plugin_input = [b, users] } }`: "lead back to it",
	} {
		sdktest.Run(t, job, plugins.All()...).Fails(t, want)
	}
}

func TestASourceThatIsClearlyLeftOutIsReportedAndNotRead(t *testing.T) {
	result := sdktest.Run(t, "source {"+fake("plugin_output = a", "1")+fake("plugin_output = b", "2")+"}\nsink { Console { plugin_input = a } }", plugins.All()...)
	if read := result.Must(t).Report.Total(sdk.SourceRole).Moved; read != 1 || !strings.Contains(result.Problems.Error(), "reach no sink") {
		t.Errorf("read %d rows, with %v", read, result.Problems)
	}
}

type loginOptions struct {
	Host     string     `option:"host"`
	Password sdk.Secret `option:"password"`
}

func TestABatchJobIsItsNameAndTheVariablesThatChooseItsData(t *testing.T) {
	login := sdk.NewSink("Login", "", func(loginOptions, sdk.Env) (sdk.Sink, error) { return nil, nil })
	id := func(mode, name, changed string) string {
		given := map[string]string{"host": "h", "pw": "p", "cores": "1", changed: "2"}
		file, _ := config.Parse("job.conf", []byte("env { job.mode = "+mode+", parallelism = ${cores} }\nsource {"+fake("parallelism = ${cores}", "1")+
			"}\nsink { Login { host = \"db-${host}\", password = ${pw} } }"), config.Variables{Given: given})
		job, problems := engine.Compile(file, append(plugins.All(), login), name)
		if problems.Failed() {
			t.Fatal(problems)
		}
		return job.ID
	}
	base := id("BATCH", "", "")
	if id("BATCH", "", "pw") != base || id("BATCH", "", "cores") != base || id("STREAMING", "", "host") != id("STREAMING", "", "") {
		t.Error("a password, tuning, or a stream's variable made another job")
	}
	if named := id("BATCH", "../x", ""); id("BATCH", "", "host") == base || named == base || strings.ContainsAny(named, "./") {
		t.Error("another host or name did not make another job, with a safe id")
	}
}
