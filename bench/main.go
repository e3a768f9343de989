// Command bench times Nexus beside its peers, checks what each wrote, and prints a table.
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"syscall"
	"time"

	"nexus/internal/duckdb"
	"nexus/internal/pyiceberg"
	"nexus/internal/testserver"
	"nexus/internal/toolcache"
)

type bench struct {
	rows, runs      int
	only, tools     *regexp.Regexp
	withJVM         bool
	once, soakFor   time.Duration
	profile, page   string
	scratch, binary string
	report          bytes.Buffer
	failures        []error
	servers         []testserver.Server
}

// scenario is one path. Its contenders do the same work; the first is the one that the others are compared with.
type scenario struct {
	name    string
	rows    int
	prepare func() ([]contender, error)
}

type contender struct {
	name  string
	run   func() (cost, error)
	check func() error
}

func main() {
	b := &bench{only: regexp.MustCompile(""), tools: regexp.MustCompile("")}
	flag.IntVar(&b.rows, "rows", 5_000_000, "rows in the large data set")
	flag.IntVar(&b.runs, "runs", 3, "runs of each tool, of which the median counts")
	flag.DurationVar(&b.once, "once", 4*time.Second, "a tool whose first run takes longer runs only once")
	flag.DurationVar(&b.soakFor, "soak", 0, "only stream for this long, while sinks hang, and print what the job holds")
	flag.StringVar(&b.page, "page", "", "put the tables into this Markdown file, in place of its section Figures")
	flag.TextVar(b.only, "only", b.only, "run only the paths that match this pattern")
	flag.TextVar(b.tools, "tools", b.tools, "run only the tools that match this pattern")
	flag.BoolVar(&b.withJVM, "jvm", false, "also run the peers that need Java and Maven")
	flag.StringVar(&b.profile, "profile", "", "write a CPU profile of the last Go API run to this file")
	job := flag.String("job", "", "only run this job file through the Go API, and print its wall and CPU nanoseconds")
	installOnly := flag.Bool("install", false, "only install the peers and servers, for a run without a network")
	flag.Parse()
	run := b.run
	if *installOnly {
		run = install
	}
	if *job != "" {
		run = func() error { return runInProcess(*job, b.profile) }
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func install() error {
	_, seaTunnelErr := installSeaTunnel()
	_, flinkErr := installFlink()
	_, mySQLErr := testserver.MySQLProgram(testserver.MySQL80)
	_, duckErr := duckdb.Query("SELECT 1")
	errs := []error{seaTunnelErr, flinkErr, mySQLErr, duckErr, pyiceberg.Install()}
	for _, kind := range testserver.Kinds {
		errs = append(errs, kind.Install())
	}
	return errors.Join(errs...)
}

func (b *bench) output() string { return filepath.Join(b.scratch, "out") }

func (b *bench) run() error {
	root, err := toolcache.Root() // a disk, where the temporary folder may be memory
	if err == nil {
		err = os.MkdirAll(root, 0o755)
	}
	if err == nil {
		b.scratch, err = os.MkdirTemp(root, "bench-")
	}
	if err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch)
	defer b.stopServers()
	b.binary = filepath.Join(b.scratch, "nexus")
	build := exec.Command("go", "build", "-o", b.binary, "nexus/cmd/nexus")
	if build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr; build.Run() != nil {
		return errors.New("cannot build nexus")
	}
	if b.soakFor > 0 {
		return b.soak(b.soakFor)
	}
	b.printf("%d cores. A ratio is a tool's time over that of the first in its path.\n", runtime.GOMAXPROCS(0))
	for _, section := range b.sections() {
		b.runSection(section)
	}
	if b.only.MatchString("latency") {
		b.printf("\n### Latency\n")
		b.noteFailure("latency", b.latency())
	}
	if b.only.MatchString("pool: coordination") {
		b.printf("\n### The cost of leading a pool\n")
		b.noteFailure("pool: coordination", b.coordination())
	}
	if b.page != "" {
		b.noteFailure(b.page, replaceFigures(b.page, b.report.Bytes()))
	}
	return errors.Join(b.failures...)
}

func (b *bench) runSection(section section) {
	chosen := slices.DeleteFunc(section.scenarios, func(s scenario) bool { return !b.only.MatchString(s.name) })
	if len(chosen) == 0 {
		return
	}
	b.printf("\n### %s\n\n%s", section.title, tableHead)
	start := time.Now()
	for _, s := range chosen {
		b.compare(s)
	}
	fmt.Fprintf(os.Stderr, "(%s took %v)\n", section.title, time.Since(start).Round(time.Second))
}

// noteFailure lets the other paths go on. The errors are repeated at the end.
func (b *bench) noteFailure(what string, err error) {
	if err != nil {
		b.failures = append(b.failures, fmt.Errorf("%s: %w", what, err))
		fmt.Fprintf(os.Stderr, "%s: %v\n", what, err)
	}
}

// compare lets the tools take turns, so that a noisy minute hits them alike.
func (b *bench) compare(s scenario) {
	contenders, err := s.prepare()
	if err != nil {
		b.noteFailure(s.name, err)
		b.printf("| %s | | failed | | | | | | |\n", s.name)
		return
	}
	contenders = slices.DeleteFunc(contenders, func(c contender) bool { return !b.tools.MatchString(c.name) })
	costs, done := make([][]cost, len(contenders)), make([]bool, len(contenders))
	for run := range b.runs {
		for i, c := range contenders {
			if done[i] {
				continue
			}
			spent, err := b.runAfresh(c)
			if err == nil && run == 0 && c.check != nil {
				err = c.check()
			}
			costs[i], done[i] = append(costs[i], spent), run == 0 && spent.start+spent.wall > b.once
			if err != nil {
				b.noteFailure(s.name+": "+c.name, err)
				costs[i], done[i] = nil, true
			}
		}
	}
	b.printCosts(s, contenders, costs)
}

func (b *bench) runAfresh(c contender) (cost, error) {
	// A failed job leaves its state, from which the next would resume.
	if err := errors.Join(os.RemoveAll(b.output()), os.RemoveAll(filepath.Join(b.scratch, "state"))); err != nil {
		return cost{}, err
	}
	syscall.Sync() // so that no tool pays for another's writes
	return c.run()
}
