package main

import (
	"cmp"
	"fmt"
	"os/exec"
)

func (b *bench) verifyScenarios() []scenario {
	s := &shop{bench: b, rows: b.rows * 2 / 5}
	return []scenario{
		{"verify: MySQL to MySQL", s.rows, func() ([]contender, error) { return s.verifyDatabase(b.startMySQL) }},
		{"verify: MySQL to PostgreSQL", s.rows, func() ([]contender, error) { return s.verifyDatabase(b.startPostgres) }},
	}
}

// copyAndVerify has each copy, into a target that reset has emptied, followed by its proof. A difference fails the run.
func (b *bench) copyAndVerify(job string, reset func() error) []contender {
	return []contender{
		{name: "nexus run", run: func() (cost, error) {
			if err := reset(); err != nil {
				return cost{}, err
			}
			return b.commandLine(job)
		}},
		{name: "nexus verify", run: func() (cost, error) {
			path, err := b.writeJob(job)
			if err != nil {
				return cost{}, err
			}
			return timeCommand(exec.Command(b.binary, "verify", "-c", path))
		}},
	}
}

func (s *shop) verifyDatabase(start func() (endpoint, error)) ([]contender, error) {
	target, err := start()
	if err = cmp.Or(err, s.start()); err != nil {
		return nil, err
	}
	job := s.capture("") + fmt.Sprintf("sink { Jdbc { %s, table = orders } }", target.login())
	return s.copyAndVerify(job, func() error { return target.run("DROP TABLE IF EXISTS orders", target.ordersTable) }), nil
}
