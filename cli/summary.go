package cli

import (
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"nexus/engine"
	"nexus/sdk"
)

// bottleneckOf is nil for a job too short to have one worth naming.
func bottleneckOf(report *engine.Report) *engine.Bottleneck {
	if report.Elapsed < time.Second/2 || len(report.Status.Stages) == 0 {
		return nil
	}
	return report.Status.Bottleneck(nil)
}

func closingLine(name string, report *engine.Report) string {
	read, written := report.Total(sdk.SourceRole), report.Total(sdk.SinkRole)
	return fmt.Sprintf("%s: %d rows read, %d written, %d skipped in %v (%.0f rows/s)", name, read.Moved, written.Moved,
		read.Skipped+written.Skipped, report.Elapsed.Round(time.Millisecond), float64(read.Moved-report.Earlier)/report.Elapsed.Seconds())
}

func printSummary(to io.Writer, name string, report *engine.Report) {
	rows := newTable(to)
	fmt.Fprintln(rows, "PLUGIN\tTABLE\tREAD\tWRITTEN\tSKIPPED")
	for _, t := range report.Tables {
		read, written := strconv.FormatInt(t.Moved, 10), "-"
		if t.Role == sdk.SinkRole {
			read, written = written, read
		}
		if !t.DeadLetters {
			fmt.Fprintf(rows, "%s %s\t%s\t%s\t%s\t%d\n", t.Role, t.Plugin, oneLine(t.Table), read, written, t.Skipped)
		}
	}
	_ = rows.Flush() // there is nowhere left to report it
	for _, t := range report.Tables {
		if t.DeadLetters && t.Moved > 0 {
			fmt.Fprintf(to, "%s: %d dead letters went to %s\n", oneLine(t.Table), t.Moved, t.Plugin)
		}
		if t.NulledDates > 0 {
			fmt.Fprintf(to, "%s: %d invalid dates were read as NULL\n", oneLine(t.Table), t.NulledDates)
		}
		if t.SkippedChanges > 0 {
			fmt.Fprintf(to, "%s: %d schema changes were skipped\n", oneLine(t.Table), t.SkippedChanges)
		}
	}
	for _, stage := range report.Status.Stages {
		if counted := describeCounters(&stage); counted != "" {
			fmt.Fprintf(to, "%s: %s\n", stage.Name, oneLine(counted))
		}
	}
	if b := bottleneckOf(report); b != nil {
		fmt.Fprintln(to, "bottleneck:", b)
	}
	fmt.Fprintln(to, oneLine(closingLine(name, report)))
}

func describeCounters(stage *engine.StageStatus) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(stage.Counters)) {
		if count := stage.Counters[name]; count != 0 {
			parts = append(parts, fmt.Sprint(count, " ", name))
		}
	}
	rates := stage.HitRates()
	for _, name := range slices.Sorted(maps.Keys(rates)) {
		parts = append(parts, fmt.Sprintf("%s hit rate %.1f%%", name, 100*rates[name]))
	}
	return strings.ReplaceAll(strings.Join(parts, ", "), "_", " ")
}

// logSummary is printSummary for a log in JSON.
func logSummary(log *slog.Logger, name string, report *engine.Report) {
	read, written := report.Total(sdk.SourceRole), report.Total(sdk.SinkRole)
	log.Info(closingLine(name, report), slog.Group(detailsKey, "phase", engine.Ended, "read", read.Moved, "written", written.Moved,
		"rejected", read.Skipped+written.Skipped, "seconds", report.Elapsed.Seconds(), "tables", report.Tables,
		"stages", report.Status.Stages, "bottleneck", bottleneckOf(report)))
}
