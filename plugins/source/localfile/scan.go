package localfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"nexus/plugins/internal/format"
	"nexus/storage"
)

// records is a run of whole records in a text file: one split, or one file of an archive.
type records struct {
	*window
	*layout
	file *file
	// rest is the split from here on, apart from its From.
	rest work
	// reachesEnd says that the run ends where its file does.
	reachesEnd bool
	place      *place
	line       int // line ends passed since place
	// ahead, if set, may pass over records before each that consume gives to its consumer.
	ahead func()
}

// place names the lines of a run of records. The lines before it are counted only for a message.
type place struct {
	name        string
	linesBefore func() int
}

func (p *place) at(line int) string { return fmt.Sprintf("%s:%d", p.name, p.linesBefore()+line+1) }

func (r *records) countLines(data []byte) int { return bytes.Count(data, r.lineEnd) }

// pass moves over n bytes.
func (r *records) pass(n int) {
	r.line += r.countLines(r.data[:n])
	r.advance(n)
}

func (r *records) more() error {
	if err := r.fill(); err != nil {
		return fmt.Errorf("%s: %w", r.place.at(r.line), err)
	}
	return nil
}

// scan visits the runs of records of a split.
func (t *fileTable) scan(f *file, w work, visit func(*records) error) error {
	opened, err := f.open(f.path)
	if err != nil {
		return err
	}
	defer opened.Close()
	// Only a seekable file is cut, so a split that ends early must never be read to the file's end.
	if w.To < f.Size || w.From > 0 && t.seekable(f) {
		err = t.scanRange(f, opened, w, visit)
	} else {
		entry := -1
		err = t.eachStream(f, opened, func(name string, text io.Reader) error {
			if entry++; entry < w.Entry {
				return nil
			}
			r := &records{window: newWindow(text, 0), file: f, rest: w, reachesEnd: true, place: &place{name, func() int { return 0 }}}
			defer r.close()
			if r.rest.Entry = entry; entry > w.Entry {
				r.rest.From = 0
			}
			return t.scanStream(r, visit)
		})
	}
	if changed := f.unchanged(opened); changed != nil {
		return changed
	}
	return err
}

func (t *fileTable) scanStream(r *records, visit func(*records) error) (err error) {
	if r.layout, err = t.readLayout(r.window, r.place.name); err != nil {
		return err
	}
	for start := max(r.rest.From, r.start); ; {
		if r.pass(int(min(int64(len(r.data)), start-r.offset))); r.offset == start || r.atEnd {
			return visit(r)
		}
		if err := r.more(); err != nil {
			return err
		}
	}
}

func (t *fileTable) scanRange(f *file, opened storage.File, w work, visit func(*records) error) error {
	from, to, err := t.resolve(f, opened, w)
	if err != nil {
		return err
	}
	r := &records{window: newWindow(io.NewSectionReader(opened, from, to-from), from), layout: f.layout, file: f, rest: w, reachesEnd: to == f.Size}
	defer r.close()
	r.place = placeAt(f, from)
	return visit(r)
}

func placeAt(f *file, offset int64) *place {
	return &place{f.path, sync.OnceValue(func() (lines int) {
		opened, err := f.open(f.path)
		if err != nil {
			return 0
		}
		defer opened.Close()
		w := newWindow(io.LimitReader(opened, offset), 0)
		defer w.close()
		for !w.atEnd && w.fill() == nil {
			lines += bytes.Count(w.data, f.layout.lineEnd)
			w.advance(len(w.data))
		}
		return lines
	})}
}

// resolve turns a split's two places into record boundaries.
func (t *fileTable) resolve(f *file, opened storage.File, w work) (from, to int64, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.layout == nil {
		head := newWindow(io.NewSectionReader(opened, 0, f.Size), 0)
		defer head.close()
		if f.layout, err = t.readLayout(head, f.path); err != nil {
			return 0, 0, err
		}
		f.boundaries = map[int64]int64{0: f.layout.start, f.Size: f.Size}
	}
	if from = w.From; !w.Exact {
		if from, err = f.boundary(opened, w.From); err != nil {
			return 0, 0, err
		}
	}
	to, err = f.boundary(opened, w.To)
	return from, max(from, to), err
}

// boundary returns the last record boundary before a place. It depends only on the file, so the two
// splits that meet there agree. Where a line end may be inside quotes, nothing short of scanning
// from a known boundary can tell; that runs just ahead of the readers, at several times their speed.
func (f *file) boundary(opened storage.File, before int64) (int64, error) {
	if known, ok := f.boundaries[before]; ok {
		return known, nil
	}
	var found int64
	for place, boundary := range f.boundaries {
		if place <= before {
			found = max(found, boundary)
		}
	}
	framer := f.layout.framer()
	lastBoundary := func(from int64) (int64, error) {
		w := newWindow(io.NewSectionReader(opened, from, max(before-from, 0)), from)
		defer w.close()
		for !w.atEnd {
			if err := w.fill(); err != nil {
				return 0, fmt.Errorf("%s: %w", placeAt(f, w.offset).at(0), err)
			}
			w.advance(framer.LastBoundary(w.data))
		}
		return w.offset, nil
	}
	starts := []int64{found}
	if near := before - headSize; framer.Anywhere() && near > found {
		starts = []int64{near, found}
	}
	for _, start := range starts {
		var err error
		if found, err = lastBoundary(start); err != nil {
			return 0, err
		}
		if found > start {
			break
		}
	}
	f.boundaries[before] = found
	return found, nil
}

var errHeaderAgain = errors.New("the row repeats the header, as where files were joined")

// consume gives every record to a consumer. after is called with the length and error of each, before
// the window moves past it.
func (r *records) consume(c format.Consumer, after func(n int, err error) error) error {
	for len(r.data) > 0 || !r.atEnd {
		if r.ahead != nil {
			if r.ahead(); len(r.data) == 0 && r.atEnd {
				break
			}
		}
		var n int
		var err error
		if len(r.headerLine) > 0 && bytes.HasPrefix(r.data, r.headerLine) {
			n, err = len(r.headerLine), errHeaderAgain
		} else if len(r.data) > 0 {
			n, err = c.Consume(r.data, r.atEnd)
		}
		if n == 0 {
			err = r.more()
		} else {
			err = after(n, err)
		}
		if err != nil {
			return err
		}
	}
	if list, ok := c.(interface{ EndsList() bool }); ok && r.json.List && r.reachesEnd && !list.EndsList() {
		return fmt.Errorf("%s: the file starts a JSON list and ends before its ], so it was cut short", r.place.at(r.line))
	}
	return nil
}

// origin names the line of a fault in the record at the start of the window.
func (r *records) origin(fault error) string {
	line := r.line
	if within, ok := errors.AsType[*format.RecordError](fault); ok {
		line += r.countLines(r.data[:within.At])
	}
	return r.place.at(line)
}

// holdsNoData reports whether a fault is a row that is left out, and not one that stops the job.
func holdsNoData(fault error) bool {
	return errors.Is(fault, format.ErrEmptyRow) || errors.Is(fault, errHeaderAgain)
}
