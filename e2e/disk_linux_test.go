package e2e

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"nexus/internal/pyiceberg"
	"nexus/internal/testserver"
	"nexus/internal/tier"
	"nexus/sdk/sdktest"
)

const diskSize = 8 << 20

// smallDisk is a tmpfs in the mount namespace of a shell, through whose root it is reached.
type smallDisk struct {
	t    *testing.T
	path string
	// mount runs that command on the disk's folder.
	mount func(arguments string)
}

// onSmallDisk makes a folder of the workspace a link to a new disk.
func (w *workspace) onSmallDisk(folder string) smallDisk {
	tier.Full(w.t)
	if err := exec.Command("unshare", "--mount", "--map-root-user", "mount", "-t", "tmpfs", "none", w.t.TempDir()).Run(); err != nil {
		w.t.Skip("SKIPPED ", w.t.Name(), ": this system allows no mount namespace: ", err)
	}
	place := w.t.TempDir()
	shell := exec.Command("unshare", "--mount", "--map-root-user", "sh", "-e")
	commands, err := shell.StdinPipe()
	tier.Check(w.t, err)
	answers, err := shell.StdoutPipe()
	tier.Check(w.t, err)
	tier.Check(w.t, shell.Start())
	w.t.Cleanup(func() { _, _ = commands.Close(), shell.Wait() })
	d := smallDisk{w.t, fmt.Sprintf("/proc/%d/root%s", shell.Process.Pid, place), func(arguments string) {
		fmt.Fprintf(commands, "mount %s '%s'; echo\n", arguments, place)
		_, err := bufio.NewReader(answers).ReadByte()
		tier.Check(w.t, err)
	}}
	d.mount(fmt.Sprintf("-t tmpfs -o size=%d none", diskSize))
	tier.Check(w.t, os.Mkdir(filepath.Join(d.path, folder), 0o755))
	tier.Check(w.t, os.Symlink(filepath.Join(d.path, folder), w.path(folder)))
	return d
}

// limit takes all but so many bytes of the disk.
func (d smallDisk) limit(room int) {
	tier.Check(d.t, os.WriteFile(filepath.Join(d.path, "ballast"), make([]byte, diskSize-room), 0o644))
}

// The disk grows a little after each failure, so the job meets its end at ever later steps.
func TestAFullDiskStopsTheJobWithNothingLost(t *testing.T) {
	const rows = 6000
	const noRetries = "env { job.retry.times = 0 }\n"
	inFiles := func(w *workspace) []string { return []string{fmt.Sprint(w.countIDs(), "|", len(w.lines()))} }
	inLake := func(w *workspace) []string {
		return w.python(pyiceberg.Query{Folder: "t", SQL: "SELECT COUNT(DISTINCT id), COUNT(*) FROM t"})[0]
	}
	inSQLite := func(w *workspace) []string {
		return testserver.NewSQL(w.t, "sqlite", w.path("out/t.db")).Lines("SELECT COUNT(DISTINCT id), COUNT(*) FROM t")
	}
	const toJSON, toSQLite = "LocalFile { path = out, file_format_type = json }", `Jdbc { url = "jdbc:sqlite:out/t.db", table = t }`
	const toLake = "Iceberg { " + localLake + "table = t }"
	upserts := strings.Replace(toLake, "= t", "= t, iceberg.table.primary-keys = id, iceberg.table.upsert-mode-enabled = true", 1)
	for _, c := range []struct {
		name, folder, sink string
		arrived            func(*workspace) []string
	}{
		{"state", "state", toJSON, inFiles}, {"spool", "state", toSQLite, inSQLite}, {"journal", "state", upserts, inLake},
		{"files", "out", toJSON, inFiles}, {"iceberg", "lake", toLake, inLake}, {"upserts", "lake", upserts, inLake},
	} {
		for _, mode := range []string{"STREAMING", "BATCH"}[:tier.Scale(1, 2)] {
			t.Run(c.name+" "+mode, func(t *testing.T) {
				w := newWorkspace(t, files{"job.conf": noRetries + copyTo(mode, c.sink), "in.csv": numberedCSV(rows)})
				disk, failures := w.onSmallDisk(c.folder), 0
				tier.Check(t, os.MkdirAll(w.path("out"), 0o755))
				for room := 0; ; room += 4096 + room/tier.Scale(2, 20) {
					disk.limit(room)
					p := w.run("-i", "pace=40000")
					if <-p.ended; p.command.ProcessState.Success() {
						break
					}
					p.exits(1, "no space left on device")
					failures++
				}
				if failures == 0 {
					t.Error("the job never met the end of the disk")
				}
				sdktest.Equal(t, "different ids and rows", c.arrived(w), []string{fmt.Sprint(rows, "|", rows)})
			})
		}
	}
}

func TestAReadOnlyStateFolderIsNamedBeforeRowsMove(t *testing.T) {
	w := newWorkspace(t, files{"job.conf": slowJob("STREAMING"), "in.csv": numberedCSV(100_000)})
	disk := w.onSmallDisk("state")
	refused := func() {
		before := w.countIDs()
		disk.mount("-o remount,bind,ro")
		if w.run().exits(1, "cannot keep the job's state", "read-only file system", "--state-dir"); w.countIDs() != before {
			t.Error("rows moved")
		}
		disk.mount("-o remount,bind,rw")
	}
	refused()
	w.run("-i", "pace=100").until("a checkpoint", func() bool { return w.epoch() > 0 }).kill()
	refused()
	if w.run(fullSpeed...).exits(0, "resuming"); w.countIDs() != 100_000 {
		t.Error("rows are missing")
	}
}
