package main

import (
	"bytes"
	"errors"
	"fmt"
	"os/exec"
	"time"
)

func (s *sites) verifyScenarios() (scenarios []scenario) {
	for _, ends := range [][2]*site{{s.mySQL, s.clickHouse}, {s.csv, s.clickHouse}, {s.mySQL, s.secondMySQL}, {s.mySQL, s.postgres}, {s.mySQL, s.iceberg}, {s.csv, s.iceberg}} {
		r := route{s, ordersInOneFile(s.rows / 5), ends[0], ends[1]}
		scenarios = append(scenarios, r.scenario("verify: "+r.from.name+" to "+r.to.name, r.copyAndVerify))
	}
	return scenarios
}

// copyAndVerify has each copy followed by its proof.
func (r route) copyAndVerify() []contender {
	copying := r.job()
	if r.from == r.mySQL {
		copying = job(r.mySQLServer().capture(r.data, ""), r.to.store.sink(r.data))
	}
	afresh := r.afresh
	if r.to == r.clickHouse { // changes need the table that Nexus creates
		afresh = after(func() error { return r.warehouse().run("DROP TABLE IF EXISTS " + r.data.table()) })
	}
	contenders := append(r.nexus("nexus run", afresh, always(copying), nil),
		contender{name: "nexus verify", run: func() (cost, error) { return r.verify(copying, "no differences") }})
	if r.to != r.postgres {
		return contenders
	}
	return append(contenders, r.unequal("one value differs", copying, "id = 7", "1 difference"),
		r.unequal("all rows differ", copying, "true", fmt.Sprint(r.data.rows, " differences")))
}

// verify times a comparison that must end in a verdict.
func (b *bench) verify(job, verdict string) (cost, error) {
	path, err := b.writeJob(job)
	if err != nil {
		return cost{}, err
	}
	command, start := exec.Command(b.binary, "verify", "-c", path), time.Now()
	output, err := command.CombinedOutput()
	if !bytes.Contains(output, []byte("\n"+verdict+", in")) {
		return cost{}, errors.Join(fmt.Errorf("want %s in:\n%s", verdict, output), err)
	}
	process := command.ProcessState
	return costOf(process, time.Since(start)), nil
}

// unequal verifies a target against a source of which a transform has changed some prices.
func (b *bench) unequal(name, job, which, verdict string) contender {
	job += fmt.Sprintf(`
		transform { Sql { query = """select id, customer_id, sku, status, quantity, case when %s then price + 1 else price end as price,
			weight, created_at, email, note from dual""" } }`, which)
	return contender{name: "nexus verify, " + name, run: func() (cost, error) { return b.verify(job, verdict) }}
}
