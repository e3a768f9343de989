package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"nexus/internal/duckdb"
	"nexus/internal/toolcache"
)

// forgetPeak lowers this program's peak memory to its present size, because Linux counts it into that of each child.
func forgetPeak() {
	debug.FreeOSMemory()
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0) // other systems have neither the file nor the need
}

// inProcess times a client within this program, on so many goroutines.
func inProcess(workers int, work func(worker int) error) timed {
	cpu := func() time.Duration {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a wrong argument
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return func() (cost, error) {
		defer forgetPeak()
		start, startCPU := time.Now(), cpu()
		var group errgroup.Group
		for worker := range workers {
			group.Go(func() error { return work(worker) })
		}
		err := group.Wait()
		return cost{wall: time.Since(start), cpu: cpu() - startCPU}, err
	}
}

// half returns a file with the lower or the upper half of the rows, in the text format of LOAD DATA and COPY.
// The rows are in the order in which the data set has them.
func (d dataset) half(which int) (string, error) {
	dir, err := toolcache.Once("halves-"+d.table(), []string{d.folder("parquet")}, func(dir string) error {
		const statement = `SET preserve_insertion_order = true; COPY (FROM %s LIMIT %d OFFSET %d) TO %s (FORMAT csv, HEADER false, DELIMITER '	', QUOTE '', NULLSTR '\N');`
		scan := d.scan("parquet", d.folder("parquet"))
		_, err := duckdb.Query(fmt.Sprintf(statement, scan, d.rows/2, 0, duckdb.Quote(filepath.Join(dir, "0"))) +
			fmt.Sprintf(statement, scan, d.rows, d.rows/2, duckdb.Quote(filepath.Join(dir, "1"))))
		return err
	})
	return filepath.Join(dir, fmt.Sprint(which)), err
}

// eachLine visits the lines of a file. The visitor may keep them.
func eachLine(path string, visit func(line []byte) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for lines := bufio.NewReaderSize(file, 1<<20); err == nil; {
		var line []byte
		if line, err = lines.ReadBytes('\n'); err == nil {
			err = visit(line[:len(line)-1])
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (d dataset) jsonFile() string { return filepath.Join(d.folder("json"), "part-0.json") }

// dumped returns the digest of what a client writes to a file.
func (b *bench) dumped(d dataset, format string, write func(path string) error) (string, error) {
	dir := filepath.Join(b.scratch, "dump")
	defer os.RemoveAll(dir)
	defer forgetPeak()
	if err := os.Mkdir(dir, 0o755); err != nil {
		return "", err
	}
	if err := write(filepath.Join(dir, "rows."+format)); err != nil {
		return "", err
	}
	return d.digest(format, dir)
}

func counted(got int64, d dataset, err error) error {
	if err == nil && got != int64(d.rows) {
		return fmt.Errorf("counted %d rows, not %d", got, d.rows)
	}
	return err
}
