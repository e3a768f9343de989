package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"nexus/engine"
	"nexus/monitor"
	"nexus/sdk"
)

// follow samples a job and shows its progress, until the result is called. live may be nil, and
// then there is a line in the log every so often, unless that is 0.
func follow(m *monitor.Monitor, live *screen, log *slog.Logger, every time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		lines := progressLog{log: log, every: every, logged: time.Now()}
		for sdk.Sleep(ctx, monitor.Interval) == nil {
			v := m.View()
			if m.Sample(); live != nil {
				live.draw(v)
			}
			lines.note(v, live == nil)
		}
	})
	return func() {
		cancel()
		if running.Wait(); live != nil {
			live.draw(nil)
		}
	}
}

// progressLog says when a job gets stuck or free, and now and then how far it is. An idle job says so once.
type progressLog struct {
	log         *slog.Logger
	every       time.Duration
	logged      time.Time
	stuck, idle bool
}

func (p *progressLog) note(v *monitor.View, periodic bool) {
	if stuck := v.Phase == engine.Stuck; stuck && !p.stuck {
		p.log.Warn("the job is stuck: " + v.Reason)
	} else if !stuck && p.stuck {
		p.log.Info("the job is no longer stuck")
	}
	p.stuck, p.idle = v.Phase == engine.Stuck, p.idle && v.Phase == engine.Idle
	if !periodic || p.every == 0 || p.idle || time.Since(p.logged) < p.every {
		return
	}
	p.logged, p.idle = time.Now(), v.Phase == engine.Idle
	p.log.Info(headline(v), slog.Group(detailsKey, "phase", v.Phase, "read", v.Read.Total, "written", v.Written.Total, "rejected", v.Rejected,
		"rowsPerSecond", int64(v.Read.Rate), "lagSeconds", v.Lag, "secondsLeft", v.SecondsLeft))
}

func seconds(s float64) time.Duration {
	if s < 1 {
		return time.Duration(s * float64(time.Second)).Round(time.Millisecond)
	}
	return time.Duration(s+0.5) * time.Second
}

func headline(v *monitor.View) string {
	line := fmt.Sprintf("%s: %s rows read (%s/s), %s written", v.Phase, humanize.Comma(v.Read.Total), humanize.Comma(int64(v.Read.Rate)), humanize.Comma(v.Written.Total))
	if v.Rejected > 0 {
		line += fmt.Sprintf(", %s rejected", humanize.Comma(v.Rejected))
	}
	if v.SecondsLeft != nil {
		line += fmt.Sprintf(", about %v left", seconds(*v.SecondsLeft))
	}
	if v.Lag != nil {
		line += fmt.Sprintf(", lag %v", seconds(*v.Lag))
	}
	return line
}

// screen keeps a job's progress at the foot of a terminal, below all else that is written there.
type screen struct {
	terminal *os.File

	mu sync.Mutex
	// drawn counts the lines of progress, and midLine says that other output has not ended its line.
	drawn   int
	midLine bool
}

// asTerminal returns nil unless to is a terminal that can move its cursor.
func asTerminal(to io.Writer) *os.File {
	file, ok := to.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" || runtime.GOOS == "windows" && os.Getenv("WT_SESSION") == "" {
		return nil
	}
	return file
}

func (s *screen) erasing() string {
	drawn := s.drawn
	if s.drawn = 0; drawn == 0 {
		return ""
	}
	return fmt.Sprintf("\x1b[%dA\r\x1b[J", drawn)
}

// above is a writer to the same terminal.
type above struct {
	*screen
	to io.Writer
}

func (a above) Write(data []byte) (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.drawn > 0 {
		fmt.Fprint(a.terminal, a.erasing())
	}
	if len(data) > 0 {
		a.midLine = data[len(data)-1] != '\n'
	}
	return a.to.Write(data)
}

// draw replaces the progress; nil removes it. Lines are cut, not wrapped, so that their number is known.
func (s *screen) draw(v *monitor.View) {
	s.mu.Lock()
	defer s.mu.Unlock()
	text := s.erasing()
	if v != nil && !s.midLine {
		const usualHeight, mostTables, otherLines = 24, 12, 6
		_, height, _ := term.GetSize(int(s.terminal.Fd()))
		lines := progressLines(v, max(1, min(mostTables, cmp.Or(height, usualHeight)-otherLines)))
		text, s.drawn = text+"\x1b[?7l"+lines+"\x1b[?7h", strings.Count(lines, "\n")
	}
	fmt.Fprint(s.terminal, text)
}

// progressLines has a line for each source table, those that are moving first.
func progressLines(v *monitor.View, mostTables int) string {
	type row struct {
		monitor.Table
		lag *float64
	}
	var moving, resting []row
	for _, stage := range v.Stages {
		for _, t := range stage.Tables {
			if stage.Role == sdk.SourceRole && t.Rate > 0 {
				moving = append(moving, row{t, stage.Lag})
			} else if stage.Role == sdk.SourceRole {
				resting = append(resting, row{t, stage.Lag})
			}
		}
	}
	var text bytes.Buffer
	rows, table := slices.Concat(moving, resting), newTable(&text)
	fmt.Fprintln(table, "TABLE\tREAD\tROWS/S\tPROGRESS\tLEFT\tLAG")
	known := func(s *float64) string {
		if s == nil {
			return "-"
		}
		return seconds(*s).String()
	}
	for _, r := range rows[:min(len(rows), mostTables)] {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", oneLine(r.Name), humanize.Comma(r.Total), humanize.Comma(int64(r.Rate)), progressBar(r.Table), known(r.SecondsLeft), known(r.lag))
	}
	_ = table.Flush() // to memory
	if len(rows) > mostTables {
		fmt.Fprintf(&text, "and %d more tables\n", len(rows)-mostTables)
	}
	if fmt.Fprintln(&text, headline(v)); v.Reason != "" {
		fmt.Fprintln(&text, oneLine(v.Reason))
	} else if v.Bottleneck != nil {
		fmt.Fprintln(&text, "held back by", v.Bottleneck.Stage)
	}
	return text.String()
}

func progressBar(t monitor.Table) string {
	const width = 16
	if t.Estimate == 0 {
		return "-"
	}
	done := min(1, float64(t.Total)/float64(t.Estimate))
	return fmt.Sprintf("%s%s %3d%%", strings.Repeat("█", int(done*width)), strings.Repeat("░", width-int(done*width)), int(100*done))
}

func oneLine(text string) string { return strings.ReplaceAll(printable(text), "\n", `\n`) }
