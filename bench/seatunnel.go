package main

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"nexus/internal/toolcache"
)

const (
	seaTunnelVersion = "2.3.8"
	mySQLDriver      = "com.mysql:mysql-connector-j:8.0.33"
	postgresDriver   = "org.postgresql:postgresql:42.7.4"
)

// seaTunnelSettings keep its cluster of one on the loopback address, with discovery and telemetry off.
//
//go:embed seatunnel
var seaTunnelSettings embed.FS

func installSeaTunnel() (string, error) {
	folders := map[string][]string{
		"starter":    {"seatunnel-starter"},
		"lib":        {"seatunnel-transforms-v2", "seatunnel-hadoop3-3.1.4-uber:optional"},
		"connectors": {"connector-fake", "connector-file-local", "connector-jdbc", "connector-iceberg", "connector-kafka"},
	}
	return toolcache.Once("seatunnel", []string{seaTunnelVersion, fmt.Sprint(folders, mySQLDriver, postgresDriver)}, func(home string) error {
		for folder, names := range folders {
			var artifacts []string
			for _, name := range names {
				name, classifier, _ := strings.Cut(name, ":")
				artifacts = append(artifacts, strings.TrimSuffix("org.apache.seatunnel:"+name+":"+seaTunnelVersion+":"+classifier, ":"))
			}
			if folder == "lib" {
				artifacts = append(artifacts, mySQLDriver, postgresDriver)
			}
			jars, err := toolcache.Jars("seatunnel-"+folder, false, artifacts...)
			if err == nil {
				err = os.CopyFS(filepath.Join(home, folder), os.DirFS(jars))
			}
			if err != nil {
				return err
			}
		}
		settings, err := fs.Sub(seaTunnelSettings, "seatunnel")
		if err != nil {
			return err
		}
		return os.CopyFS(home, settings)
	})
}

func (b *bench) seaTunnel(job string) (cost, error) {
	home, err := installSeaTunnel()
	if err != nil {
		return cost{}, err
	}
	path, err := b.writeJob(job)
	if err != nil {
		return cost{}, err
	}
	args := []string{
		"-Xmx4g", "-XX:+UseParallelGC", "-Duser.timezone=UTC", "-Djava.net.preferIPv4Stack=true", "-DSEATUNNEL_HOME=" + home,
		"-Dseatunnel.config=" + filepath.Join(home, "seatunnel.yaml"), "-Dhazelcast.config=" + filepath.Join(home, "hazelcast.yaml"),
		"-Dhazelcast.client.config=" + filepath.Join(home, "hazelcast-client.yaml"),
	}
	for _, module := range []string{"java.lang", "java.util", "java.nio", "java.net", "sun.nio.ch"} {
		args = append(args, "--add-opens", "java.base/"+module+"=ALL-UNNAMED")
	}
	command := exec.Command("java", append(args, "-cp", filepath.Join(home, "lib", "*")+":"+filepath.Join(home, "starter", "*"),
		"org.apache.seatunnel.core.starter.seatunnel.SeaTunnelClient", "-m", "local", "-c", path)...)
	command.Dir = b.scratch
	return timeCommand(command)
}

// seaTunnelPeer runs a route's job with SeaTunnel's fast settings. Its start is its time for ten rows.
func seaTunnelPeer(r route) []contender {
	if !r.withJVM {
		return nil
	}
	ends, few := [2]*site{r.from, r.to}, route{r.sites, tenRows(), r.from, r.to}
	return []contender{{"SeaTunnel", func() (cost, error) {
		if r.starts[ends].wall == 0 || r.data.name == few.data.name {
			start, err := after(few.open)(few.afresh(few.runSeaTunnel))()
			if r.starts[ends] = start; err != nil || r.data.name == few.data.name {
				return start, err
			}
		}
		spent, err := r.afresh(r.runSeaTunnel)()
		if spent.wall <= r.starts[ends].wall { // the start varies by more than the work took
			return spent, err
		}
		return spent.less(r.starts[ends]), err
	}, r.check}}
}

func (r route) runSeaTunnel() (cost, error) {
	with := func(block, options string) string { return strings.TrimSuffix(block, "}") + "\n" + options + " }" }
	source, sink := r.from.store.source(r.data), r.to.store.sink(r.data)
	if r.from == r.mySQL {
		source = with(source, "split.size = 100000")
	}
	switch r.to {
	case r.parquet:
		sink = with(sink, fmt.Sprintf("tmp_path = %q", filepath.Join(r.scratch, "staged")))
	case r.secondMySQL:
		sink = with(sink, "batch_size = 5000, database = shop")
	case r.postgres:
		sink = with(sink, "batch_size = 5000, database = postgres, table = public."+r.data.table())
	}
	return r.seaTunnel("env { parallelism = 2, job.mode = BATCH }\n" + job(source, sink))
}
