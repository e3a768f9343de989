package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"nexus/internal/testserver"
)

// latency commits one row each millisecond, and measures until a reader of the target sees it:
// from its commit, and from when it was due, which adds the stalls of the source.
func (b *bench) latency() error {
	b.stopServers() // the others must not stall these
	const changes = 20_000
	s, data := b.newSites(), tenRows()
	r := route{s, data, s.mySQL, s.secondMySQL}
	if err := r.open(); err != nil {
		return err
	}
	source, target := s.mySQLServer(), s.secondMySQL.store.(*mySQL)
	path, err := b.writeJob("env { job.mode = STREAMING }\n" + job(source.capture(data, ""), target.sink(data)))
	process := b.nexusRun(path)
	if err = cmp.Or(err, process.Start()); err != nil {
		return err
	}
	defer func() { _, _ = process.Process.Signal(os.Interrupt), process.Wait() }()
	if err := testserver.Eventually(r.check); err != nil {
		return err
	}
	syscall.Sync() // the new servers' files
	committed, seen := make([]time.Time, changes), make([]time.Time, changes)
	start, written := time.Now(), make(chan error, 1)
	due := func(i int) time.Time { return start.Add(time.Duration(i) * time.Millisecond) }
	go func() {
		var err error
		for i := 0; i < changes && err == nil; i++ {
			time.Sleep(time.Until(due(i)))
			err = source.run(fmt.Sprintf("INSERT INTO %s SELECT %d, customer_id, sku, status, quantity, price, weight, created_at, email, note FROM %[1]s WHERE id = 1", data.table(), data.rows+i))
			committed[i] = time.Now()
		}
		written <- err
	}()
	for next := 0; next < changes; time.Sleep(2 * time.Millisecond) {
		ids, err := target.numbers(fmt.Sprintf("SELECT id - %d FROM %s WHERE id >= %d", data.rows, data.table(), data.rows+next))
		if err != nil || time.Since(due(changes)) > time.Minute {
			return cmp.Or(err, <-written, errors.New("the changes did not arrive"))
		}
		for _, i := range ids {
			seen[i] = cmp.Or(seen[i], time.Now())
		}
		for next < changes && !seen[next].IsZero() {
			next++
		}
	}
	if err := <-written; err != nil {
		return err
	}
	b.printf("\n| At 1,000 changes a second, to MySQL | Half within | 99%% | All |\n|---|--:|--:|--:|\n")
	b.printDelays("From the commit", seen, func(i int) time.Time { return committed[i] })
	b.printDelays("From when the INSERT was due", seen, due)
	return nil
}

func (b *bench) printDelays(name string, seen []time.Time, since func(int) time.Time) {
	delays := make([]time.Duration, len(seen))
	for i := range seen {
		delays[i] = seen[i].Sub(since(i)).Round(100 * time.Microsecond)
	}
	slices.Sort(delays)
	b.printf("| %s | %v | %v | %v |\n", name, delays[len(seen)/2], delays[len(seen)*99/100], delays[len(seen)-1])
}

func (db *database) numbers(query string) (all []int, _ error) {
	rows, err := db.Query(query)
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
