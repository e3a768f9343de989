package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Pos is a place in a job file. Lines and columns count from 1, and columns count characters.
type Pos struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Column int    `json:"column"`
}

func (p Pos) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// After returns the place that follows some text which starts at p.
func (p Pos) After(text string) Pos {
	s := scanner{rest: text, pos: p}
	s.take(len(text))
	return s.pos
}

// Errorf makes a problem at p that stops the job.
func (p Pos) Errorf(format string, args ...any) *Problem {
	return &Problem{Pos: p, Severity: Error, Message: fmt.Sprintf(format, args...)}
}

// Warnf makes a problem at p that lets the job run.
func (p Pos) Warnf(format string, args ...any) *Problem {
	return &Problem{Pos: p, Severity: Warning, Message: fmt.Sprintf(format, args...)}
}

// Severity says whether a problem stops the job.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Problem is one finding about a job file.
type Problem struct {
	Pos
	Severity   Severity `json:"severity"`
	Message    string   `json:"message"`
	Suggestion string   `json:"suggestion,omitempty"`
}

// Suggest says what to do about the problem.
func (p *Problem) Suggest(format string, args ...any) *Problem {
	p.Suggestion = fmt.Sprintf(format, args...)
	return p
}

// Among suggests the choice nearest to what was written, or else lists the choices.
func (p *Problem) Among(written string, choices []string) *Problem {
	p.Suggestion = Choose(written, choices)
	return p
}

func (p *Problem) Error() string {
	text := p.Message
	if p.Suggestion != "" {
		text += "; " + p.Suggestion
	}
	if p.Severity == Warning {
		text = "warning: " + text
	}
	if where := p.String(); where != "" {
		return where + ": " + text
	}
	return text
}

// Problems is a list of findings, and an error that prints one to a line.
type Problems []*Problem

// Add appends the problems inside err, which may be joined. Any other error becomes a problem at pos.
func (ps *Problems) Add(pos Pos, err error) {
	switch e := err.(type) { //nolint:errorlint // a wrapped problem is reported with its wrapper's words
	case nil:
	case *Problem:
		if e.Pos == (Pos{}) {
			e.Pos = pos
		}
		*ps = append(*ps, e)
	case interface{ Unwrap() []error }:
		for _, inner := range e.Unwrap() {
			ps.Add(pos, inner)
		}
	default:
		*ps = append(*ps, pos.Errorf("%v", err))
	}
}

// Unwrap lets errors.As find a Problem.
func (ps Problems) Unwrap() []error {
	errs := make([]error, len(ps))
	for i, p := range ps {
		errs[i] = p
	}
	return errs
}

// Failed reports whether any problem is an error.
func (ps Problems) Failed() bool {
	return slices.ContainsFunc(ps, func(p *Problem) bool { return p.Severity == Error })
}

// Err returns ps if any problem is an error, else nil.
func (ps Problems) Err() error {
	if ps.Failed() {
		return ps
	}
	return nil
}

// Sorted returns the problems in file order, each once.
func (ps Problems) Sorted() Problems {
	sorted := slices.SortedStableFunc(slices.Values(ps), func(a, b *Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column),
			cmp.Compare(a.Message, b.Message))
	})
	return slices.CompactFunc(sorted, func(a, b *Problem) bool { return *a == *b })
}

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.Error()
	}
	return strings.Join(lines, "\n")
}
