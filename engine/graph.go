package engine

import (
	"slices"

	"nexus/config"
	"nexus/sdk"
)

// wire connects each transform and sink to its inputs, and drops what leads to no sink.
func (j *Job) wire(problems *config.Problems) {
	before := len(*problems)
	var previous *node
	implicit := false
	for i, n := range j.nodes {
		switch {
		case n.role == sdk.SourceRole && n.common.Input != nil:
			*problems = append(*problems, n.common.At("plugin_input").Warnf(`"plugin_input" has no effect on a source`))
		case n.role == sdk.SourceRole:
		case len(n.common.Input) == 0 && previous != nil:
			n.inputs, implicit = []*node{previous}, true
		default:
			j.connect(i, problems)
		}
		if n.role != sdk.SinkRole {
			previous = n
		} else if n.common.Output != "" {
			*problems = append(*problems, n.common.At("plugin_output").Warnf(`"plugin_output" has no effect on a sink`))
		}
	}
	state := map[*node]visit{}
	for _, n := range j.nodes {
		breakCycles(n, state, problems)
	}
	used := map[*node]bool{}
	for _, n := range j.nodes {
		if n.role == sdk.SinkRole {
			markUsed(n, used)
		}
	}
	if len(used) == 0 || (*problems)[before:].Failed() {
		j.link()
		return
	}
	for _, n := range j.nodes {
		if !used[n] {
			*problems = append(*problems, j.unused(n, implicit))
		}
	}
	if !problems.Failed() {
		j.nodes = slices.DeleteFunc(j.nodes, func(n *node) bool { return !used[n] })
	}
	j.link()
}

func (n *node) inputNames() (names []string) {
	for _, input := range n.inputs {
		if input.common.Output != "" {
			names = append(names, input.common.Output)
		}
	}
	return names
}

func (j *Job) link() {
	for _, n := range j.nodes {
		for _, input := range n.inputs {
			input.readers = append(input.readers, n)
		}
	}
}

// connect resolves the input names of node i. Where two plugins share a name, the nearest before wins.
func (j *Job) connect(i int, problems *config.Problems) {
	n := j.nodes[i]
	candidates := slices.Clone(j.nodes[:i])
	slices.Reverse(candidates)
	candidates = slices.DeleteFunc(append(candidates, j.nodes[i+1:]...), func(c *node) bool {
		return c.role == sdk.SinkRole || c.common.Output == ""
	})
	at := n.common.At("plugin_input")
	for _, name := range n.common.Input {
		found := slices.IndexFunc(candidates, func(c *node) bool { return c.common.Output == name })
		switch {
		case found < 0:
			var outputs []string
			for _, c := range candidates {
				outputs = append(outputs, c.common.Output)
			}
			problem := at.Errorf("no plugin has the output %q", name).Among(name, outputs)
			if outputs == nil {
				problem.Suggest("add plugin_output = %q to the plugin to read, or remove this line", name)
			}
			*problems = append(*problems, problem)
		case slices.Contains(n.inputs, candidates[found]):
			*problems = append(*problems, at.Errorf("the input %q is listed twice, which would double its rows", name).Suggest("list it once"))
		default:
			n.inputs = append(n.inputs, candidates[found])
		}
	}
}

type visit uint8

const (
	unvisited visit = iota
	visiting
	visited
)

func breakCycles(n *node, state map[*node]visit, problems *config.Problems) {
	if state[n] != unvisited {
		return
	}
	state[n] = visiting
	n.inputs = slices.DeleteFunc(n.inputs, func(input *node) bool {
		if state[input] == visiting {
			*problems = append(*problems, n.common.At("plugin_input").Errorf("the inputs of %s lead back to it", n.plugin).
				Suggest("change a plugin_input so that rows flow one way"))
			return true
		}
		breakCycles(input, state, problems)
		return false
	})
	state[n] = visited
}

func markUsed(n *node, used map[*node]bool) {
	if !used[n] {
		used[n] = true
		for _, input := range n.inputs {
			markUsed(input, used)
		}
	}
}

// unused is an error unless the job clearly chose to leave the plugin out.
func (j *Job) unused(n *node, implicit bool) *config.Problem {
	problem := n.pos.Errorf("the rows of this %s reach no sink", n.plugin)
	shadowed := slices.ContainsFunc(j.nodes, func(other *node) bool {
		return other != n && other.role != sdk.SinkRole && other.common.Output == n.common.Output
	})
	if n.common.Output == "" || shadowed {
		return problem.Suggest("give it a plugin_output of its own, and list that in a plugin_input")
	}
	if !implicit {
		problem.Severity = config.Warning
	}
	return problem.Suggest("list %q in a plugin_input, or remove the block", n.common.Output)
}
