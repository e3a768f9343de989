package format

import (
	"bytes"
	"errors"

	"nexus/plugins/internal/scalar"
	"nexus/sdk"
	"nexus/table"
)

// objectReader reads an object into one builder for each of its fields.
type objectReader struct {
	scanner *jsonScanner
	fields  []objectField
	byName  map[string]int
	// byFolded and seenLoose are nil without loose names. seenLoose saves folding a key again.
	byFolded, seenLoose map[string]int
	// object counts the objects read, and filled the fields of the current one.
	object, filled int
	overlaying     bool
}

type objectField struct {
	name string
	// prefix is the key as compact JSON spells it, with its colon.
	prefix  []byte
	read    valueReader
	notNull bool
	// filledIn is the last object that had this field, and looseIn the last that had it loosely, at looseAt.
	filledIn, looseIn, looseAt int
}

const maxRememberedKeys = 10_000

func (r jsonReaders) object(t table.Type) *objectReader {
	o := &objectReader{scanner: r.scanner, byName: map[string]int{}}
	if r.looseNames {
		o.byFolded, o.seenLoose = map[string]int{}, map[string]int{}
	}
	for i, f := range t.Fields {
		prefix := append(appendJSONString(nil, []byte(f.Name)), ':')
		o.fields, o.byName[f.Name] = append(o.fields, objectField{name: f.Name, prefix: prefix, read: r.value(f.Type)}), i
		if r.looseNames {
			o.byFolded[sdk.Fold(f.Name)] = i
		}
	}
	return o
}

func (o *objectReader) readField(i int, b *table.Builder) error {
	f, s := &o.fields[i], o.scanner
	start := s.at
	if f.notNull && s.peek() == 'n' {
		return inColumn(f.name, errNullInNotNull)
	}
	err := f.read(b)
	if err == nil || errors.Is(err, errIncomplete) {
		return err
	}
	if _, wrongValue := errors.AsType[*scalar.ValueError](err); wrongValue {
		s.at = start
	}
	return inColumn(f.name, err)
}

// read appends to builders, each of which has length values so far.
func (o *objectReader) read(builders []*table.Builder, length int) error {
	o.object, o.filled = o.object+1, 0
	if err := o.readKeys(builders, length); err != nil || o.filled == len(o.fields) {
		return err
	}
	return o.fillRest(builders, length)
}

// overlay replaces the values just read with those that the next object has.
func (o *objectReader) overlay(builders []*table.Builder, length int) error {
	o.object, o.overlaying = o.object+1, true
	defer func() { o.overlaying = false }()
	if err := o.readKeys(builders, length); err != nil {
		return err
	}
	return o.fillRest(builders, length)
}

func (o *objectReader) readKeys(builders []*table.Builder, length int) error {
	s := o.scanner
	s.at++
	for i, first := 0, true; ; i, first = i+1, false {
		if s.at < len(s.data) && s.data[s.at] == ',' && !first {
			s.at++
		} else if more, err := s.more('}', first); err != nil {
			return err
		} else if !more {
			break
		}
		// Objects mostly have the same keys in the same order.
		if s.at < len(s.data) && s.data[s.at] == ' ' {
			s.at++
		}
		if i < len(o.fields) && bytes.HasPrefix(s.data[s.at:], o.fields[i].prefix) {
			s.at += len(o.fields[i].prefix)
		} else if found, err := o.findKey(); err != nil {
			return err
		} else if found < 0 {
			i--
			continue
		} else {
			i = found
		}
		f := &o.fields[i]
		if f.filledIn == o.object || o.overlaying {
			builders[i].Truncate(length) // of a repeated key, the last counts
		} else {
			o.filled++
		}
		f.filledIn = o.object
		if err := o.readField(i, builders[i]); err != nil {
			return err
		}
	}
	return nil
}

// findKey reads a key and returns its field. If there is none, it skips the value and returns -1.
func (o *objectReader) findKey() (int, error) {
	key, err := o.scanner.key()
	if err != nil {
		return -1, err
	}
	if i, ok := o.byName[string(key)]; ok {
		return i, nil
	}
	if o.byFolded != nil {
		i, seen := o.seenLoose[string(key)]
		if !seen {
			if i, seen = o.byFolded[sdk.Fold(string(key))]; !seen {
				i = -1
			}
			if len(o.seenLoose) < maxRememberedKeys {
				o.seenLoose[string(key)] = i
			}
		}
		if i >= 0 {
			o.fields[i].looseIn, o.fields[i].looseAt = o.object, o.scanner.at
		}
	}
	_, err = o.scanner.skip(0)
	return -1, err
}

func (o *objectReader) fillRest(builders []*table.Builder, length int) error {
	end := o.scanner.at
	for i := range o.fields {
		switch f := &o.fields[i]; {
		case f.filledIn == o.object:
		case f.looseIn == o.object:
			builders[i].Truncate(length)
			o.scanner.at = f.looseAt
			if err := o.readField(i, builders[i]); err != nil {
				return err
			}
		case o.overlaying:
		case f.notNull:
			return inColumn(f.name, errNullInNotNull)
		default:
			builders[i].Null()
		}
	}
	o.scanner.at = end
	return nil
}
