package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"nexus/internal/testserver"
)

const (
	soakRows = 100_000
	// A soak has ten rounds. In each, one sink hangs for a third of the time.
	soakRounds = 10
	// A step updates, deletes and inserts this many rows each, ten times a second.
	soakStep = 40
)

// soak streams 1,200 changes a second from MySQL to PostgreSQL, Iceberg and Kafka, while the first and
// the last hang in turns. It prints what the job holds in each round, and checks the targets at the end.
func (b *bench) soak(length time.Duration) error {
	s, data := b.newSites(), ordersInOneFile(soakRows)
	if err := cmp.Or(route{s, data, s.mySQL, s.postgres}.open(), s.use(s.kafka)); err != nil {
		return err
	}
	source, copied, k := s.mySQLServer(), s.postgres.store, s.kafka.store.(kafka)
	matches := func(target store) func() error {
		return func() error {
			want, wantErr := source.digest(data)
			got, err := target.digest(data)
			return sameDigest(got, want, wantErr, err)
		}
	}
	direct := s.postgres.servers[0].(*testserver.Postgres).Port
	valve, err := startServer(b, func(string) (*testserver.Valve, error) { return testserver.StartValve(direct) })
	if err = cmp.Or(err, k.empty(data)); err != nil {
		return err
	}
	warehouse, round := lake(b.output()), length/soakRounds
	path, err := b.writeJob("env { job.mode = STREAMING }\n" + job(source.capture(data, ""), fmt.Sprintf("%s\n%s\nKafka { %s topic = %s, format = debezium_json }",
		strings.Replace(copied.sink(data), fmt.Sprint(":", direct), fmt.Sprint(":", valve.Port), 1),
		warehouse.block(data.table(), fmt.Sprint("expire_snapshots_after = ", round.Milliseconds())), k.JobOptions(), k.topic(data))))
	port, portErr := testserver.FreePorts(1)
	job := b.nexusRun(path)
	job.Args, job.Stderr = append(job.Args, "--http", fmt.Sprint(port), "--progress", "0"), os.Stderr
	if err = cmp.Or(err, portErr, job.Start()); err != nil {
		return err
	}
	defer func() { _ = job.Process.Kill() }() // it has ended, unless the soak failed
	if err := testserver.Eventually(matches(copied)); err != nil {
		return err
	}

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	steps, churned := 0, make(chan error, 1)
	go func() { churned <- source.churn(ctx, data, &steps) }()
	fmt.Println("| Minute | Hung | Resident MB | Goroutines | Open files | State kB |\n|--:|---|--:|--:|--:|--:|")
	for i := range soakRounds {
		name, hang := "PostgreSQL", valve.Shut
		if i%2 == 1 {
			name, hang = "Kafka", k.Brokers[0].Freeze
		}
		resume := hang()
		during, err := b.watch(port, round/3)
		resume()
		after, afterErr := b.watch(port, round*2/3)
		if err = cmp.Or(err, afterErr); err != nil {
			return err
		}
		fmt.Printf("| %.0f | %s | %s |\n", (time.Duration(i+1) * round).Minutes(), name, summarize(append(during, after...)))
	}
	stop()
	if err := cmp.Or(<-churned, testserver.Eventually(matches(copied))); err != nil {
		return err
	}
	if err := cmp.Or(job.Process.Signal(os.Interrupt), job.Wait(), matches(warehouse)()); err != nil {
		return err
	}
	count, err := k.Client.Do("count", k.topic(data))
	if want := soakRows + steps*soakStep*3; err == nil && count[0] != fmt.Sprint(want) {
		return fmt.Errorf("sent %s messages, not %d", count[0], want)
	}
	if err == nil {
		fmt.Printf("\nEach figure is a round's median, and its peak in brackets. After %d changes, all three targets are right.\n", steps*soakStep*3)
	}
	return err
}

// churn keeps the table at its size: the oldest rows move to the end, and others are updated.
func (m *mySQL) churn(ctx context.Context, data dataset, steps *int) error {
	for tick := time.Tick(100 * time.Millisecond); ctx.Err() == nil; <-tick {
		first := *steps * soakStep
		changed := first + *steps*1299709%(data.rows-soakStep)
		err := m.run(fmt.Sprintf(`BEGIN; UPDATE %[5]s SET quantity = quantity + 1 WHERE id >= %[1]d AND id < %[1]d + %[3]d;
			INSERT INTO %[5]s SELECT id + %[4]d, customer_id, sku, status, quantity, price, weight, created_at, email, note FROM %[5]s WHERE id < %[2]d + %[3]d;
			DELETE FROM %[5]s WHERE id < %[2]d + %[3]d; COMMIT`, changed, first, soakStep, data.rows, data.table()))
		if err != nil {
			return err
		}
		*steps++
	}
	return nil
}

// holdings are resident megabytes, goroutines, open files and kilobytes of state.
type holdings [4]float64

// watch samples a job once a second.
func (b *bench) watch(port int, length time.Duration) (samples []holdings, _ error) {
	for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(time.Second) {
		metrics, err := scrape(port)
		if err != nil {
			return nil, err
		}
		samples = append(samples, holdings{metrics["process_resident_memory_bytes"] / 1e6,
			metrics["go_goroutines"], metrics["process_open_fds"], float64(folderSize(filepath.Join(b.scratch, "state"))) / 1e3})
	}
	return samples, nil
}

func scrape(port int) (map[string]float64, error) {
	response, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d/metrics", port))
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(response.Body)
	metrics := map[string]float64{}
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		metrics[name], _ = strconv.ParseFloat(value, 64) // a comment has no number
	}
	return metrics, errors.Join(err, response.Body.Close())
}

// folderSize skips the files that go while it looks.
func folderSize(folder string) (size int64) {
	_ = filepath.Walk(folder, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += info.Size()
		}
		return nil
	})
	return size
}

func summarize(samples []holdings) string {
	var cells []string
	for i := range samples[0] {
		slices.SortFunc(samples, func(a, b holdings) int { return cmp.Compare(a[i], b[i]) })
		cells = append(cells, fmt.Sprintf("%.0f (%.0f)", samples[len(samples)/2][i], samples[len(samples)-1][i]))
	}
	return strings.Join(cells, " | ")
}
