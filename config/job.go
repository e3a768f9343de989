package config

import (
	"maps"
	"slices"
)

// Job is a job file: its settings, and its plugin blocks in written order.
type Job struct {
	File       string
	Env        *Value
	Sources    []Block
	Transforms []Block
	Sinks      []Block
	// Variables holds the -i and environment values that the file reads.
	Variables map[string]string
}

// Block is one use of a plugin.
type Block struct {
	Plugin  string
	Pos     Pos
	Options *Value
}

const pluginNameKey = "plugin_name"

// Load reads a job file. The job is nil if the file does not parse; else it is there to be checked
// further, even when some problems are errors.
func Load(path string, variables Variables) (*Job, Problems) {
	content, problems := Read(path)
	if problems != nil {
		return nil, problems
	}
	return Parse(path, content, variables)
}

// Read returns the content of a job file that is within MaxFileSize.
func Read(path string) ([]byte, Problems) {
	content, err := new(fileSet).read(path)
	if err != nil {
		return nil, Problems{Pos{File: path}.Errorf("cannot read the job file: %v", err).Suggest("check the path after -c")}
	}
	return content, nil
}

// Parse is Load for a file that is in memory. Includes start at the folder of name.
func Parse(name string, content []byte, variables Variables) (*Job, Problems) {
	r, problems := newResolver(name, content, variables)
	if r == nil {
		return nil, problems
	}
	start := Pos{File: name, Line: 1, Column: 1}
	if r.root.form != objectForm {
		return nil, Problems{start.Errorf("a job is not a list").Suggest("write source and sink blocks")}
	}
	job := &Job{File: name, Env: &Value{Kind: Object, Pos: start}, Variables: r.used}
	sections := map[string]*[]Block{"source": &job.Sources, "transform": &job.Transforms, "sink": &job.Sinks}
	r.root.index()
	var others []*definition
	for _, key := range r.root.keys {
		d := r.root.fields[key]
		if blocks, ok := sections[key]; ok {
			*blocks = r.blocks(d)
		} else if value := r.definition(d); key == "env" && value != nil {
			job.Env = value
		} else {
			others = append(others, d)
		}
	}
	if r.exhausted {
		return nil, r.problems
	}
	r.checkShape(job, start, others)
	return job, r.problems
}

// ParseValue reads a HOCON document that is not a job, such as a fragment of options.
func ParseValue(name string, content []byte, variables Variables) (*Value, Problems) {
	r, problems := newResolver(name, content, variables)
	if r == nil {
		return nil, problems
	}
	value := r.value(r.root, &definition{})
	return value, r.problems
}

func newResolver(name string, content []byte, variables Variables) (*resolver, Problems) {
	var files fileSet
	root, err := files.parse(name, content, nil, 0)
	if err != nil {
		var problems Problems
		problems.Add(Pos{File: name}, err)
		return nil, problems
	}
	return &resolver{
		root: root, variables: variables, problems: files.warnings,
		used: map[string]string{}, mentioned: map[string]bool{},
	}, nil
}

// blocks lists the plugins of a section. Unlike other keys, a repeated plugin name is not merged.
func (r *resolver) blocks(section *definition) []Block {
	var fields []Field
	if section.value.form == objectForm {
		for _, e := range section.value.entries {
			fields = append(fields, Field{e.key, e.pos, r.definition(&definition{entry: e})})
		}
	} else if value := r.definition(section); value != nil {
		if value.Scalar() {
			r.fail(value.Pos.Errorf("%s must be a block of plugins", section.key).Suggest("write %s { Plugin { ... } }", section.key))
		}
		fields = slices.Clone(value.Fields)
		for _, item := range value.Items {
			if name := item.Get(pluginNameKey); name != nil && name.Scalar() {
				fields = append(fields, Field{name.Text, name.Pos, item})
			} else {
				r.fail(item.Pos.Errorf("this %s names no plugin", section.key).Suggest("add %q", pluginNameKey))
			}
		}
	}
	var blocks []Block
	for _, f := range fields {
		if f.Value == nil {
			continue
		}
		if f.Value.Kind != Object {
			r.fail(f.Pos.Errorf("%q is outside any plugin", f.Key).Suggest("move it into a block such as %s { Plugin { ... } }", section.key))
			continue
		}
		blocks = append(blocks, Block{f.Key, f.Pos, f.Value.Without(pluginNameKey)})
	}
	return blocks
}

func (r *resolver) checkShape(job *Job, start Pos, others []*definition) {
	for _, d := range others {
		if r.mentioned[d.key] {
			continue
		}
		if near, ok := Nearest(d.key, []string{"env", "source", "transform", "sink"}); ok {
			r.fail(d.pos.Errorf("a job has no section %q", d.key).Suggest("did you mean %q?", near))
		} else if _, overridden := r.used[d.key]; !overridden {
			r.fail(d.pos.Warnf("%q is outside env, source, transform and sink, and no ${...} uses it", d.key))
		}
	}
	if len(job.Sources) == 0 {
		r.fail(start.Errorf("the job has no source").Suggest("add one, such as source { FakeSource { ... } }"))
	}
	if len(job.Sinks) == 0 {
		r.fail(start.Errorf("the job has no sink").Suggest("add one, such as sink { Console {} }"))
	}
	for _, name := range slices.Sorted(maps.Keys(r.variables.Given)) {
		if _, used := r.used[name]; !used {
			r.fail(Pos{File: job.File}.Warnf("-i %s has no effect: the job has no ${%s}", name, name))
		}
	}
}
