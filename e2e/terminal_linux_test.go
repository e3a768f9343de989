package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"nexus/internal/tier"
)

// onScreen returns the lines that stay on a terminal which only moves up and erases.
func onScreen(written string) (lines []string) {
	controls := regexp.MustCompile(`^(?:\x1b\[(\d+)A\r\x1b\[J|\x1b\[\?7[hl])`)
	for line := range strings.Lines(written) {
		for found := controls.FindStringSubmatch(line); found != nil; found = controls.FindStringSubmatch(line) {
			up, _ := strconv.Atoi(found[1])
			lines, line = lines[:len(lines)-up], line[len(found[0]):]
		}
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

func TestProgressOnATerminalLeavesOnlyTheOutput(t *testing.T) {
	outside, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	tier.Check(t, err)
	defer outside.Close()
	tier.Check(t, unix.IoctlSetPointerInt(int(outside.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(outside.Fd()), unix.TIOCGPTN)
	tier.Check(t, err)
	inside, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	tier.Check(t, err)

	w := jobIn(t, `env { read_limit.rows_per_second = 20 }
		source { FakeSource { row.num = 60, schema { table = "a\nb", fields { id = int } } } }
		sink { Console {} }`)
	command := exec.CommandContext(t.Context(), binary, "run", "-c", "job.conf", "--state-dir", "state")
	command.Dir, command.Env, command.Stdout, command.Stderr = w.dir, []string{"TERM=xterm"}, inside, inside
	tier.Check(t, command.Start())
	tier.Check(t, inside.Close())
	written, _ := io.ReadAll(outside) // it ends in an error when the job closes its side
	tier.Check(t, command.Wait())

	if !regexp.MustCompile(`ROWS/S.*\r\na\\nb +\d+ +\d+ +[█░]+ +\d+%`).Match(written) {
		t.Errorf("no progress in %q", written)
	}
	if left := strings.Join(onScreen(string(written)), "\n"); strings.Contains(left, "ROWS/S") || strings.Count(left, `{"id":`) != 60 || !strings.Contains(left, "60 rows read") {
		t.Errorf("the screen has:\n%s", left)
	}
}
