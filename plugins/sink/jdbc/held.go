package jdbc

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"nexus/plugins/internal/database"
	"nexus/plugins/internal/spool"
	"nexus/sdk"
	"nexus/table"
)

// A replay meets a target that is ahead of it, where another row may have the value that a row is to
// get in a unique index. The replay will move that row, but one that only the target has will stay.
// So such a row is held back and tried again, and is an error once the replay must be over.
const (
	// quietEnd is how long no rows must come for a replay to count as over, and longestReplay how long it may take.
	quietEnd, longestReplay = 2 * time.Second, time.Minute
	mostHeld                = 10_000
)

type heldKey struct {
	target table.Name
	key    string
}

type heldRow struct {
	refusal
	binding *binding
	since   time.Time
}

// heldStore is the rows that are held back.
type heldStore struct {
	// writing is shared by writers, and taken alone to try the rows again.
	writing sync.RWMutex
	// owner is known from the first checkpoint on.
	owner sdk.Owner

	mu              sync.Mutex
	rows            map[heldKey]heldRow
	lastWrite       time.Time
	changed, loaded bool
	// rejected were given up after the checkpoint rejectedAfter. They stay in the file until the next one
	// is saved, because the engine forgets them in a crash before that.
	rejected      []table.Batch
	rejectedAfter int64
}

func (h *heldStore) count() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.rows)
}

// update follows a write: each of its rows replaces a held one of the same key.
func (h *heldStore) update(p *parcel, conflicts []refusal) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.lastWrite = time.Now(); len(h.rows)+len(conflicts) == 0 {
		return
	}
	eachKey(p.batches, p.key(), func(at table.Place, kind table.Kind, key []byte) {
		id := heldKey{p.want.Name, string(key)}
		if len(conflicts) > 0 && conflicts[0].row == int(at.Row) && conflicts[0].batch.Rows == p.batches[at.Batch].Rows {
			row := conflicts[0].batch.Take([]int32{at.Row})
			row.Meta, row.Kinds = nil, nil // they would keep the whole batch alive
			h.rows[id], h.changed, conflicts = heldRow{refusal{row, 0, conflicts[0].cause}, p.binding, h.lastWrite}, true, conflicts[1:]
		} else if _, held := h.rows[id]; held && kind != table.UpdateBefore {
			delete(h.rows, id)
			h.changed = true
		}
	})
}

// heldFile is the stored form.
type heldFile struct {
	Framer        framer   `json:"framer"`
	Frames        [][]byte `json:"frames"`
	Rejected      [][]byte `json:"rejected,omitempty"`
	RejectedAfter int64    `json:"rejectedAfter,omitempty"`
}

func (s *sink) loadHeld(owner sdk.Owner) error {
	h := &s.held
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.loaded {
		return nil
	}
	h.loaded, h.rows, h.lastWrite = true, map[heldKey]heldRow{}, time.Now()
	var file heldFile
	if found, err := spool.ReadKept(s.spool, owner, "held", &file); !found {
		return err
	}
	if file.RejectedAfter == s.env.Checkpoint() {
		file.Frames = append(file.Rejected, file.Frames...)
	}
	for _, frame := range file.Frames {
		row, err := file.Framer.decode(frame)
		if err != nil {
			return err
		}
		b, err := s.newBinding(row.Table)
		if err != nil {
			return err
		}
		b.upserts = true
		h.rows[heldKey{b.want.Name, string(row.Keys(b.key()).Append(nil, 0))}] = heldRow{refusal{batch: row}, b, h.lastWrite}
	}
	return nil
}

func (s *sink) Settle(ctx context.Context, owner sdk.Owner) error {
	s.held.owner = owner
	return s.release(ctx, owner, func(table.Name) bool { return false })
}

// Finish reports the rows that are still held when no more will come.
func (s *sink) Finish(ctx context.Context, _ map[string]int64) error {
	return s.release(ctx, s.held.owner, func(table.Name) bool { return true })
}

// release tries the held rows again, and saves those that remain. final says where waiting is of no use.
func (s *sink) release(ctx context.Context, owner sdk.Owner, final func(target table.Name) bool) error {
	h := &s.held
	if err := s.loadHeld(owner); err != nil {
		return err
	}
	h.mu.Lock()
	idle := len(h.rows) == 0 && !h.changed
	h.mu.Unlock()
	if idle {
		return nil
	}
	h.writing.Lock()
	defer h.writing.Unlock()
	if err := s.retryHeld(ctx); err != nil {
		return err
	}
	if saved := s.env.Checkpoint(); saved != h.rejectedAfter {
		h.rejected, h.rejectedAfter = nil, saved
	}
	file := heldFile{RejectedAfter: h.rejectedAfter}
	for id, row := range h.rows {
		if final(id.target) || time.Since(h.lastWrite) > quietEnd || time.Since(row.since) > longestReplay {
			row.cause = fmt.Errorf("%w, and nothing from the source changes that other row", row.cause)
			if err := s.env.InCommit.Reject(s.badRow(&plan{binding: row.binding}, row.refusal)); err != nil {
				return err
			}
			delete(h.rows, id)
			h.rejected = append(h.rejected, row.batch)
			continue
		}
		frame, err := file.Framer.encode(row.batch)
		if file.Frames = append(file.Frames, slices.Clone(frame)); err != nil {
			return err
		}
	}
	for _, row := range h.rejected {
		frame, err := file.Framer.encode(row)
		if file.Rejected = append(file.Rejected, slices.Clone(frame)); err != nil {
			return err
		}
	}
	h.changed = false
	return spool.WriteKept(s.spool, owner, "held", &file)
}

func (s *sink) retryHeld(ctx context.Context) error {
	h := &s.held
	byTarget := map[table.Name][]heldKey{}
	for id := range h.rows {
		byTarget[id.target] = append(byTarget[id.target], id)
	}
	for _, ids := range byTarget {
		var done []heldKey
		p, err := s.planOf(ctx, h.rows[ids[0]].binding)
		if err != nil {
			return err
		}
		err = s.pool.With(ctx, p.use, func(conn database.Conn) error {
			return transact(ctx, conn, func() (err error) {
				done, err = s.retryRows(ctx, conn, ids)
				return err
			})
		})
		if err != nil {
			return err
		}
		for _, id := range done {
			delete(h.rows, id)
		}
	}
	return nil
}

// retryRows tries each row, and then replaces the rest at once, which frees those that block each other.
func (s *sink) retryRows(ctx context.Context, conn database.Conn, ids []heldKey) (done []heldKey, _ error) {
	try := func(ids []heldKey, deleteFirst bool) error {
		return undoable(ctx, conn, "retrying", func() error {
			for _, deleting := range []bool{true, false} {
				for i := 0; i < len(ids) && (deleteFirst || !deleting); i++ {
					row := s.held.rows[ids[i]]
					p, err := s.planOf(ctx, row.binding)
					if err != nil {
						return err
					}
					if p.once.Do(func() { p.prepare(conn.Syntax()) }); deleting {
						err = p.run(ctx, conn, p.delete, row.batch)
					} else {
						err = p.apply(ctx, conn, []table.Batch{row.batch})
					}
					if err != nil {
						return err
					}
				}
			}
			return nil
		})
	}
	var left []heldKey
	for i, id := range ids {
		switch err := try(ids[i:i+1], false); {
		case isRefusal(err):
			row := s.held.rows[id]
			row.cause = err
			s.held.rows[id], left = row, append(left, id)
		case err != nil:
			return nil, err
		default:
			done = append(done, id)
		}
	}
	if len(left) < 2 {
		return done, nil
	}
	if p, err := s.planOf(ctx, s.held.rows[left[0]].binding); err != nil || p.exactKeys { // a delete would meet the other key's row
		return done, err
	}
	if err := try(left, true); isRefusal(err) {
		return done, nil
	} else if err != nil {
		return nil, err
	}
	return ids, nil
}
