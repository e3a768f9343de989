package config

import "slices"

// node is a value as parsed, before substitutions.
type node struct {
	form  form
	pos   Pos
	kind  Kind    // of a scalar
	text  string  // of a scalar; the path of a reference; the name of a variable
	parts []*node // of a list, a concatenation or a template

	entries []entry                // of an object, as written
	keys    []string               // after index: in order of first mention
	fields  map[string]*definition // after index: each key's last definition

	optional bool     // ${?name}
	fallback *string  // ${name:fallback}
	source   string   // a variable inside quotes, as written
	scope    []string // where the file that holds a reference was included
}

type form uint8

const (
	scalarForm    form = iota
	spaceForm          // blanks between the parts of a concatenation
	listForm           // [a, b]
	objectForm         // {a = b}
	concatForm         // a b c
	referenceForm      // ${name}
	variableForm       // "${name}"
	earlierForm        // the key's earlier value, which += extends
)

// entry is one `key = value`.
type entry struct {
	key   string
	pos   Pos
	value *node
}

// definition is an entry linked to the one it repeats.
type definition struct {
	entry
	earlier *definition

	resolving, resolved bool
	result              *Value
}

func newObject(pos Pos) *node { return &node{form: objectForm, pos: pos} }

func (n *node) define(key string, pos Pos, value *node) {
	n.entries = append(n.entries, entry{key, pos, value})
}

// index links an object's repeated keys. Written objects merge here, before substitutions, so that
// a reference sees the whole of one.
func (n *node) index() {
	if n.fields != nil {
		return
	}
	n.fields = make(map[string]*definition, len(n.entries))
	for _, e := range n.entries {
		last, repeated := n.fields[e.key]
		if !repeated {
			n.keys = append(n.keys, e.key)
		}
		switch {
		case e.value.form != objectForm:
			n.fields[e.key] = &definition{entry: e, earlier: last}
		case repeated && last.value.form == objectForm:
			last.value.entries = append(last.value.entries, e.value.entries...)
		default:
			merged := newObject(e.value.pos)
			merged.entries = slices.Clone(e.value.entries)
			n.fields[e.key] = &definition{entry: entry{e.key, e.pos, merged}, earlier: last}
		}
	}
}
