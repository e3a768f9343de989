package engine

import "time"

// place is where a goroutine spends its time. The zero place is nowhere.
type place struct {
	in *node
	// blocked says that it waits to pass rows on: for the node by, or else for a checkpoint.
	blocked bool
	by      *node
	// idle says that it waits for input.
	idle bool
}

// holder is whom a goroutine's time is blamed on, or nil.
func (p place) holder() *node {
	switch {
	case p.blocked:
		return p.by
	case p.idle:
		return nil
	}
	return p.in
}

// The classes of lanes. The first has its say before the second.
const (
	readerClass = iota
	writerClass
)

// lane is one goroutine as the watch sees it. The watch's lock guards it.
type lane struct {
	watch *watch
	class int
	place
	// entered is when it last showed life, and settled up to when its time is accounted for.
	entered, settled time.Time
	vote             time.Duration

	// These are a reader's. patience is how long it expects to be idle, and a quiet one may wait unseen.
	source   *node
	split    string
	patience time.Duration
	quiet    bool
}

func (w *watch) newLane(class int) *lane {
	l := &lane{watch: w, class: class}
	w.update(func() { w.lanes[l] = true })
	return l
}

func (w *watch) newReader(source *node, split string, endless bool) *lane {
	l := w.newLane(readerClass)
	w.update(func() {
		l.source, l.split, l.quiet = source, split, endless
		load := &source.load
		load.readers++
		load.mostReaders, load.endless = max(load.mostReaders, load.readers), load.endless || endless
		l.moveLocked(place{in: source})
	})
	return l
}

// close ends a lane. A split that has not ended keeps its lag, which grows until it is read again.
func (l *lane) close(ended bool) {
	l.watch.update(func() {
		l.moveLocked(place{})
		if delete(l.watch.lanes, l); l.source == nil {
			return
		}
		if l.source.load.readers--; ended {
			delete(l.source.load.reached, l.split)
		}
	})
}

// move goes to a place, and returns the one that it left: `defer l.move(l.move(p))` is a visit.
func (l *lane) move(to place) (from place) {
	l.watch.mu.Lock()
	defer l.watch.mu.Unlock()
	return l.moveLocked(to)
}

func (l *lane) moveLocked(to place) (from place) {
	w := l.watch
	w.advance(time.Now())
	l.settle()
	if l.holder() != nil {
		w.voters[l.class]--
	}
	if from, l.place, l.entered = l.place, to, w.at; l.holder() != nil {
		w.voters[l.class]++
	}
	return from
}

// settle accounts for the lane's time up to the watch's last advance.
func (l *lane) settle() {
	w := l.watch
	if holder := l.holder(); holder != nil {
		holder.load.holding += w.vote[l.class] - l.vote
	}
	switch spent := w.at.Sub(l.settled); {
	case l.blocked:
		l.in.load.blocked += spent
	case l.in != nil && !l.idle:
		if l.in.load.busy += spent; l.class == readerClass {
			l.in.load.inReaders += spent
		}
	}
	l.settled, l.vote = w.at, w.vote[l.class]
}

// work does something in a node.
func (l *lane) work(in *node, do func() error) error {
	defer l.move(l.move(place{in: in}))
	return do()
}

// wait does something that blocks a node, because of another or, if by is nil, of a checkpoint.
func (l *lane) wait(in, by *node, do func() error) error {
	defer l.move(l.move(place{in: in, blocked: true, by: by}))
	return do()
}

// Reached implements sdk.Watcher.
func (l *lane) Reached(at time.Time) {
	l.watch.update(func() {
		load := &l.source.load
		if load.reached == nil {
			load.reached = map[string]time.Time{}
		}
		load.reached[l.split], l.quiet = at, false
		l.moveLocked(place{in: l.source})
	})
}

// Idle implements sdk.Watcher.
func (l *lane) Idle(patience time.Duration) {
	l.watch.update(func() {
		if !l.idle {
			l.patience, l.quiet = patience, false
			l.moveLocked(place{in: l.source, idle: true})
		}
	})
}

// overdue is how long the lane has been in one call, or idle for longer than it said.
func (l *lane) overdue() time.Duration {
	switch since := l.watch.at.Sub(l.entered); {
	case l.in == nil, l.blocked, l.quiet && l.in == l.source:
		return 0
	case l.idle:
		return max(0, since-l.patience)
	default:
		return since
	}
}
