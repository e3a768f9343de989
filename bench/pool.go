package main

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"time"

	"nexus/internal/testserver"
)

// pool is worker processes, each kept to one core.
type pool struct {
	*bench
	flags   []string
	workers []*exec.Cmd
}

func onCore(core int, command *exec.Cmd) *exec.Cmd {
	return exec.Command("taskset", append([]string{"--cpu-list", fmt.Sprint(core % runtime.NumCPU())}, command.Args...)...)
}

// withPool adds the workers' CPU time, with their start, to what run returns, and gives the largest one's memory.
func (b *bench) withPool(workers int, run func(*pool, *testserver.Temporal) (cost, error)) (spent cost, err error) {
	dir, err := b.newServerFolder()
	if err != nil {
		return cost{}, err
	}
	server, err := testserver.StartTemporal(dir) // anew each time, since even an idle one would take from the other paths
	if err != nil {
		return cost{}, err
	}
	defer server.Close()
	p := &pool{bench: b, flags: []string{"--temporal", server.Address, "--pool", rand.Text()}}
	for core := 0; core < workers && err == nil; core++ {
		err = p.add(core)
	}
	if err == nil {
		spent, err = run(p, server)
	}
	for _, worker := range p.workers {
		err = errors.Join(err, worker.Process.Signal(syscall.SIGTERM))
	}
	for _, worker := range p.workers {
		err = errors.Join(err, worker.Wait())
		own := costOf(worker.ProcessState, 0)
		spent.cpu, spent.memory = spent.cpu+own.cpu, max(spent.memory, own.memory)
	}
	return spent, err
}

func (p *pool) command(args ...string) *exec.Cmd {
	return exec.Command(p.binary, append(args, p.flags...)...)
}

func (p *pool) add(core int) error {
	worker := onCore(core, p.command("worker", "--state-dir", filepath.Join(p.scratch, "state")))
	log, err := worker.StderrPipe()
	if err == nil {
		err = worker.Start()
	}
	if err != nil {
		return err
	}
	p.workers = append(p.workers, worker)
	if line, _ := bufio.NewReader(log).ReadString('\n'); !strings.Contains(line, "has joined") {
		return fmt.Errorf("a worker did not start: %s", line)
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()
	return nil
}

func (b *bench) poolScenarios() []scenario {
	const times = 4
	j := fileJob{data: orders(b.rows), from: csvForm, to: parquetForm, times: times, alone: true}
	return []scenario{{"pool: CSV to Parquet", b.rows * times, func() ([]contender, error) {
		job, local, err := b.prepare(j)
		if err != nil {
			return nil, err
		}
		path, err := b.writeJob(job)
		on := func(workers int) func() (cost, error) {
			return func() (cost, error) {
				return b.withPool(workers, func(p *pool, _ *testserver.Temporal) (cost, error) { return timeCommand(p.command("run", "-c", path)) })
			}
		}
		return []contender{
			{"one worker with one core", on(1), local[0].check},
			{"two workers with one core each", on(2), local[0].check},
			{"nexus run, on one core", func() (cost, error) { return timeCommand(onCore(0, b.nexusRun(path))) }, local[0].check},
		}, err
	}}}
}

// coordination measures what a stream costs beyond its rows, when every worker reports at every checkpoint.
func (b *bench) coordination() error {
	const window = 10 * time.Second
	b.printf("\n| Workers | Temporal, %% of a core | The leader, beyond a worker | A worker | Checkpoints a second |\n|--:|--:|--:|--:|--:|\n")
	for _, workers := range []int{2, 20} {
		path, err := b.writeJob(fmt.Sprintf(`env { job.mode = STREAMING }
			source { FakeSource { parallelism = %d, row.num = 10000, split.num = 10000, split.read-interval = 500, schema { fields { id = bigint } } } }
			sink { Assert { rules { field_rules = [{ field_name = id, field_type = bigint }] } } }`, workers))
		if err != nil {
			return err
		}
		if _, err := b.withPool(workers, func(p *pool, server *testserver.Temporal) (cost, error) {
			return cost{}, p.watchStream(path, server, window)
		}); err != nil {
			return err
		}
	}
	return nil
}

var (
	busyWorker     = regexp.MustCompile(`worker: +\S+ has [1-9]`)
	leaderAndEpoch = regexp.MustCompile(`(?s)checkpoint: +(\d+).*leader: +\S+-(\d+)-`)
)

func (p *pool) watchStream(path string, server *testserver.Temporal, window time.Duration) error {
	id, err := p.command("run", "-c", path, "--detach", "--fresh").Output()
	if err != nil {
		return err
	}
	job, leader := strings.TrimSpace(string(id)), 0
	// sample returns the checkpoint and the CPU times, once all workers are busy.
	sample := func() (epoch int, temporal, leading, others time.Duration, _ error) {
		err := testserver.Eventually(func() error {
			status, err := p.command("jobs", "status", job).Output()
			found := leaderAndEpoch.FindStringSubmatch(string(status))
			if err != nil || found == nil || len(busyWorker.FindAll(status, -1)) < len(p.workers) {
				time.Sleep(time.Second)
				return fmt.Errorf("the job has not spread: %s", status)
			}
			_, err = fmt.Sscan(found[1]+" "+found[2], &epoch, &leader)
			return err
		})
		for _, worker := range p.workers {
			if worker.Process.Pid != leader {
				others += cpuSoFar(worker.Process.Pid) / time.Duration(len(p.workers)-1)
			}
		}
		return epoch, cpuSoFar(server.PID()), cpuSoFar(leader), others, err
	}
	epoch, temporal, leading, others, err := sample()
	if err != nil {
		return err
	}
	start := time.Now()
	time.Sleep(window)
	epochAfter, temporalAfter, leadingAfter, othersAfter, err := sample()
	percent := func(spent time.Duration) float64 { return 100 * spent.Seconds() / time.Since(start).Seconds() }
	p.printf("| %d | %.1f | %.1f | %.1f | %.1f |\n", len(p.workers), percent(temporalAfter-temporal), percent(leadingAfter-leading-othersAfter+others),
		percent(othersAfter-others), float64(epochAfter-epoch)/time.Since(start).Seconds())
	return errors.Join(err, p.command("jobs", "stop", job).Run())
}

// cpuSoFar is the time that a process's threads have run, as Linux tells it.
func cpuSoFar(pid int) (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	for _, thread := range threads {
		var ran time.Duration
		text, _ := os.ReadFile(thread) // one that has just ended counts for nothing
		_, _ = fmt.Sscan(string(text), &ran)
		total += ran
	}
	return total
}
