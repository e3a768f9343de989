package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"slices"
)

const tableHead = "| Path | Tool | Rows/s | Wall s | With start | CPU s | Peak MB | Wall ratio | CPU ratio |\n|---|---|--:|--:|--:|--:|--:|--:|--:|\n"

// printf adds to the report, which is Markdown.
func (b *bench) printf(format string, args ...any) {
	fmt.Printf(format, args...)
	fmt.Fprintf(&b.report, format, args...)
}

// printCosts has a line for each contender that has costs.
func (b *bench) printCosts(s scenario, contenders []contender, costs [][]cost) {
	var first cost
	for i, c := range contenders {
		path, memory, withStart := "", "", ""
		if i == 0 {
			path = s.name
		}
		if len(costs[i]) == 0 {
			b.printf("| %s | %s | failed | | | | | | |\n", path, c.name)
			continue
		}
		slices.SortFunc(costs[i], func(a, b cost) int { return cmp.Compare(a.wall, b.wall) })
		median := costs[i][len(costs[i])/2]
		first = cmp.Or(first, median)
		if peak := slices.MaxFunc(costs[i], func(a, b cost) int { return cmp.Compare(a.memory, b.memory) }).memory; peak > 0 {
			memory = fmt.Sprint(peak / 1e6)
		}
		if median.start > 0 {
			withStart = fmt.Sprintf("%.3f", (median.start + median.wall).Seconds())
		}
		b.printf("| %s | %s | %.0f | %.3f | %s | %.3f | %s | %.2f | %.2f |\n", path, c.name, float64(cmp.Or(median.rows, s.rows))/median.wall.Seconds(), median.wall.Seconds(),
			withStart, median.cpu.Seconds(), memory, median.wall.Seconds()/first.wall.Seconds(), median.cpu.Seconds()/first.cpu.Seconds())
	}
}

// replaceFigures puts the report in place of a page's section "Figures".
func replaceFigures(page string, report []byte) error {
	const heading = "\n## Figures\n"
	text, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	before, figures, found := bytes.Cut(text, []byte(heading))
	next := bytes.Index(figures, []byte("\n## "))
	if !found || next < 0 {
		return fmt.Errorf("%s needs a section Figures, and another after it", page)
	}
	return os.WriteFile(page, slices.Concat(before, []byte(heading+"\n"), report, figures[next:]), 0o644)
}
