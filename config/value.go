package config

import (
	"encoding/json"
	"slices"
	"strings"
)

// Kind is the form of a Value.
type Kind uint8

// The kinds.
const (
	Null Kind = iota
	Bool
	Number
	String
	List
	Object
)

func (k Kind) String() string {
	return [...]string{"null", "a boolean", "a number", "a string", "a list", "a block"}[k]
}

// Value is a part of a job file, with substitutions done. It is never changed.
type Value struct {
	Kind Kind
	Pos  Pos
	// Text is a scalar as it was written: 007 and long decimals keep their digits.
	Text   string
	Items  []*Value
	Fields []Field
	// Verbatim says that Text stands in the file just so, from Pos on.
	Verbatim bool

	// variables went into this scalar; pending are the ${names} left in it, which have no value.
	variables []string
	pending   []string
	weight    int
	depth     int
}

// Field is one key of an object.
type Field struct {
	Key   string
	Pos   Pos
	Value *Value
}

// Scalar reports whether v is a boolean, a number or a string.
func (v *Value) Scalar() bool { return v.Kind == Bool || v.Kind == Number || v.Kind == String }

// Get returns the value of a key, or nil. A nil Value has no keys.
func (v *Value) Get(key string) *Value {
	if v == nil {
		return nil
	}
	for _, f := range v.Fields {
		if f.Key == key {
			return f.Value
		}
	}
	return nil
}

// AppendJSON appends v as compact JSON, keys in order. A number that JSON cannot spell becomes a string.
func (v *Value) AppendJSON(dst []byte) []byte {
	switch {
	case v.Kind == Null:
		return append(dst, "null"...)
	case v.Kind == Bool, v.Kind == Number && json.Valid([]byte(v.Text)):
		return append(dst, v.Text...)
	case v.Kind == List:
		dst = append(dst, '[')
		for i, item := range v.Items {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = item.AppendJSON(dst)
		}
		return append(dst, ']')
	case v.Kind == Object:
		dst = append(dst, '{')
		for i, f := range v.Fields {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = f.Value.AppendJSON(append(appendQuoted(dst, f.Key), ':'))
		}
		return append(dst, '}')
	}
	return appendQuoted(dst, v.Text)
}

func appendQuoted(dst []byte, s string) []byte {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(s) // a string always encodes
	return append(dst, strings.TrimSuffix(quoted.String(), "\n")...)
}

// walk visits v and everything inside it.
func (v *Value) walk(visit func(*Value)) {
	visit(v)
	for _, item := range v.Items {
		item.walk(visit)
	}
	for _, f := range v.Fields {
		f.Value.walk(visit)
	}
}

// measured records how large and deep v is, so that substitutions cannot grow a job without bound.
func (v *Value) measured() *Value {
	const overhead = 8
	v.weight, v.depth = overhead+len(v.Text), 0
	for _, item := range v.Items {
		v.weight, v.depth = v.weight+item.weight, max(v.depth, item.depth+1)
	}
	for _, f := range v.Fields {
		v.weight, v.depth = v.weight+len(f.Key)+f.Value.weight, max(v.depth, f.Value.depth+1)
	}
	return v
}

// Merge lays over on top of base as HOCON does: objects merge key by key, anything else replaces.
func Merge(base, over *Value) *Value {
	if base == nil || base.Kind != Object || over.Kind != Object {
		return over
	}
	merged := &Value{Kind: Object, Pos: base.Pos, Fields: append([]Field(nil), base.Fields...)}
	index := make(map[string]int, len(base.Fields))
	for i, f := range base.Fields {
		index[f.Key] = i
	}
	for _, f := range over.Fields {
		if i, ok := index[f.Key]; ok {
			merged.Fields[i] = Field{f.Key, f.Pos, Merge(merged.Fields[i].Value, f.Value)}
		} else {
			merged.Fields = append(merged.Fields, f)
		}
	}
	return merged.measured()
}

// Without returns the object v less some keys.
func (v *Value) Without(keys ...string) *Value {
	rest := *v
	rest.Fields = slices.DeleteFunc(slices.Clone(v.Fields), func(f Field) bool { return slices.Contains(keys, f.Key) })
	return &rest
}
