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

// detailsKey groups attributes that repeat the message for programs. A log for people leaves them out.
const detailsKey = "job"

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
		if a.Key != detailsKey {
			line += " " + a.String()
		}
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
