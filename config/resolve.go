package config

import (
	"slices"
	"strings"
)

// resolver does substitutions, concatenations and merges. A nil Value means "undefined".
type resolver struct {
	root      *node
	variables Variables
	used      map[string]string // the variables that were read, with their values
	mentioned map[string]bool   // the top-level keys that a substitution named
	problems  Problems
	depth     int
	spent     int
	exhausted bool
}

func (r *resolver) fail(p *Problem) {
	if !r.exhausted {
		r.problems = append(r.problems, p)
	}
}

func (r *resolver) giveUp(p *Problem) *Value {
	r.fail(p)
	r.exhausted = true
	return nil
}

// spend counts the bytes that substitutions copy, and reports whether the job is still in its limit.
func (r *resolver) spend(pos Pos, bytes int) bool {
	if r.spent += bytes; r.spent > MaxExpandedSize {
		r.giveUp(pos.Errorf("substitutions make the job larger than %d MiB", MaxExpandedSize>>20).Suggest("repeat less"))
	}
	return !r.exhausted
}

func (r *resolver) definition(d *definition) *Value {
	for d != nil && d.resolving { // a key that names itself means its earlier value
		d = d.earlier
	}
	if d == nil {
		return nil
	}
	if d.resolved {
		return d.result
	}
	if r.depth++; r.depth > MaxSubstitutionDepth {
		r.giveUp(d.pos.Errorf("this value depends on a chain of more than %d others", MaxSubstitutionDepth).Suggest("shorten the chain"))
	}
	d.resolving = true
	value := r.value(d.value, d)
	if !r.exhausted && d.earlier != nil && (value == nil || value.Kind == Object) {
		earlier := r.definition(d.earlier)
		if value == nil {
			value = earlier
		} else if earlier != nil && r.spend(d.pos, earlier.weight) {
			value = Merge(earlier, value)
		}
	}
	d.resolving, d.resolved, d.result = false, true, value
	r.depth--
	return value
}

func (r *resolver) value(n *node, in *definition) *Value {
	if r.exhausted {
		return nil
	}
	v := &Value{Kind: n.kind, Pos: n.pos, Text: n.text}
	switch n.form {
	case scalarForm, spaceForm:
	case listForm:
		v.Kind = List
		for _, part := range n.parts {
			if item := r.value(part, in); item != nil {
				v.Items = append(v.Items, item)
			}
		}
	case objectForm:
		v.Kind = Object
		n.index()
		for _, key := range n.keys {
			if field := r.definition(n.fields[key]); field != nil {
				v.Fields = append(v.Fields, Field{key, n.fields[key].pos, field})
			}
		}
	case concatForm:
		v = r.concatenate(n, in)
	case earlierForm:
		v = r.definition(in.earlier)
		if v != nil && !r.spend(n.pos, v.weight) {
			return nil
		}
		return v
	case referenceForm, variableForm:
		return r.substitute(n)
	}
	if v != nil && v.measured().depth > MaxNesting {
		return r.giveUp(tooDeep(n.pos))
	}
	return v
}

func (r *resolver) substitute(n *node) *Value {
	v := r.find(n)
	switch {
	case v != nil:
	case n.form == variableForm && (isPlaceholder(n) || n.fallback == nil && !n.optional):
		// Whether this is a placeholder or a mistake is known once the option is.
		v = &Value{Kind: String, Text: n.source, pending: []string{n.text}}
	case n.fallback != nil:
		v = &Value{Kind: String, Text: *n.fallback}
	case n.optional:
		return nil
	case isPlaceholder(n):
		v = &Value{Kind: String, Text: "${" + n.text + "}", pending: []string{n.text}}
	default:
		r.fail(undefinedVariable(n.pos, n.text))
		return &Value{Kind: Null, Pos: n.pos, pending: []string{n.text}}
	}
	here := *v
	here.Pos = n.pos
	if !r.spend(n.pos, here.measured().weight) {
		return nil
	}
	return &here
}

func (r *resolver) find(n *node) *Value {
	variable := func(value string) *Value {
		r.used[n.text] = value
		return &Value{Kind: String, Text: value, variables: []string{n.text}}
	}
	if value, ok := r.variables.Given[n.text]; ok {
		return variable(value)
	}
	if n.form == variableForm && isPlaceholder(n) {
		return nil
	}
	root := &definition{entry: entry{value: r.root}}
	for _, path := range []string{strings.Join(append(slices.Clone(n.scope), n.text), "."), n.text} {
		if v := r.lookup(root, path); v != nil && (n.form == referenceForm || v.Scalar()) {
			for _, prefix := range prefixes(path) {
				r.mentioned[prefix] = true
			}
			return v
		}
	}
	if r.variables.Env != nil && !isPlaceholder(n) {
		if value, ok := r.variables.Env(n.text); ok {
			return variable(value)
		}
	}
	return nil
}

// prefixes lists the keys that a path may start with, longest first: keys may contain dots.
func prefixes(path string) []string {
	keys := []string{path}
	for i := len(path) - 1; i > 0 && len(keys) < MaxNesting; i-- {
		if path[i] == '.' {
			keys = append(keys, path[:i])
		}
	}
	return keys
}

// lookup finds a path inside d. It resolves no more than it must, so a block can refer to its own keys.
func (r *resolver) lookup(d *definition, path string) *Value {
	for other := d; other != nil; other = other.earlier {
		if other.resolving && other.value.form != objectForm { // a key that names itself sees only what came before
			d = other.earlier
		}
	}
	if d == nil {
		return nil
	}
	if d.value.form != objectForm {
		return descend(r.definition(d), path)
	}
	d.value.index()
	var found *Value
	for _, key := range prefixes(path) {
		if key == path {
			found = r.definition(d.value.fields[key])
		} else {
			found = r.lookup(d.value.fields[key], path[len(key)+1:])
		}
		if found != nil {
			break
		}
	}
	switch {
	case found == nil:
		return r.lookup(d.earlier, path)
	case found.Kind == Object:
		return Merge(r.lookup(d.earlier, path), found)
	}
	return found
}

func descend(v *Value, path string) *Value {
	for _, key := range prefixes(path) {
		inner := v.Get(key)
		if inner != nil && key != path {
			inner = descend(inner, path[len(key)+1:])
		}
		if inner != nil {
			return inner
		}
	}
	return nil
}

func (r *resolver) concatenate(n *node, in *definition) *Value {
	var all, solid []*Value // solid leaves out the blanks, which only strings keep
	for _, part := range n.parts {
		v := r.value(part, in)
		if v == nil {
			continue
		}
		if all = append(all, v); part.form != spaceForm {
			solid = append(solid, v)
		}
	}
	if len(solid) == 0 || r.exhausted {
		return nil
	}
	if len(all) == 1 {
		return all[0]
	}
	joined := &Value{Kind: String, Pos: n.pos}
	if i := slices.IndexFunc(solid, func(v *Value) bool { return v.Kind >= List }); i >= 0 {
		joined.Kind, all = solid[i].Kind, solid
	}
	var text strings.Builder
	for _, v := range all {
		switch {
		case v.Kind == Null && v.pending != nil: // already reported
			return v
		case joined.Kind == String:
			text.WriteString(v.Text)
			joined.variables, joined.pending = append(joined.variables, v.variables...), append(joined.pending, v.pending...)
		case v.Kind != joined.Kind:
			r.fail(v.Pos.Errorf("cannot join %s and %s", joined.Kind, v.Kind).
				Suggest("separate them with a comma or a new line, or put text with brackets in double quotes"))
			return joined
		case v.Kind == List:
			joined.Items = append(joined.Items, v.Items...)
		case r.spend(n.pos, joined.weight):
			joined = Merge(joined, v)
		}
	}
	joined.Text = text.String()
	return joined
}
