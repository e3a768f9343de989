package config

import (
	"path"
	"reflect"
	"regexp"
	"strings"
)

// Decoder fills options structs, and collects what it finds on the way.
type Decoder struct {
	Problems Problems
	// Secrets are the values that must reach no log or error.
	Secrets []string
	// Identifying are the variables that choose what a job reads and writes: those that feed
	// anything but secrets and tuning.
	Identifying []string

	owner    string
	unusable bool
}

var (
	// An unknown option with such a name was surely meant to change which data moves, or how.
	changesData = regexp.MustCompile(`(?i)filter|where|query|sql|column|field|schema|format|delimit|separator|` +
		`encoding|charset|header|quote|escape|null|compress|partition|primary|exclude|include|limit|skip|overwrite|` +
		`append|truncate|upsert|dedup|distinct|zone|pattern|error_handle`)
	holdsSecret = regexp.MustCompile(`(?i)passw|secret|token|credential|jaas|access.?key|private.?key`)
)

// Decode fills *target from an object. owner names the plugin in messages. The result is false when
// a value is missing or wrong, so that the options cannot be used; an unknown key alone leaves it true.
func Decode[T any](d *Decoder, owner string, object *Value, target *T) bool {
	d.owner, d.unusable = owner, false
	d.block(object, reflect.ValueOf(target).Elem(), &Option{Name: owner})
	return !d.unusable
}

func (d *Decoder) reject(p *Problem) {
	d.Problems, d.unusable = append(d.Problems, p), true
}

func (d *Decoder) block(object *Value, target reflect.Value, parent *Option) {
	if object.Kind != Object {
		d.reject(object.Pos.Errorf("%s must be a block, not %s", parent.Name, object.Kind).Suggest("write %s { ... }", parent.Name))
		return
	}
	l := layoutOf(target.Type())
	written := Written{block: object.Pos, fields: map[string]Field{}}
	misspelt := map[string]bool{}
	for _, f := range l.regroup(object.Fields) {
		o, known := l.byKey[f.Key]
		switch {
		case !known:
			misspelt[d.unknown(l, f)] = true
		case f.Value.Kind == Null && f.Value.pending != nil: // an undefined variable, already reported
			misspelt[f.Key], d.unusable = true, true
		case f.Value.Kind != Null:
			d.remember(written, o, f)
		}
	}
	for i := range l.options {
		o := &l.options[i]
		field := target.FieldByIndex(o.index)
		switch f, isWritten := written.fields[o.Name]; {
		case isWritten:
			d.option(f.Value, field, o)
		case o.Default != "":
			d.value(&Value{Kind: String, Pos: object.Pos, Text: o.Default}, field, o)
		case o.Required && misspelt[o.Name]:
			d.unusable = true
		case o.Required:
			d.reject(object.Pos.Errorf("%s needs the option %q", d.owner, o.Name).Suggest("add it: %s", o.Doc))
		}
	}
	for _, index := range l.written {
		target.FieldByIndex(index).Set(reflect.ValueOf(written))
	}
}

func (d *Decoder) remember(written Written, o *Option, f Field) {
	if other, repeated := written.fields[o.Name]; repeated {
		if other.Key != f.Key && string(other.Value.AppendJSON(nil)) != string(f.Value.AppendJSON(nil)) {
			d.Problems = append(d.Problems, f.Pos.Errorf("%q and %q are one option, with two values", other.Key, f.Key).
				Suggest("keep only %q", o.Name))
		}
		f.Value = Merge(other.Value, f.Value)
	}
	written.fields[o.Name] = f
}

// regroup lets `job { mode = X }` stand for `job.mode = X`, and `schema.fields {}` for `schema { fields {} }`.
func (l *layout) regroup(fields []Field) []Field {
	var regrouped []Field
	for _, f := range fields {
		outer, inner, dotted := strings.Cut(f.Key, ".")
		switch {
		case l.byKey[f.Key] != nil:
		case f.Value.Kind == Object && l.hasKeyUnder(f.Key):
			for _, nested := range f.Value.Fields {
				regrouped = append(regrouped, l.regroup([]Field{{f.Key + "." + nested.Key, nested.Pos, nested.Value}})...)
			}
			continue
		case dotted && l.byKey[outer] != nil && l.byKey[outer].Type == "block":
			f = Field{outer, f.Pos, &Value{Kind: Object, Pos: f.Pos, Fields: []Field{{inner, f.Pos, f.Value}}}}
		}
		regrouped = append(regrouped, f)
	}
	return regrouped
}

func (l *layout) hasKeyUnder(prefix string) bool {
	for _, key := range l.keys {
		if strings.HasPrefix(key, prefix+".") {
			return true
		}
	}
	for _, u := range l.unhonoured {
		if strings.HasPrefix(u.pattern, prefix+".") {
			return true
		}
	}
	return false
}

// unknown reports a key that is no option, and returns the option that it misspells, if any.
func (d *Decoder) unknown(l *layout, f Field) (meant string) {
	d.noteSecrets(f)
	for _, u := range l.unhonoured {
		if matched, _ := path.Match(u.pattern, f.Key); !matched {
			continue
		}
		if u.refused {
			d.Problems = append(d.Problems, f.Pos.Errorf("%s does not support %q", d.owner, f.Key).Suggest("%s", u.reason))
		} else {
			d.Problems = append(d.Problems, f.Pos.Warnf("%q has no effect: %s", f.Key, u.reason))
		}
		return ""
	}
	problem := f.Pos.Errorf("%s has no option %q", d.owner, f.Key)
	d.Problems = append(d.Problems, problem)
	if near, ok := Nearest(f.Key, l.keys); ok {
		problem.Suggest("did you mean %q?", near)
		return l.byKey[near].Name
	}
	if changesData.MatchString(f.Key) {
		problem.Suggest("ignoring it could change the data, so remove it or %s", Choose(f.Key, l.keys))
	} else {
		problem.Suggest("it has no effect").Severity = Warning
	}
	return ""
}

// noteSecrets finds secrets by their key, where no field type marks them.
func (d *Decoder) noteSecrets(f Field) {
	if f.Value.Scalar() && holdsSecret.MatchString(f.Key) {
		d.Secrets = append(d.Secrets, f.Value.Text)
	}
	for _, inner := range f.Value.Fields {
		d.noteSecrets(inner)
	}
}

// option decodes a written value, and accounts for the variables in it.
func (d *Decoder) option(v *Value, target reflect.Value, o *Option) {
	inner := o.goType
	for inner.Kind() == reflect.Pointer || inner.Kind() == reflect.Slice {
		inner = inner.Elem()
	}
	defined := true
	if !isBlock(inner) {
		secret := map[*Value]bool{}
		v.walk(func(part *Value) {
			for _, f := range part.Fields {
				secret[f.Value] = o.tag.Get("credentials") != "" && holdsSecret.MatchString(f.Key)
			}
			if inner != secretType && o.tag.Get("tuning") == "" && !secret[part] {
				d.Identifying = append(d.Identifying, part.variables...)
			}
			for _, name := range part.pending {
				if o.placeholders != nil && o.placeholders.MatchString(name) {
					continue
				}
				if defined = false; part.Kind != Null {
					d.reject(undefinedVariable(part.Pos, name))
				}
			}
		})
	}
	if inner.Kind() == reflect.Map {
		d.noteSecrets(Field{Value: v})
	}
	if !defined {
		d.unusable = true
		return
	}
	d.value(v, target, o)
}
