package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"nexus/sdk/sdktest"
)

func TestANewPluginBuildsPassesItsTestAndRuns(t *testing.T) {
	for role, want := range map[string]string{"source": `{"id":4,"name":"item-4"}`, "transform": `{"id":2,"name":"To*****"}`, "sink": "5 rows read, 5 written"} {
		t.Run(role, func(t *testing.T) {
			w := newWorkspace(t, nil)
			w.start("plugins", "new", role, "My-Thing").exits(0, "Wrote nexus-my-thing")
			w.start("plugins", "new", role, "My-Thing").exits(2, "is not empty")
			inModule := func(args ...string) string {
				t.Helper()
				command := exec.CommandContext(t.Context(), args[0], args[1:]...)
				command.Dir = w.path("nexus-my-thing")
				command.Env = append(os.Environ(), "CGO_ENABLED=0", "GOPROXY=off", "GOWORK=off", "GOFLAGS=-ldflags=-w", "NEXUS_STATE_DIR="+w.path("state"))
				out, err := command.CombinedOutput()
				if err != nil {
					t.Fatalf("%s: %v\n%s", args, err, out)
				}
				return string(out)
			}
			sdktest.Equal(t, "files that gofmt would change", strings.Fields(inModule("gofmt", "-l", ".")), nil)
			inModule("go", "test", "-vet=off", ".")
			inModule("go", "build", "./cmd/nexus")
			if out := inModule("./nexus", "run", "-c", "job.conf"); !strings.Contains(out, want) {
				t.Errorf("want %s in:\n%s", want, out)
			}
			if role == "source" { // the other commands know it too
				inModule("./nexus", "init", "My-Thing", "Console", "-o", "own.conf")
				if out := inModule("./nexus", "preview", "-c", "own.conf"); !strings.Contains(out, "item-9\n") {
					t.Error(out)
				}
			}
		})
	}
}

func TestTheReferenceNamesTheOptionsThatAreNotHonoured(t *testing.T) {
	newWorkspace(t, nil).start("plugins", "MySQL-CDC").exits(0, "incremental.parallelism (no effect)", "skip-rows (refused)\n      An error: start where")
}

func TestANewPluginNeedsARoleANameAndTheSource(t *testing.T) {
	w := newWorkspace(t, nil)
	w.start("plugins", "new", "function", "X").exits(2, "a source, a transform or a sink")
	w.start("plugins", "new", "sink", `../a"b`).exits(2, "no name for a plugin")
	w.start("plugins", "new", "sink", "console").exits(2, "already")
	w.start("plugins", "new", "sink", "X", "--nexus", w.dir).exits(2, "name a clone")
	w.holdsOnly()
}
