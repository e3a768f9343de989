package engine

import (
	"context"
	"errors"
	"sync"
)

// maxStagedBytes is how far readers may run ahead of a commit that is still going on.
const maxStagedBytes = 1 << 30

var errStopped = errors.New("the job is stopping")

// gate finds a moment at which every reader is at a mark. A reader is inside from its first row
// after a mark until its next mark.
type gate struct {
	mu         sync.Mutex
	changed    sync.Cond
	inside     int
	held       int // readers inside whose next mark is far off
	closed     bool
	committing bool
	staged     int
	epoch      Cut
	marks      map[markKey]int // where in epoch.Marks a split's mark is
	counts     tally
	altered    []*alteration
}

type markKey struct{ source, split string }

func newGate() *gate {
	g := &gate{marks: map[markKey]int{}}
	g.changed.L = &g.mu
	return g
}

// await waits, with the lock held, until ready.
func await(ctx context.Context, changed *sync.Cond, ready func() bool) error {
	if !ready() {
		defer context.AfterFunc(ctx, func() {
			changed.L.Lock()
			defer changed.L.Unlock()
			changed.Broadcast()
		})()
	}
	for ctx.Err() == nil && !ready() {
		changed.Wait()
	}
	return context.Cause(ctx)
}

func (g *gate) enter(ctx context.Context) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := await(ctx, &g.changed, func() bool { return !g.closed && (!g.committing || g.staged < maxStagedBytes) }); err != nil {
		return err
	}
	g.inside++
	return nil
}

// hold is enter for a reader whose next mark is far off.
func (g *gate) hold(ctx context.Context, inside bool) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !inside {
		if err := await(ctx, &g.changed, func() bool { return !g.closed }); err != nil {
			return err
		}
		g.inside++
	}
	g.held++
	return nil
}

// shut lets no more readers in, once none holds the gate. Until then the others go on.
func (g *gate) shut(ctx context.Context) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	err := await(ctx, &g.changed, func() bool { return g.held == 0 })
	g.closed = true
	return err
}

// stride is what one reader did between two marks.
type stride struct {
	inside, held bool
	bytes        int
	counts       tally
	receipts     []Receipt
	altered      *alteration
}

// mark adds a stride to the current epoch, all at once, and returns the bytes of the epoch so far.
func (g *gate) mark(m Mark, s stride) (staged int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	key := markKey{m.Source, m.Split.ID}
	if i, ok := g.marks[key]; ok {
		g.epoch.Marks[i] = m
	} else {
		g.marks[key], g.epoch.Marks = len(g.epoch.Marks), append(g.epoch.Marks, m)
	}
	g.countLocked(s.counts)
	g.epoch.Receipts = append(g.epoch.Receipts, s.receipts...)
	if g.staged += s.bytes; s.altered != nil {
		g.altered = append(g.altered, s.altered)
		g.epoch.Altered = append(g.epoch.Altered, Altered{m.Source, s.altered.flow.table})
	}
	if s.held {
		g.held--
	}
	if s.inside {
		g.inside--
		g.changed.Broadcast()
	}
	return g.staged
}

// count adds to the current epoch what no reader has done.
func (g *gate) count(counts tally) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.countLocked(counts)
}

func (g *gate) countLocked(counts tally) {
	for key, rows := range counts {
		g.counts.add(key.stage, key.table, rows)
	}
}

// close follows shut. It waits until no reader is inside, and returns the epoch that ends there.
func (g *gate) close(ctx context.Context) (Cut, []*alteration, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := await(ctx, &g.changed, func() bool { return g.inside == 0 }); err != nil {
		return Cut{}, nil, err
	}
	cut, altered := g.epoch, g.altered
	cut.Counts = g.counts.list()
	g.epoch, g.counts, g.altered, g.staged = Cut{}, nil, nil, 0
	clear(g.marks)
	return cut, altered, nil
}

// open lets the readers go on: freely, or up to maxStagedBytes while a commit is going on.
func (g *gate) open(committing bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed, g.committing = false, committing
	g.changed.Broadcast()
}
