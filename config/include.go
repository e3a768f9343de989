package config

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var includePattern = regexp.MustCompile(`^include\s+("|(required|file|url|classpath)\()`)

// fileSet reads a job's files, and holds them together to the limits.
type fileSet struct {
	size, includes int
	open           []string
	warnings       Problems
}

func (f *fileSet) read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, int64(MaxFileSize-f.size+1)))
}

func (f *fileSet) parse(name string, content []byte, scope []string, depth int) (*node, error) {
	start := Pos{File: name, Line: 1, Column: 1}
	if f.size += len(content); f.size > MaxFileSize {
		return nil, start.Errorf("the job is larger than %d MiB with its includes", MaxFileSize>>20).
			Suggest("keep data in files that a source reads")
	}
	content, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil || !utf8.Valid(content) {
		for line := range bytes.Lines(content) {
			if !utf8.Valid(line) {
				break
			}
			start.Line++
		}
		return nil, start.Errorf("this line is not UTF-8 text").Suggest("save the file as UTF-8")
	}
	f.open = append(f.open, filepath.Clean(name))
	defer func() { f.open = f.open[:len(f.open)-1] }()
	p := parser{scanner: scanner{rest: string(content), pos: start}, files: f, path: scope, scope: scope, depth: depth}
	return p.document()
}

// include reads an include statement, and adds the keys of its file to object.
func (p *parser) include(object *node) error {
	pos := p.pos
	name, required, err := p.includeTarget()
	if err != nil {
		return err
	}
	if p.files.includes++; p.files.includes > MaxIncludes || len(p.files.open) > MaxIncludeDepth {
		return pos.Errorf("there are more than %d includes, or they go more than %d deep", MaxIncludes, MaxIncludeDepth).
			Suggest("join some of the files")
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(filepath.Dir(pos.File), name)
	}
	candidates := []string{name}
	if filepath.Ext(name) == "" {
		candidates = []string{name + ".json", name + ".conf"}
	}
	found := false
	for _, path := range candidates {
		if slices.Contains(p.files.open, path) {
			return pos.Errorf("%s includes itself", path).Suggest("remove one of the includes")
		}
		content, err := p.files.read(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return pos.Errorf("cannot include: %v", err)
		}
		included, err := p.files.parse(path, content, p.path, p.depth)
		if err != nil {
			return err
		}
		if included.form != objectForm {
			return pos.Errorf("%s holds a list", path).Suggest("an included file holds keys and values")
		}
		object.entries, found = append(object.entries, included.entries...), true
	}
	if !found && required {
		return pos.Errorf("the required file %s does not exist", name).Suggest("paths start at the including file's folder")
	}
	if !found {
		p.files.warnings = append(p.files.warnings, pos.Warnf("the included file %s does not exist and is left out", name).
			Suggest("write include required(...) to make this an error"))
	}
	return nil
}

func (p *parser) includeTarget() (name string, required bool, err error) {
	pos := p.pos
	p.accept("include")
	opened := 0
	for p.skipLines(); !p.at(`"`); p.skipLines() {
		switch {
		case p.accept("required("):
			required = true
		case p.accept("file("), p.accept("classpath("), p.accept("url("):
		default:
			return "", false, p.unexpected("a quoted file name")
		}
		opened++
	}
	if name, err = p.literal(); err != nil {
		return "", false, err
	}
	for ; opened > 0; opened-- {
		if p.blanks(); !p.accept(")") {
			return "", false, p.unexpected(`")"`)
		}
	}
	if name = strings.TrimPrefix(name, "file://"); strings.Contains(name, "://") {
		return "", false, pos.Errorf("a job file cannot include from the network").Suggest("download the file and include its path")
	}
	return name, required, nil
}
