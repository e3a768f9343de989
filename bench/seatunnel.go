package main

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"nexus/internal/duckdb"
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

// seaTunnelCSV runs at parallelism 1, because at 2 this version writes some rows twice.
func (b *bench) seaTunnelCSV(data dataset, in, transform string, rows int) contender {
	job := fmt.Sprintf("env { parallelism = 1, job.mode = BATCH }\n"+
		"source { LocalFile { path = %q, file_format_type = csv, field_delimiter = \",\", skip_header_row_number = 1, %s } }\n"+
		"%s\nsink { LocalFile { path = %q, tmp_path = %q, file_format_type = parquet, compress_codec = snappy } }\n",
		in, data.schema(), transform, b.output(), filepath.Join(b.scratch, "staged"))
	return contender{"SeaTunnel", func() (cost, error) { return b.seaTunnel(job) }, func() error {
		result, err := duckdb.Query("SELECT count(DISTINCT id), count(*) FROM " + data.scan("parquet", b.output(), false))
		if want := fmt.Sprint(rows); err == nil && (result.Rows[0][0] != want || result.Rows[0][1] != want) {
			return fmt.Errorf("wrote %s ids in %s rows, not %s", result.Rows[0][0], result.Rows[0][1], want)
		}
		return err
	}}
}
