package config

import (
	"reflect"
	"regexp"
	"strings"
	"sync"
)

// Option describes one key of an options struct. The struct's field tags declare it:
//
//	option:"name"          the key
//	alias:"a,b"            other spellings
//	default:"text"         as it would be written in a job
//	required:"true"
//	enum:"A,B"             matched without regard to case, stored as listed
//	min:"1" max:"9"        bounds of a number
//	unit:"s"               of a duration written as a bare number; the default is ms
//	placeholders:"a|b"     a pattern of the ${names} that the plugin fills in; "tables" stands for
//	                       the table placeholders
//	tuning:"true"          changes speed only, so its variables are no part of a job's identity
//	credentials:"true"     a map in which the keys that name a secret are no part of it either
//	summary:"true"         a block whose own options are described elsewhere
//	doc:"text"
//
// A struct that is embedded, or tagged inline:"true", adds its options. Blank fields name
// SeaTunnel's options that are not honoured:
//
//	_ struct{} `inert:"a,b.*" doc:"why it has no effect"`
//	_ struct{} `refused:"c" doc:"what to do instead"`
type Option struct {
	Name     string   `json:"name"`
	Aliases  []string `json:"aliases,omitempty"`
	Type     string   `json:"type"`
	Default  string   `json:"default,omitempty"`
	Required bool     `json:"required,omitempty"`
	Enum     []string `json:"enum,omitempty"`
	Doc      string   `json:"doc,omitempty"`
	// Options are those of a block, or of each block of a list.
	Options []Option `json:"options,omitempty"`

	index        []int
	goType       reflect.Type
	tag          reflect.StructTag
	placeholders *regexp.Regexp
}

// unhonoured is an option that a plugin knows by name only.
type unhonoured struct {
	pattern string
	refused bool
	reason  string
}

type layout struct {
	options    []Option
	byKey      map[string]*Option
	keys       []string
	unhonoured []unhonoured
	written    [][]int // the embedded Written fields
}

var layouts sync.Map // reflect.Type to *layout

func layoutOf(t reflect.Type) *layout {
	if known, ok := layouts.Load(t); ok {
		return known.(*layout)
	}
	l := &layout{byKey: map[string]*Option{}}
	l.add(t, nil)
	for i := range l.options {
		o := &l.options[i]
		for _, key := range append([]string{o.Name}, o.Aliases...) {
			l.byKey[key], l.keys = o, append(l.keys, key)
		}
	}
	layouts.Store(t, l)
	return l
}

func (l *layout) add(t reflect.Type, outer []int) {
	for field := range t.Fields() {
		index := append(outer[:len(outer):len(outer)], field.Index...)
		tag := field.Tag
		switch {
		case field.Type == reflect.TypeFor[Written]():
			l.written = append(l.written, index)
		case tag.Get("option") != "":
			o := Option{
				Name: tag.Get("option"), Aliases: commaList(tag.Get("alias")), Type: typeName(field.Type),
				Default: tag.Get("default"), Required: tag.Get("required") == "true", Enum: commaList(tag.Get("enum")),
				Doc: tag.Get("doc"), index: index, goType: field.Type, tag: tag,
			}
			if pattern := tag.Get("placeholders"); pattern != "" {
				o.placeholders = regexp.MustCompile("^(" + strings.Replace(pattern, "tables", TablePlaceholders, 1) + ")$")
			}
			l.options = append(l.options, o)
		case field.Anonymous, tag.Get("inline") != "":
			l.add(field.Type, index)
		}
		for _, pattern := range commaList(tag.Get("inert")) {
			l.unhonoured = append(l.unhonoured, unhonoured{pattern, false, tag.Get("doc")})
		}
		for _, pattern := range commaList(tag.Get("refused")) {
			l.unhonoured = append(l.unhonoured, unhonoured{pattern, true, tag.Get("doc")})
		}
	}
}

func commaList(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(text, ",")
}

// Describe lists the options of the struct T.
func Describe[T any]() []Option { return describe(reflect.TypeFor[T]()) }

func describe(t reflect.Type) []Option {
	options := append([]Option(nil), layoutOf(t).options...)
	for i, o := range options {
		inner := o.goType
		for inner.Kind() == reflect.Pointer || inner.Kind() == reflect.Slice {
			inner = inner.Elem()
		}
		if isBlock(inner) && o.tag.Get("summary") == "" {
			options[i].Options = describe(inner)
		}
	}
	return options
}

// isBlock reports whether t is an options struct, and not a value that decodes itself.
func isBlock(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t != reflect.TypeFor[Value]() && !reflect.PointerTo(t).Implements(unmarshalerType) &&
		!reflect.PointerTo(t).Implements(textUnmarshalerType)
}

func typeName(t reflect.Type) string {
	switch t {
	case durationType:
		return "duration"
	case reflect.TypeFor[Value]():
		return "value"
	case reflect.TypeFor[Pattern]():
		return "pattern"
	case secretType:
		return "secret"
	}
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return typeName(t.Elem())
	case isBlock(t), kind == reflect.Map, reflect.PointerTo(t).Implements(unmarshalerType):
		return "block"
	case reflect.PointerTo(t).Implements(textUnmarshalerType):
		return "string"
	case kind == reflect.Slice:
		return "list"
	case kind == reflect.Bool:
		return "boolean"
	case kind == reflect.String:
		return "string"
	}
	return "number"
}

// HasOnly reports whether every key of an object is an option of the struct T.
func HasOnly[T any](object *Value) bool {
	return len(object.Without(layoutOf(reflect.TypeFor[T]()).keys...).Fields) == 0
}
