package e2e

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// mayImport gives, for the first pattern that a package matches, what it may import from this module.
var mayImport = [][2]string{
	{`config|table`, ``},
	{`query`, `table`},
	{`sqljob`, `config|table|query`},
	{`sdk`, `config|table`},
	{`storage.*`, `sdk|storage.*`},
	{`verify`, `table|sdk|plugins/values`},
	{`monitor`, `sdk|engine.*`},
	{`cli`, `config|table|sdk|sqljob|engine.*|storage.*|monitor|verify|plugins/values`},
	{`sdk/sdktest`, `config|table|sdk|sqljob|engine.*`},
	{`engine/temporal`, `config|sdk|engine|engine/checkpoint|storage`},
	{`engine.*`, `config|table|sdk|engine/checkpoint|storage.*`},
	{`plugins/.+`, `table|query|sdk|storage.*|plugins/internal/.+`},
	{`plugins`, `sdk|plugins/(source|transform|sink)/.+`},
	{`cmd/nexus`, `cli|plugins`},
	{`bench|e2e|internal/.+`, `.*`},
}

func TestPackagesKeepToTheirLayer(t *testing.T) {
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "nexus/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	matches := func(pattern, path string) bool {
		return regexp.MustCompile(`^nexus/(` + pattern + `)$`).MatchString(path)
	}
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		rule := slices.IndexFunc(mayImport, func(r [2]string) bool { return matches(r[0], paths[0]) })
		if rule < 0 {
			t.Fatalf("%s has no rule", paths[0])
		}
		for _, imported := range paths[1:] {
			if strings.HasPrefix(imported, "nexus/") && !matches(mayImport[rule][1], imported) {
				t.Errorf("%s may not import %s", paths[0], imported)
			}
		}
	}
}
