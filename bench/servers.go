package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"nexus/internal/testserver"
)

// sites are the systems that paths lead from and to.
type sites struct {
	*bench
	csv, json, parquet                   *site
	mySQL, secondMySQL, postgres, sqlite *site
	rocketMQ, kafka, clickHouse, iceberg *site
	s3, hdfs                             *site
	// lone is the running site that other paths must not share the cores with.
	lone    *site
	digests map[string]string
	// starts has SeaTunnel's cost for ten rows, by the two ends of the path.
	starts map[[2]*site]cost
}

// site is a system whose server starts when a path first needs it.
type site struct {
	name string
	open func() (store, error)
	// busy says that the server takes CPU time even when it is idle.
	busy bool

	store   store
	servers []testserver.Server
	folders []string
	// holds has the tables that equal their data sets.
	holds map[string]bool
}

func (b *bench) newSites() *sites {
	files := func(name, format string) *site {
		return &site{name: name, open: func() (store, error) { return localFiles{b, format}, nil }}
	}
	return &sites{
		bench: b, digests: map[string]string{}, starts: map[[2]*site]cost{},
		csv: files("CSV", "csv"), json: files("JSON", "json"), parquet: files("Parquet", "parquet"),
		mySQL: &site{name: "MySQL", open: b.startMySQL}, secondMySQL: &site{name: "MySQL", open: b.startMySQL},
		postgres: &site{name: "PostgreSQL", open: b.startPostgres}, sqlite: &site{name: "SQLite", open: b.openSQLite},
		clickHouse: &site{name: "ClickHouse", open: b.startClickHouse, busy: true}, iceberg: &site{name: "Iceberg", open: b.openLake},
		rocketMQ: &site{name: "RocketMQ", open: b.startRocketMQ, busy: true}, kafka: &site{name: "Kafka", open: b.startKafka, busy: true},
		s3: &site{name: "S3", open: b.startS3, busy: true}, hdfs: &site{name: "HDFS", open: b.startHDFS, busy: true},
	}
}

func (b *bench) serverSections() []section {
	s := b.newSites()
	return []section{
		{"Databases", s.databaseScenarios()},
		{"MySQL-CDC", s.backlogScenarios()},
		{"Iceberg", s.icebergScenarios()},
		{"RocketMQ", s.rocketMQScenarios()},
		{"Kafka", s.kafkaScenarios()},
		{"S3 and HDFS", s.remoteScenarios()},
		{"ClickHouse and lookups", slices.Concat(s.clickHouseScenarios(), s.lookupScenarios())},
		{"Verify", s.verifyScenarios()},
		{"1,000 tables", s.manyTablesScenarios()},
	}
}

// dataSets are ten rows, so many orders, and the untuned tables.
func (s *sites) dataSets(rows int) []dataset {
	return append([]dataset{tenRows(), ordersInOneFile(rows)}, s.untuned()...)
}

// untuned has more of the large values, which the JVM tools would move in less than their start varies.
func (s *sites) untuned() []dataset {
	all, large := untuned(s.rows/20), largeValues(s.rows/50_000)
	all[slices.IndexFunc(all, func(d dataset) bool { return d.name == large.name })] = large
	return all
}

func ordersInOneFile(rows int) dataset {
	data := orders(rows)
	data.parts = 1
	return data
}

// use starts the sites of a path, and stops a busy one that is not among them.
func (s *sites) use(needed ...*site) error {
	if s.lone != nil && !slices.Contains(needed, s.lone) {
		for _, server := range s.lone.servers {
			server.Close()
		}
		s.servers = slices.DeleteFunc(s.servers, func(server testserver.Server) bool { return slices.Contains(s.lone.servers, server) })
		for _, dir := range s.lone.folders {
			_ = os.RemoveAll(dir) // what is left goes with the scratch folder
		}
		s.lone.store, s.lone = nil, nil
	}
	for _, site := range needed {
		if site.store != nil {
			continue
		}
		before, earlier := len(s.servers), s.serverFolders()
		opened, err := site.open()
		if err != nil {
			return err
		}
		site.folders = slices.DeleteFunc(s.serverFolders(), func(dir string) bool { return slices.Contains(earlier, dir) })
		if site.store, site.servers, site.holds = opened, slices.Clone(s.servers[before:]), map[string]bool{}; site.busy {
			s.lone = site
		}
	}
	return nil
}

func (b *bench) serverFolder() string { return filepath.Join(b.scratch, "servers") }

func (b *bench) serverFolders() []string {
	dirs, _ := filepath.Glob(filepath.Join(b.serverFolder(), "*")) // the pattern is valid
	return dirs
}

func startServer[S testserver.Server](b *bench, start func(dir string) (S, error)) (server S, err error) {
	dir, err := b.newServerFolder()
	if err == nil {
		server, err = start(dir)
	}
	if err == nil {
		b.servers = append(b.servers, server)
	}
	return server, err
}

func (b *bench) newServerFolder() (string, error) {
	for n := 0; ; n++ {
		dir := filepath.Join(b.serverFolder(), fmt.Sprint(n))
		if _, err := os.Stat(dir); err != nil {
			return dir, os.MkdirAll(dir, 0o755)
		}
	}
}

func (b *bench) stopServers() {
	for _, server := range b.servers {
		server.Close()
	}
	b.servers = nil
}
