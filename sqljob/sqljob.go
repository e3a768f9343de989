// Package sqljob reads jobs that are written in SQL, in SeaTunnel's form or Flink's. It spells each
// as HOCON, which config then reads, so that both kinds of file have one meaning.
package sqljob

import (
	"path/filepath"
	"strings"

	"nexus/config"
	"nexus/query"
)

// IsSQL reports whether a job file's name says that it is SQL.
func IsSQL(path string) bool { return strings.EqualFold(filepath.Ext(path), ".sql") }

// Convert returns a SQL job as HOCON. Its ${variables} stay as they are.
func Convert(path string) (string, config.Problems) {
	content, problems := config.Read(path)
	if problems != nil {
		return "", problems
	}
	c := convert(path, string(content))
	return c.out.String(), c.problems
}

// Load is config.Load for a SQL file. Every position is one in that file.
func Load(path string, variables config.Variables) (*config.Job, config.Problems) {
	content, problems := config.Read(path)
	if problems != nil {
		return nil, problems
	}
	return Parse(path, content, variables)
}

// Parse is Load for a file that is in memory.
func Parse(name string, content []byte, variables config.Variables) (*config.Job, config.Problems) {
	c := convert(name, string(content))
	if c.problems.Failed() {
		return nil, c.problems
	}
	job, problems := config.Parse(name, []byte(c.out.String()), variables)
	for _, p := range problems {
		p.Pos = c.origin(p.Pos)
	}
	if job != nil {
		moved := map[*config.Value]bool{}
		c.move(job.Env, moved)
		for _, blocks := range [][]config.Block{job.Sources, job.Transforms, job.Sinks} {
			for i := range blocks {
				blocks[i].Pos = c.origin(blocks[i].Pos)
				c.move(blocks[i].Options, moved)
			}
		}
	}
	return job, append(c.problems, problems...)
}

// converter turns the statements of one file into blocks.
type converter struct {
	*query.Parser
	file, text string
	problems   config.Problems
	out        document

	tables map[string]*declaration
	// settings are the lines of /* config */, and env the SET statements.
	settings []query.Token
	env      []option
	// remembering are the settings for the queries that aggregate.
	remembering                []option
	sources, transforms, sinks []*block
	// outputs are the plugin_output names in use.
	outputs   map[string]bool
	unbounded bool
	// boundedIceberg are the places of the Iceberg tables that are read once.
	boundedIceberg []int
	// last is the last place that was asked for, from which the next is counted.
	last   config.Pos
	lastAt int
}

func (c *converter) pos(at int) config.Pos {
	if at < c.lastAt || c.last.Line == 0 {
		c.last, c.lastAt = config.Pos{File: c.file, Line: 1, Column: 1}, 0
	}
	c.last, c.lastAt = c.last.After(c.text[c.lastAt:at]), at
	return c.last
}

func (c *converter) refuse(at int, format string, args ...any) *config.Problem {
	c.problems = append(c.problems, c.pos(at).Errorf(format, args...))
	return c.problems[len(c.problems)-1]
}

func (c *converter) warn(at int, format string, args ...any) {
	c.problems = append(c.problems, c.pos(at).Warnf(format, args...))
}

// origin returns the place in the SQL file that a place in the HOCON comes from.
func (c *converter) origin(generated config.Pos) config.Pos {
	if generated.File != c.file || generated.Line < 1 || generated.Line > len(c.out.lines) {
		return generated
	}
	line := c.out.lines[generated.Line-1]
	at := c.pos(line.at)
	if line.copied {
		at.Column += generated.Column - 1
	}
	return at
}

func (c *converter) move(v *config.Value, moved map[*config.Value]bool) {
	if moved[v] {
		return
	}
	moved[v] = true
	if line := v.Pos.Line - 1; v.Pos.File == c.file && line >= 0 && line < len(c.out.lines) {
		v.Verbatim = v.Kind == config.String && strings.HasPrefix(c.text[c.out.lines[line].at:], v.Text)
	}
	v.Pos = c.origin(v.Pos)
	for _, item := range v.Items {
		c.move(item, moved)
	}
	for i := range v.Fields {
		v.Fields[i].Pos = c.origin(v.Fields[i].Pos)
		c.move(v.Fields[i].Value, moved)
	}
}
