package config

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// Written tells which options the job wrote, and where. Embed it in an options struct.
type Written struct {
	block  Pos
	fields map[string]Field
}

// Has reports whether the job wrote an option, under its name or an alias.
func (w Written) Has(option string) bool {
	_, ok := w.fields[option]
	return ok
}

// At returns the place of an option, or of its block if it was not written.
func (w Written) At(option string) Pos {
	if f, ok := w.fields[option]; ok {
		return f.Pos
	}
	return w.block
}

// Secret is a string option that prints as stars, and is removed from logs and errors.
type Secret string

func (Secret) String() string { return Redacted }

// GoString hides the value from %#v.
func (Secret) GoString() string { return Redacted }

// MarshalText hides the value from JSON.
func (Secret) MarshalText() ([]byte, error) { return []byte(Redacted), nil }

// Redacted stands in for a secret.
const Redacted = "******"

// PatternTimeout is how long one match may take.
const PatternTimeout = 2 * time.Second

// Pattern is a regular expression as Java writes it, look-around included. It matches whole strings.
type Pattern struct {
	text string
	re   *regexp2.Regexp
}

// UnmarshalText compiles the pattern.
func (p *Pattern) UnmarshalText(text []byte) error {
	_, err := CompileRegexp(string(text))
	if p.text = string(text); err == nil {
		p.re, err = CompileRegexp(`\A(?:` + p.text + `)\z`)
	}
	return err
}

// javaClasses are Java's names for ASCII characters.
var javaClasses = strings.NewReplacer(`\p{Alpha}`, `[:alpha:]`, `\p{Digit}`, `[:digit:]`, `\p{Alnum}`, `[:alnum:]`, `\p{Upper}`, `[:upper:]`,
	`\p{Lower}`, `[:lower:]`, `\p{Punct}`, `[:punct:]`, `\p{Space}`, `[:space:]`, `\p{Blank}`, `[:blank:]`, `\p{XDigit}`, `[:xdigit:]`,
	`\p{Cntrl}`, `[:cntrl:]`, `\p{Print}`, `[:print:]`, `\p{Graph}`, `[:graph:]`, `\p{ASCII}`, `[:ascii:]`, `\p{Is`, `\p{`)

// javaPieces finds escapes, the start of a class, and its end.
var javaPieces = regexp.MustCompile(`\\p\{\w+\}|\\Q.*?\\E|\\.|\[|\]`)

// CompileRegexp compiles a regular expression as Java writes it. A match that takes too long fails.
func CompileRegexp(text string) (*regexp2.Regexp, error) {
	inClass := false
	text = javaPieces.ReplaceAllStringFunc(text, func(piece string) string {
		inClass = piece == "[" || inClass && piece != "]"
		if piece = javaClasses.Replace(piece); strings.HasPrefix(piece, "[:") && !inClass {
			return "[" + piece + "]"
		}
		return piece
	})
	re, err := regexp2.Compile(text, regexp2.RE2, regexp2.OptionMaintainCaptureOrder())
	if err != nil {
		return nil, fmt.Errorf("not a regular expression (write .* for any text): %w", err)
	}
	re.MatchTimeout = PatternTimeout
	return re, nil
}

func (p Pattern) String() string { return p.text }

// Match reports whether the pattern matches all of s. An unset pattern matches everything.
func (p Pattern) Match(s string) (bool, error) {
	if p.re == nil {
		return true, nil
	}
	matched, err := p.re.MatchString(s)
	if err != nil {
		return false, fmt.Errorf("the pattern %q took more than %v on one value; simplify it", p.text, PatternTimeout)
	}
	return matched, nil
}

// Unmarshaler is an option type that decodes itself.
type Unmarshaler interface {
	UnmarshalConfig(*Value) error
}

// Listed returns the written options among those of the struct T, in the struct's order.
func Listed[T any](w Written) (options []string) {
	for _, o := range layoutOf(reflect.TypeFor[T]()).options {
		if w.Has(o.Name) {
			options = append(options, o.Name)
		}
	}
	return options
}

// Inherit returns the options of an inner block, with those that it does not write taken from an
// outer one. T embeds Written.
func Inherit[T any](inner, outer T) T {
	l, into, from := layoutOf(reflect.TypeFor[T]()), reflect.ValueOf(&inner).Elem(), reflect.ValueOf(outer)
	written, around := into.FieldByIndex(l.written[0]).Interface().(Written), from.FieldByIndex(l.written[0]).Interface().(Written)
	written.fields = maps.Clone(written.fields)
	for _, o := range l.options {
		if !written.Has(o.Name) && around.Has(o.Name) {
			written.fields[o.Name] = around.fields[o.Name]
			into.FieldByIndex(o.index).Set(from.FieldByIndex(o.index))
		}
	}
	for _, index := range l.written {
		into.FieldByIndex(index).Set(reflect.ValueOf(written))
	}
	return inner
}
