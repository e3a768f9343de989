package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// store is a running site.
type store interface {
	// source and sink return a job's block.
	source(dataset) string
	sink(dataset) string
	// empty gives the data set a place without rows.
	empty(dataset) error
	// digest is that of what a client other than Nexus finds there.
	digest(dataset) (string, error)
	// readers and writers show the server's own limit: they move the data and convert nothing.
	readers(dataset) []bareClient
	writers(dataset) []bareClient
}

// loader is a store that is filled without Nexus.
type loader interface{ load(dataset) error }

type bareClient struct {
	name string
	run  func() (cost, error)
}

var notInNames = regexp.MustCompile(`[^a-z]+`)

func (d dataset) table() string {
	return strings.TrimPrefix(notInNames.ReplaceAllString(strings.ToLower(d.name), "_"), "_") + fmt.Sprint("_", d.rows)
}

// folder has the data set's files of one format. route.open has generated them.
func (d dataset) folder(format string) string {
	root, _ := d.generate()
	return filepath.Join(root, format)
}

// route is a copy of a data set from one site to another.
type route struct {
	*sites
	data     dataset
	from, to *site
}

// peers returns more contenders for a route whose sites run.
type peers func(route) []contender

func (s *sites) route(data dataset, from, to *site, more ...peers) scenario {
	r := route{s, data, from, to}
	return r.scenario(fmt.Sprintf("%s: %s to %s", data.name, from.name, to.name), func() []contender {
		contenders := s.nexus("nexus run", r.afresh, r.job, r.check)
		for _, peers := range more {
			contenders = append(contenders, peers(r)...)
		}
		return append(contenders, r.limits()...)
	})
}

func (r route) scenario(name string, contenders func() []contender) scenario {
	return scenario{name, r.data.rows, func() ([]contender, error) {
		if err := r.open(); err != nil {
			return nil, err
		}
		return contenders(), nil
	}}
}

// open starts both sites, and fills the first.
func (r route) open() error {
	if _, err := r.data.generate(); err != nil {
		return err
	}
	if err := r.use(r.from, r.to); err != nil || r.from.holds[r.data.table()] {
		return err
	}
	err := r.from.store.empty(r.data)
	if own, ok := r.from.store.(loader); ok && err == nil {
		err = own.load(r.data)
	} else if err == nil {
		_, err = r.commandLine(job(localFiles{r.bench, "parquet"}.source(r.data), r.from.store.sink(r.data)))
	}
	r.from.holds[r.data.table()] = err == nil
	return err
}

func job(source, sink string) string { return "source { " + source + " }\nsink { " + sink + " }\n" }

func (r route) job() string { return job(r.from.store.source(r.data), r.to.store.sink(r.data)) }

type timed = func() (cost, error)

// after has each run follow a step that is not timed.
func after(step func() error) func(timed) timed {
	return func(run timed) timed {
		return func() (cost, error) {
			if err := step(); err != nil {
				return cost{}, err
			}
			return run()
		}
	}
}

func always(job string) func() string { return func() string { return job } }

func asItIs(run timed) timed { return run }

// afresh gives a run an empty target.
func (r route) afresh(run timed) timed {
	return after(func() error {
		delete(r.to.holds, r.data.table())
		return r.to.store.empty(r.data)
	})(run)
}

// nexus is a job on the command line, and for a profile through the Go API too. It is spelled for each run, whose topic may be new.
func (b *bench) nexus(name string, prepared func(timed) timed, job func() string, check func() error) []contender {
	contenders := []contender{{name, prepared(func() (cost, error) { return b.commandLine(job()) }), check}}
	if b.profile != "" {
		contenders = append(contenders, contender{strings.Replace(name, "nexus run", "Nexus, Go API", 1), prepared(func() (cost, error) { return b.library(job()) }), check})
	}
	return contenders
}

func (s *sites) digestOf(data dataset) (_ string, err error) {
	if s.digests[data.table()] == "" {
		s.digests[data.table()], err = data.digest("parquet", data.folder("parquet"))
	}
	return s.digests[data.table()], err
}

func sameDigest(got, want string, errs ...error) error {
	if err := cmp.Or(errs...); err != nil || got == want {
		return err
	}
	return fmt.Errorf("wrote %s, where the input has %s", got, want)
}

func (r route) check() error {
	want, wantErr := r.digestOf(r.data)
	got, err := r.to.store.digest(r.data)
	err = sameDigest(got, want, wantErr, err)
	r.to.holds[r.data.table()] = err == nil
	return err
}

// limits are the target's bare writers, or for files the source's bare readers.
func (r route) limits() (contenders []contender) {
	if r.data.name == tenRows().name {
		return nil
	}
	for _, c := range r.to.store.writers(r.data) {
		contenders = append(contenders, contender{c.name, r.afresh(c.run), r.check})
	}
	if r.to == r.parquet {
		for _, c := range r.from.store.readers(r.data) {
			contenders = append(contenders, contender{name: c.name, run: c.run})
		}
	}
	return contenders
}

// only keeps some peers to the data sets with these names.
func only(more peers, names ...string) peers {
	return func(r route) []contender {
		if !slices.Contains(names, r.data.name) {
			return nil
		}
		return more(r)
	}
}

// localFiles reads the generated files, and writes to the output folder.
type localFiles struct {
	*bench
	format string
}

func (f localFiles) source(d dataset) string {
	schema := d.schema()
	if f.format == "parquet" {
		schema = ""
	}
	return fmt.Sprintf("LocalFile { path = %q, file_format_type = %s, %s }", d.folder(f.format), f.format, schema)
}

func (f localFiles) sink(dataset) string {
	return fmt.Sprintf("LocalFile { path = %q, file_format_type = %s, compress_codec = snappy }", f.output(), f.format)
}

func (f localFiles) empty(dataset) error              { return os.RemoveAll(f.output()) }
func (f localFiles) digest(d dataset) (string, error) { return d.digest(f.format, f.output()) }
func (localFiles) load(dataset) error                 { return nil }
func (localFiles) readers(dataset) []bareClient       { return nil }
func (localFiles) writers(dataset) []bareClient       { return nil }
