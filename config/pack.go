package config

import (
	"bytes"
	"compress/flate"
	"encoding/gob"
	"errors"
)

// packedValue is a Value with all that decoding needs, and packedJob a Job of those.
type packedValue struct {
	Kind               Kind
	Pos                Pos
	Text               string
	Items              []packedValue
	Fields             []packedField
	Verbatim           bool
	Variables, Pending []string
}

type packedField struct {
	Key   string
	Pos   Pos
	Value packedValue
}

type packedJob struct {
	File      string
	Env       packedValue
	Sections  [3][]packedField
	Variables map[string]string
}

func (v *Value) pack() packedValue {
	p := packedValue{Kind: v.Kind, Pos: v.Pos, Text: v.Text, Verbatim: v.Verbatim, Variables: v.variables, Pending: v.pending}
	for _, item := range v.Items {
		p.Items = append(p.Items, item.pack())
	}
	for _, f := range v.Fields {
		p.Fields = append(p.Fields, packedField{f.Key, f.Pos, f.Value.pack()})
	}
	return p
}

func (p packedValue) unpack() *Value {
	v := &Value{Kind: p.Kind, Pos: p.Pos, Text: p.Text, Verbatim: p.Verbatim, variables: p.Variables, pending: p.Pending}
	for _, item := range p.Items {
		v.Items = append(v.Items, item.unpack())
	}
	for _, f := range p.Fields {
		v.Fields = append(v.Fields, Field{f.Key, f.Pos, f.Value.unpack()})
	}
	return v
}

func (j *Job) sections() [3]*[]Block { return [3]*[]Block{&j.Sources, &j.Transforms, &j.Sinks} }

// Pack spells a job for a machine that has neither its files nor its variables. The result holds its secrets.
func (j *Job) Pack() ([]byte, error) {
	p := packedJob{File: j.File, Env: j.Env.pack(), Variables: j.Variables}
	for i, blocks := range j.sections() {
		for _, b := range *blocks {
			p.Sections[i] = append(p.Sections[i], packedField{b.Plugin, b.Pos, b.Options.pack()})
		}
	}
	var packed bytes.Buffer
	compressor, _ := flate.NewWriter(&packed, flate.DefaultCompression) // it fails only for a wrong level
	err := errors.Join(gob.NewEncoder(compressor).Encode(p), compressor.Close())
	return packed.Bytes(), err
}

// Unpack is the reverse of Pack.
func Unpack(data []byte) (*Job, error) {
	var p packedJob
	if err := gob.NewDecoder(flate.NewReader(bytes.NewReader(data))).Decode(&p); err != nil {
		return nil, err
	}
	j := &Job{File: p.File, Env: p.Env.unpack(), Variables: p.Variables}
	for i, blocks := range j.sections() {
		for _, b := range p.Sections[i] {
			*blocks = append(*blocks, Block{b.Key, b.Pos, b.Value.unpack()})
		}
	}
	return j, nil
}
