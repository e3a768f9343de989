// Command bench times Nexus beside its peers, checks what each wrote, and prints a table.
package main

import (
	"cmp"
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

	"nexus/internal/duckdb"
	"nexus/internal/pyiceberg"
	"nexus/internal/testserver"
	"nexus/internal/toolcache"
)

type bench struct {
	rows, runs      int
	only, tools     *regexp.Regexp
	withJVM         bool
	profile         string
	scratch, binary string
	// servers belong to the scenario that is running.
	servers []testserver.Server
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
	b.binary = filepath.Join(b.scratch, "nexus")
	build := exec.Command("go", "build", "-o", b.binary, "nexus/cmd/nexus")
	if build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr; build.Run() != nil {
		return errors.New("cannot build nexus")
	}
	fmt.Printf("%d cores; median of %d runs; the ratios are a tool's time over that of the first in its group.\n\n", runtime.GOMAXPROCS(0), b.runs)
	fmt.Println("| Path | Tool | Rows/s | Wall s | CPU s | Peak MB | Wall ratio | CPU ratio |\n|---|---|--:|--:|--:|--:|--:|--:|")
	for _, s := range slices.Concat(b.fileScenarios(), b.sqlScenarios(), b.aggregateScenarios(), b.rocketMQScenarios(), b.databaseScenarios(),
		b.kafkaScenarios(), b.clickHouseScenarios(), b.icebergScenarios(), b.verifyScenarios(), b.metricsScenarios()) {
		if !b.only.MatchString(s.name) {
			continue
		}
		if err := b.compare(s); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	if b.only.MatchString("latency") {
		return b.latency()
	}
	return nil
}

func (b *bench) serverFolder() string { return filepath.Join(b.scratch, "servers") }

func startServer[S testserver.Server](b *bench, start func(dir string) (S, error)) (server S, err error) {
	dir := filepath.Join(b.serverFolder(), fmt.Sprint(len(b.servers)))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return server, err
	}
	server, err = start(dir)
	if err == nil {
		b.servers = append(b.servers, server)
	}
	return server, err
}

func (b *bench) stopServers() {
	for _, server := range b.servers {
		server.Close()
	}
	b.servers, _ = nil, os.RemoveAll(b.serverFolder()) // what is left goes with the scratch folder
}

// compare lets the tools take turns, so that a noisy minute hits them alike.
func (b *bench) compare(s scenario) error {
	defer b.stopServers()
	contenders, err := s.prepare()
	if err != nil {
		return err
	}
	contenders = slices.DeleteFunc(contenders, func(c contender) bool { return !b.tools.MatchString(c.name) })
	costs := make([][]cost, len(contenders))
	for run := range b.runs {
		for i, c := range contenders {
			if err := os.RemoveAll(b.output()); err != nil {
				return err
			}
			syscall.Sync() // so that no tool pays for another's writes
			spent, err := c.run()
			if err == nil && run == 0 && c.check != nil {
				err = c.check()
			}
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			costs[i] = append(costs[i], spent)
		}
	}
	var first cost
	for i, c := range contenders {
		slices.SortFunc(costs[i], func(a, b cost) int { return cmp.Compare(a.wall, b.wall) })
		median, peak := costs[i][b.runs/2], slices.MaxFunc(costs[i], func(a, b cost) int { return cmp.Compare(a.memory, b.memory) }).memory
		path, memory := "", ""
		if i == 0 {
			first, path = median, s.name
		}
		if peak > 0 {
			memory = fmt.Sprint(peak / 1e6)
		}
		fmt.Printf("| %s | %s | %.0f | %.3f | %.3f | %s | %.2f | %.2f |\n", path, c.name, float64(s.rows)/median.wall.Seconds(),
			median.wall.Seconds(), median.cpu.Seconds(), memory, median.wall.Seconds()/first.wall.Seconds(), median.cpu.Seconds()/first.cpu.Seconds())
	}
	return nil
}
