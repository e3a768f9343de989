package config

import (
	"encoding"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	durationType        = reflect.TypeFor[time.Duration]()
	secretType          = reflect.TypeFor[Secret]()
	unmarshalerType     = reflect.TypeFor[Unmarshaler]()
	textUnmarshalerType = reflect.TypeFor[encoding.TextUnmarshaler]()

	durationPattern = regexp.MustCompile(`^(\d+(?:\.\d+)?)\s*([a-z]*)$`)
	durationUnits   = map[string]time.Duration{
		"ns": time.Nanosecond, "nano": time.Nanosecond, "nanosecond": time.Nanosecond,
		"us": time.Microsecond, "micro": time.Microsecond, "microsecond": time.Microsecond,
		"ms": time.Millisecond, "milli": time.Millisecond, "millisecond": time.Millisecond,
		"s": time.Second, "sec": time.Second, "second": time.Second,
		"m": time.Minute, "min": time.Minute, "minute": time.Minute,
		"h": time.Hour, "hour": time.Hour, "d": 24 * time.Hour, "day": 24 * time.Hour,
	}
	booleans = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}
)

// value converts v to the type of target.
func (d *Decoder) value(v *Value, target reflect.Value, o *Option) {
	t := target.Type()
	switch {
	case t == reflect.TypeFor[*Value]():
		target.Set(reflect.ValueOf(v))
	case t.Kind() == reflect.Pointer:
		target.Set(reflect.New(t.Elem()))
		d.value(v, target.Elem(), o)
	case reflect.PointerTo(t).Implements(unmarshalerType):
		if err := target.Addr().Interface().(Unmarshaler).UnmarshalConfig(v); err != nil {
			d.Problems.Add(v.Pos, err)
			d.unusable = true
		}
	case isBlock(t):
		d.block(v, target, o)
	case t.Kind() == reflect.Slice:
		items := listItems(v)
		target.Set(reflect.MakeSlice(t, len(items), len(items)))
		for i, item := range items {
			d.value(item, target.Index(i), o)
		}
	case t.Kind() == reflect.Map && v.Kind == Object:
		target.Set(reflect.MakeMap(t))
		d.entries("", v, target, o)
	case t.Kind() == reflect.Map || !v.Scalar():
		d.reject(v.Pos.Errorf("%s must be a %s, not %s", o.Name, typeName(t), v.Kind).Suggest("%s", o.Doc))
	default:
		d.scalar(v, target, o)
	}
}

// entries fills a map. Nested keys of a map of scalars are joined by dots, as Java properties are.
func (d *Decoder) entries(prefix string, object *Value, target reflect.Value, o *Option) {
	for _, f := range object.Fields {
		element := reflect.New(target.Type().Elem()).Elem()
		if f.Value.Kind == Object && element.Kind() == reflect.String {
			d.entries(prefix+f.Key+".", f.Value, target, o)
			continue
		}
		d.value(f.Value, element, o)
		target.SetMapIndex(reflect.ValueOf(prefix+f.Key), element)
	}
}

// listItems also takes the lists that a variable can hold, "[a, b]" and "a,b", and a single value.
func listItems(v *Value) []*Value {
	if v.Kind == List {
		return v.Items
	}
	if v.Kind != String {
		return []*Value{v}
	}
	if strings.HasPrefix(v.Text, "[") {
		if list, problems := ParseValue(v.Pos.File, []byte(v.Text), Variables{}); list != nil && len(problems) == 0 {
			list.walk(func(part *Value) { part.Pos = v.Pos })
			return list.Items
		}
	}
	var items []*Value
	for text := range strings.SplitSeq(v.Text, ",") {
		items = append(items, &Value{Kind: String, Pos: v.Pos, Text: strings.TrimSpace(text)})
	}
	return items
}

func (d *Decoder) scalar(v *Value, target reflect.Value, o *Option) {
	if unmarshaler, ok := target.Addr().Interface().(encoding.TextUnmarshaler); ok {
		if err := unmarshaler.UnmarshalText([]byte(v.Text)); err != nil {
			d.reject(v.Pos.Errorf("%s: %v", o.Name, err))
		}
		return
	}
	text := strings.ToLower(strings.TrimSpace(v.Text))
	wrong := func(wanted, example string) {
		d.reject(v.Pos.Errorf("%s must be %s, not %q", o.Name, wanted, v.Text).Suggest("write %s", example))
	}
	switch {
	case target.Kind() == reflect.String:
		d.text(v, target, o)
	case target.Kind() == reflect.Bool:
		value, ok := booleans[text]
		if target.SetBool(value); !ok {
			wrong("a boolean", "true or false")
		}
	case target.Type() == durationType:
		value, ok := parseDuration(text, o.tag.Get("unit"))
		if target.SetInt(int64(value)); !ok {
			wrong("a duration", "a number, or one with a unit such as 500ms or 10s")
		}
		d.bounds(v, float64(value), o)
	case target.CanInt():
		value, err := strconv.ParseInt(text, 10, target.Type().Bits())
		if err != nil {
			wrong("a whole number of at most "+strconv.Itoa(target.Type().Bits())+" bits", "digits only")
			return
		}
		target.SetInt(value)
		d.bounds(v, float64(value), o)
	default:
		value, err := strconv.ParseFloat(text, target.Type().Bits())
		if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
			wrong("a number in its type's range", "digits, such as 1.5")
			return
		}
		target.SetFloat(value)
		d.bounds(v, value, o)
	}
}

func (d *Decoder) text(v *Value, target reflect.Value, o *Option) {
	if target.SetString(v.Text); target.Type() == secretType {
		d.Secrets = append(d.Secrets, v.Text)
	}
	if o.Enum == nil {
		return
	}
	for _, choice := range o.Enum {
		if strings.EqualFold(choice, v.Text) {
			target.SetString(choice)
			return
		}
	}
	problem := v.Pos.Errorf("%s does not support %s = %q", d.owner, o.Name, v.Text).Among(v.Text, o.Enum)
	if len(v.Text) <= 3 { // lzo is no misspelling of lz4
		problem.Suggestion = "choose from " + strings.Join(o.Enum, ", ")
	}
	d.reject(problem)
}

func (d *Decoder) bounds(v *Value, value float64, o *Option) {
	if least, err := strconv.ParseFloat(o.tag.Get("min"), 64); err == nil && value < least {
		d.reject(v.Pos.Errorf("%s = %s is too small", o.Name, v.Text).Suggest("write %s or more", o.tag.Get("min")))
	}
	if most, err := strconv.ParseFloat(o.tag.Get("max"), 64); err == nil && value > most {
		d.reject(v.Pos.Errorf("%s = %s is too large", o.Name, v.Text).Suggest("write %s or less", o.tag.Get("max")))
	}
}

func parseDuration(text, bareUnit string) (time.Duration, bool) {
	m := durationPattern.FindStringSubmatch(text)
	if m == nil {
		return time.Second, false
	}
	name := m[2]
	if name == "" {
		name = bareUnit
	}
	unit, ok := durationUnits[name]
	if name == "" {
		unit, ok = time.Millisecond, true
	} else if !ok {
		unit, ok = durationUnits[strings.TrimSuffix(name, "s")]
	}
	count, _ := strconv.ParseFloat(m[1], 64) // the pattern admits only numbers
	if !ok {
		return time.Second, false
	}
	const forever = 100 * 365 * 24 * time.Hour
	return time.Duration(min(count*float64(unit), float64(forever))), true
}
