package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"nexus/engine"
	"nexus/plugins/values"
	"nexus/sdk"
	"nexus/table"
)

// inspect opens a job for reading. It has said why if it returns an exitError.
func (f *jobFlags) inspect(command *cobra.Command, plugins []sdk.Plugin, o engine.InspectOptions) (*engine.Job, *engine.Inspection, error) {
	job, validation, err := f.check(command, plugins, false)
	if err != nil {
		return nil, nil, err
	}
	if printProblems(command.ErrOrStderr(), validation.Problems); validation.Problems.Failed() {
		return nil, nil, exitError(ExitWrong)
	}
	inspection, err := job.Inspect(command.Context(), o)
	return job, inspection, reportFailure(command.ErrOrStderr(), err)
}

func commandLog(command *cobra.Command) *slog.Logger {
	return slog.New(newLineHandler(command.ErrOrStderr()))
}

// preview gathers the first rows of each table.
type preview struct {
	rows         int
	timeout      time.Duration
	asJSON, wide bool

	mu       sync.Mutex
	gathered map[*engine.Arrival][]table.Batch
	counts   map[*engine.Arrival]int
}

func previewCommand(plugins []sdk.Plugin) *cobra.Command {
	var flags jobFlags
	p := &preview{gathered: map[*engine.Arrival][]table.Batch{}, counts: map[*engine.Arrival]int{}}
	command := &cobra.Command{
		Use: "preview -c FILE", Short: "Show the first rows of each table as each sink would get them, and write nothing",
		RunE: func(command *cobra.Command, _ []string) error {
			if p.rows < 1 {
				return errors.New("--rows must be at least 1")
			}
			const leastBatch, mostBatch = 256, 8192
			_, inspection, err := flags.inspect(command, plugins,
				engine.InspectOptions{BatchRows: min(max(p.rows, leastBatch), mostBatch), InOrder: true, Log: commandLog(command)})
			if err != nil {
				return err
			}
			defer inspection.Close()
			err = p.gather(command, inspection)
			return reportFailure(command.ErrOrStderr(), errors.Join(p.print(command.OutOrStdout(), inspection.Arrivals), err))
		},
	}
	flags.addTo(command)
	command.Flags().IntVar(&p.rows, "rows", 10, "how many rows of each table to show")
	command.Flags().DurationVar(&p.timeout, "timeout", 30*time.Second, "how long to look for them")
	command.Flags().BoolVar(&p.wide, "wide", false, "do not shorten long values")
	command.Flags().BoolVar(&p.asJSON, "json", false, "print each row as a line of JSON")
	return command
}

func (p *preview) gather(command *cobra.Command, inspection *engine.Inspection) error {
	late := errors.New("the time is up")
	ctx, cancel := context.WithTimeoutCause(command.Context(), p.timeout, late)
	defer cancel()
	log, skipped := commandLog(command), 0
	err := inspection.Scan(ctx, engine.Watcher{Wants: p.wants, Take: p.take, Hasty: true, Reject: func(row *sdk.BadRow) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if skipped++; skipped <= p.rows {
			log.Warn("left out: " + inspection.Hide(row).Error())
		}
	}})
	if err != nil && errors.Is(context.Cause(ctx), late) {
		log.Warn(fmt.Sprintf("stopped looking after %v; raise --timeout to see more", p.timeout))
		return nil
	}
	return err
}

func (p *preview) wants(a *engine.Arrival) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.counts[a] < p.rows
}

func (p *preview) take(a *engine.Arrival, _ uint64, b table.Batch) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if n := min(b.Len(), p.rows-p.counts[a]); n > 0 {
		p.gathered[a], p.counts[a] = append(p.gathered[a], b.Take(firstRows(n))), p.counts[a]+n
	}
	return nil
}

func firstRows(n int) []int32 {
	rows := make([]int32, n)
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}

func (p *preview) print(to io.Writer, arrivals []*engine.Arrival) error {
	for i, a := range arrivals {
		show := p.printTable
		if p.asJSON {
			show = p.printLines
		} else if i > 0 {
			fmt.Fprintln(to)
		}
		if err := show(to, a); err != nil {
			return err
		}
	}
	return nil
}

func (p *preview) printTable(to io.Writer, a *engine.Arrival) error {
	fmt.Fprintf(to, "%s: %s\n", printable(deliveryTitle(a.Table.Name.String(), a.Sink, a.Target)), counted(int64(p.counts[a]), "row"))
	grid := newTable(to)
	line := func(kind string, cell func(column int) string) {
		var cells []string
		if a.Table.Changelog {
			cells = append(cells, kind)
		}
		for column := range a.Table.Columns {
			cells = append(cells, p.shortened(cell(column)))
		}
		fmt.Fprintln(grid, " ", strings.Join(cells, "\t"))
	}
	line("", func(column int) string { return a.Table.Columns[column].Name })
	line("", func(column int) string { return a.Table.Columns[column].Type.String() })
	for _, b := range p.gathered[a] {
		vectors := b.Vectors()
		for row := range b.Len() {
			line(b.Kind(row).Symbol(), func(column int) string {
				return string(values.Display(vectors[column].Type)(nil, &vectors[column], row))
			})
		}
	}
	return grid.Flush()
}

func (p *preview) shortened(cell string) string {
	const widest = 40
	cell = strings.ReplaceAll(printable(cell), "\n", `\n`)
	if letters := []rune(cell); len(letters) > widest && !p.wide {
		return string(letters[:widest-1]) + "…"
	}
	return cell
}

func (p *preview) printLines(to io.Writer, a *engine.Arrival) error {
	encoder := newLineEncoder(to)
	for _, b := range p.gathered[a] {
		spell := values.RowJSON(b)
		for row := range b.Len() {
			err := encoder.Encode(struct {
				Table  string          `json:"table"`
				Sink   string          `json:"sink"`
				Target string          `json:"target,omitempty"`
				Kind   string          `json:"kind"`
				Row    json.RawMessage `json:"row"`
			}{a.Table.Name.String(), a.Sink, a.Target, b.Kind(row).String(), spell(nil, row)})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func newLineEncoder(to io.Writer) *json.Encoder {
	encoder := json.NewEncoder(to)
	encoder.SetEscapeHTML(false)
	return encoder
}
