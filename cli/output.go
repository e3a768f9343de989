package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
	"unicode"

	"nexus/config"
	"nexus/engine"
	"nexus/sdk"
)

// printable escapes the control characters that names and paths may hold, so that they stay text
// on a terminal. Line ends pass.
func printable(text string) string {
	var clean strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) && r != '\n' {
			clean.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			clean.WriteRune(r)
		}
	}
	return clean.String()
}

func newTable(to io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(to, 0, 0, 2, ' ', 0) }

func printProblems(to io.Writer, problems config.Problems) {
	for _, p := range problems {
		fmt.Fprintln(to, printable(p.Error()))
	}
}

func printSummary(to io.Writer, name string, report *engine.Report) {
	rows := newTable(to)
	fmt.Fprintln(rows, "PLUGIN\tTABLE\tREAD\tWRITTEN\tSKIPPED")
	for _, t := range report.Tables {
		if t.DeadLetters {
			continue
		}
		read, written := strconv.FormatInt(t.Moved, 10), "-"
		if t.Role == sdk.SinkRole {
			read, written = written, read
		}
		fmt.Fprintf(rows, "%s %s\t%s\t%s\t%s\t%d\n", t.Role, t.Plugin, printable(t.Table), read, written, t.Skipped)
	}
	_ = rows.Flush() // there is nowhere left to report it
	for _, t := range report.Tables {
		if t.DeadLetters && t.Moved > 0 {
			fmt.Fprintf(to, "%d dead letters went to %s, as table %s\n", t.Moved, t.Plugin, printable(t.Table))
		}
		if t.NulledDates > 0 {
			fmt.Fprintf(to, "%s: %d invalid dates were read as NULL\n", printable(t.Table), t.NulledDates)
		}
		if t.SkippedChanges > 0 {
			fmt.Fprintf(to, "%s: %d schema changes were skipped\n", printable(t.Table), t.SkippedChanges)
		}
	}
	read, written := report.Total(sdk.SourceRole), report.Total(sdk.SinkRole)
	fmt.Fprintf(to, "%s: %d rows read, %d written, %d skipped in %v (%.0f rows/s)\n", printable(name), read.Moved, written.Moved,
		read.Skipped+written.Skipped, report.Elapsed.Round(time.Millisecond), float64(read.Moved-report.Earlier)/report.Elapsed.Seconds())
}

// lineHandler logs for people: a time, and the message with its plugin.
type lineHandler struct {
	mu     *sync.Mutex
	to     io.Writer
	prefix string
	suffix string
}

func newLineHandler(to io.Writer) slog.Handler { return lineHandler{mu: new(sync.Mutex), to: to} }

func (lineHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }

func (h lineHandler) Handle(_ context.Context, r slog.Record) error {
	line := h.prefix + r.Message + h.suffix
	r.Attrs(func(a slog.Attr) bool {
		line += " " + a.String()
		return true
	})
	if r.Level >= slog.LevelWarn {
		line = "warning: " + line
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	_, err := fmt.Fprintln(h.to, r.Time.Format(time.DateTime), printable(line))
	return err
}

func (h lineHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, a := range attrs {
		if a.Key == "plugin" {
			h.prefix = a.Value.String() + ": "
		} else {
			h.suffix += " " + a.String()
		}
	}
	return h
}

func (h lineHandler) WithGroup(string) slog.Handler { return h }
