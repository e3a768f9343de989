package main

import (
	"fmt"
	"os"
	"path/filepath"

	"nexus/internal/testserver"
)

func (b *bench) serverSections() []section {
	return []section{
		{"Databases", b.databaseScenarios()},
		{"RocketMQ", b.rocketMQScenarios()},
		{"Kafka", b.kafkaScenarios()},
		{"ClickHouse and lookups", b.clickHouseScenarios()},
		{"Iceberg", b.icebergScenarios()},
		{"Verify", b.verifyScenarios()},
	}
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
