package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"syscall"
	"time"

	"nexus/config"
	"nexus/engine"
	"nexus/engine/checkpoint"
	"nexus/internal/duckdb"
	"nexus/plugins"
)

// cost is what one run took. memory is the peak resident size in bytes, or 0 if unknown.
type cost struct {
	wall, cpu time.Duration
	memory    int64
	// start is the time that a peer took to start, which wall and cpu leave out.
	start time.Duration
	// rows is set where it is not that of the path.
	rows int
}

// less takes off a peer's start, which is the cost of the same job with next to no rows.
func (c cost) less(start cost) cost {
	return cost{wall: c.wall - start.wall, cpu: c.cpu - start.cpu, memory: c.memory, start: start.wall}
}

// costOf is what a process that has ended took.
func costOf(process *os.ProcessState, wall time.Duration) cost {
	return cost{wall: wall, cpu: process.UserTime() + process.SystemTime(), memory: peakMemory(process)}
}

func peakMemory(process *os.ProcessState) int64 {
	peak := process.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS == "darwin" {
		return peak
	}
	return peak << 10
}

func timeCommand(command *exec.Cmd) (cost, error) {
	start := time.Now()
	if output, err := command.CombinedOutput(); err != nil {
		return cost{}, fmt.Errorf("%s: %w\n%s", command.Path, err, output[max(0, len(output)-4000):])
	}
	return costOf(command.ProcessState, time.Since(start)), nil
}

func (b *bench) writeJob(job string) (string, error) {
	path := filepath.Join(b.scratch, "job.conf")
	return path, os.WriteFile(path, []byte(job), 0o644)
}

// commandLine times the whole process: its start, checkpoints and syncs included.
func (b *bench) commandLine(job string) (cost, error) {
	path, err := b.writeJob(job)
	if err != nil {
		return cost{}, err
	}
	return timeCommand(b.nexusRun(path))
}

func (b *bench) nexusRun(path string) *exec.Cmd {
	return exec.Command(b.binary, "run", "-c", path, "--state-dir", filepath.Join(b.scratch, "state"))
}

// library times the same job through the Go API, without the start of a process. It runs in a copy of
// this program, because a child's peak memory is never less than its parent's.
func (b *bench) library(job string) (cost, error) {
	path, err := b.writeJob(job)
	if err != nil {
		return cost{}, err
	}
	command := exec.Command(os.Args[0], "-job", path, "-profile", b.profile)
	command.Stderr = os.Stderr
	output, err := command.Output()
	if err != nil {
		return cost{}, err
	}
	spent := cost{memory: peakMemory(command.ProcessState)}
	_, err = fmt.Sscan(string(output), &spent.wall, &spent.cpu)
	return spent, err
}

// runInProcess is the other end of library.
func runInProcess(path, profile string) error {
	if profile != "" {
		file, err := os.Create(profile)
		if err == nil {
			err = pprof.StartCPUProfile(file)
		}
		if err != nil {
			return err
		}
		defer file.Close()
		defer pprof.StopCPUProfile()
	}
	cpu := func() int64 {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a wrong argument
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	start, startCPU := time.Now(), cpu()
	file, problems := config.Load(path, config.Variables{})
	if problems.Failed() {
		return problems
	}
	job, problems := engine.Compile(file, plugins.All(), "")
	if problems.Failed() {
		return problems
	}
	store, err := checkpoint.OpenDir(filepath.Join(filepath.Dir(path), "state"), job.ID)
	if err != nil {
		return err
	}
	_, err = job.Run(context.Background(), engine.RunOptions{Store: store})
	fmt.Println(time.Since(start).Nanoseconds(), cpu()-startCPU)
	return errors.Join(err, store.Close())
}

// duck times DuckDB's statement, apart from Python's start. DuckDB does not sync what it writes.
func duck(sql string) (cost, error) {
	start := time.Now()
	result, err := duckdb.Query(sql)
	if err != nil {
		return cost{}, err
	}
	seconds := func(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
	wall := seconds(result.WallSeconds)
	return cost{wall: wall, cpu: seconds(result.CPUSeconds), memory: peakMemory(result.Process), start: time.Since(start) - wall}, nil
}
