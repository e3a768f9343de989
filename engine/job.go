// Package engine runs jobs: it wires plugins into a graph, moves batches through it, and drives
// checkpoints and commits. It imports sdk, table and config, and never a plugin.
package engine

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"nexus/config"
	"nexus/sdk"
	"nexus/table"
)

// Job is a job file with its plugins found, configured and wired together.
type Job struct {
	Settings Settings
	// ID names the job's state. It comes from its name and, in BATCH, its variables.
	ID string
	// Name is the name given to Compile, or else the file's absolute path.
	Name string

	nodes     []*node // sources, transforms, sinks, and then the sinks of dead letters
	secrets   redactor
	functions []*sdk.Function
	handlers  map[sdk.Role]*handler
	spell     func(table.Batch, int) []byte
	watch     watch
	// warned holds the warnings already given, because plugins are opened more than once.
	warned sync.Map
}

// node is one block of the job.
type node struct {
	role    sdk.Role
	plugin  string
	pos     config.Pos
	common  sdk.Common
	open    sdk.Opener // nil if the block's options are wrong
	inputs  []*node
	readers []*node

	// name is unique in the job, and is for people.
	name   string
	meters sdk.Meters
	load   load

	// letters marks a sink of dead letters. It has no inputs, but takes the bad rows of its rejecters.
	letters     bool
	letterTable string
	rejecters   []*node

	parallelism, writtenParallelism int
}

// Compile checks a job as far as its text allows. name is the --name, and may be empty. The job can
// be validated further whatever the problems, and run if none is an error.
func Compile(file *config.Job, plugins []sdk.Plugin, name string) (*Job, config.Problems) {
	j := &Job{watch: watch{lanes: map[*lane]bool{}, phase: Starting, started: time.Now(), limit: node{name: limitName}, store: node{name: storeName}}}
	for _, p := range plugins {
		if p.Function != nil {
			j.functions = append(j.functions, p.Function)
		}
		if p.SpellRow != nil {
			j.spell = p.SpellRow
		}
	}
	var d config.Decoder
	config.Decode(&d, "env", file.Env, &j.Settings)
	j.Settings.check(&d.Problems)
	for _, section := range []struct {
		role   sdk.Role
		blocks []config.Block
	}{{sdk.SourceRole, file.Sources}, {sdk.TransformRole, file.Transforms}, {sdk.SinkRole, file.Sinks}} {
		for _, block := range section.blocks {
			n := configure(&d, plugins, section.role, block)
			n.writtenParallelism = cmp.Or(n.common.Parallelism, j.Settings.Parallelism)
			n.parallelism = cmp.Or(n.writtenParallelism, runtime.GOMAXPROCS(0))
			j.nodes = append(j.nodes, n)
		}
	}
	j.wire(&d.Problems)
	j.addHandlers(&d, plugins)
	j.nameNodes()
	j.identify(file, name, d.Identifying)
	j.secrets = newRedactor(d.Secrets)
	return j, j.secrets.problems(d.Problems)
}

func configure(d *config.Decoder, plugins []sdk.Plugin, role sdk.Role, block config.Block) *node {
	n := &node{role: role, plugin: block.Plugin, pos: block.Pos}
	options := *block.Options
	options.Pos = block.Pos
	var names []string
	for _, p := range plugins {
		if p.Role != role {
			continue
		}
		if names = append(names, p.Name); strings.EqualFold(p.Name, block.Plugin) {
			n.plugin = p.Name
			n.common, n.open = p.Configure(d, &options)
			return n
		}
	}
	problem := block.Pos.Errorf("there is no %s plugin %q", role, block.Plugin).Among(block.Plugin, names)
	if i := slices.IndexFunc(plugins, func(p sdk.Plugin) bool { return strings.EqualFold(p.Name, block.Plugin) }); i >= 0 {
		problem.Suggest("%s is a %s, so move it to that section", plugins[i].Name, plugins[i].Role)
	}
	d.Problems = append(d.Problems, problem)
	var quiet config.Decoder // its names still matter to the blocks around it
	config.Decode(&quiet, block.Plugin, &options, &n.common)
	d.Secrets = append(d.Secrets, quiet.Secrets...)
	return n
}

func (j *Job) nameNodes() {
	taken := map[string]int{}
	for _, n := range j.nodes {
		if n.name = string(n.role) + " " + n.plugin; n.letters {
			n.name = letterKey + " " + n.plugin
		}
		if taken[n.name]++; taken[n.name] > 1 {
			n.name = fmt.Sprintf("%s #%d", n.name, taken[n.name])
		}
	}
}

var unsafeInFileName = regexp.MustCompile(`[^A-Za-z0-9_]+`)

// fileSafe makes a name that people can recognise and that differs whenever identity does.
func fileSafe(readable, identity string) string {
	const readableLength, hashBytes = 40, 6
	readable = strings.Trim(unsafeInFileName.ReplaceAllString(readable, "-"), "-")
	sum := sha256.Sum256([]byte(identity))
	return fmt.Sprintf("%s-%x", cmp.Or(readable[:min(len(readable), readableLength)], "job"), sum[:hashBytes])
}

func (j *Job) identify(file *config.Job, name string, variables []string) {
	j.Name = name
	if name == "" {
		name = strings.TrimSuffix(filepath.Base(file.File), filepath.Ext(file.File))
		j.Name = file.File
		if path, err := filepath.Abs(file.File); err == nil {
			j.Name = path
		}
	}
	identity := j.Name
	if !j.Settings.Streaming() {
		for _, variable := range slices.Compact(slices.Sorted(slices.Values(variables))) {
			identity += fmt.Sprintf("\x00%s=%q", variable, file.Variables[variable])
		}
	}
	j.ID = fileSafe(name, identity)
}

// warnOnce passes on each of the plugins' warnings the first time that it comes.
func (j *Job) warnOnce(report func(*config.Problem)) func(*config.Problem) {
	return func(warning *config.Problem) {
		if _, repeated := j.warned.LoadOrStore(*warning, true); !repeated {
			report(warning)
		}
	}
}
