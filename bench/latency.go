package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"nexus/internal/testserver"
)

// latency commits one row each millisecond, and measures from before its INSERT until a reader of the target sees it.
func (b *bench) latency() error {
	defer b.stopServers()
	const changes = 20_000
	s := &shop{bench: b, rows: 10}
	target, err := b.startMySQL()
	if err = cmp.Or(err, s.start()); err != nil {
		return err
	}
	path, err := b.writeJob("env { job.mode = STREAMING }\n" + s.capture("") + fmt.Sprintf("sink { Jdbc { %s, table = orders } }", target.login()))
	job := b.nexusRun(path)
	if err = cmp.Or(err, job.Start()); err != nil {
		return err
	}
	defer func() { _, _ = job.Process.Signal(os.Interrupt), job.Wait() }()
	if err := testserver.Eventually(s.matches(target.digest)); err != nil {
		return err
	}
	start, written := time.Now(), make(chan error, 1)
	due := func(i int) time.Time { return start.Add(time.Duration(i) * time.Millisecond) }
	go func() {
		var err error
		for i := 0; i < changes && err == nil; i++ {
			time.Sleep(time.Until(due(i)))
			err = s.source.run(fmt.Sprintf("INSERT INTO orders SELECT %d, customer_id, sku, status, quantity, price, weight, created_at, email, note FROM orders WHERE id = 1", s.rows+i))
		}
		written <- err
	}()
	delays := make([]time.Duration, changes)
	for next := 0; next < changes; time.Sleep(2 * time.Millisecond) {
		ids, err := target.numbers(fmt.Sprintf("SELECT id - %d FROM orders WHERE id >= %d", s.rows, s.rows+next))
		if err != nil || time.Since(due(changes)) > time.Minute {
			return cmp.Or(err, <-written, errors.New("the changes did not arrive"))
		}
		for _, i := range ids {
			delays[i] = cmp.Or(delays[i], time.Since(due(i)))
		}
		for next < changes && delays[next] != 0 {
			next++
		}
	}
	slices.Sort(delays)
	at := func(share float64) time.Duration { return delays[int(share*(changes-1))].Round(100 * time.Microsecond) }
	fmt.Printf("\nAt 1,000 changes a second, half reach a MySQL target within %v, 99%% within %v, and all within %v.\n", at(0.5), at(0.99), at(1))
	return <-written
}

func (e endpoint) numbers(query string) (all []int, _ error) {
	rows, err := e.Query(query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for err == nil && rows.Next() {
		all = append(all, 0)
		err = rows.Scan(&all[len(all)-1])
	}
	return all, cmp.Or(err, rows.Err())
}
