package jdbc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"nexus/plugins/internal/database"
	"nexus/plugins/internal/jdbc"
	"nexus/plugins/internal/spool"
	"nexus/sdk"
	"nexus/table"
)

// transactionBytes is about the most rows of one transaction.
const transactionBytes = 4 << 20

// parcel is rows of one table that are written together.
type parcel struct {
	*plan
	batches []table.Batch
}

// parcels are in the order of their first rows.
type parcels []*parcel

func (ps *parcels) add(p *plan, b table.Batch) {
	i := slices.IndexFunc(*ps, func(other *parcel) bool { return other.plan == p })
	if i < 0 {
		i, *ps = len(*ps), append(*ps, &parcel{plan: p})
	}
	(*ps)[i].batches = append((*ps)[i].batches, b)
}

// byConnection groups the parcels that can share a transaction.
func (ps parcels) byConnection(system string) (groups []parcels) {
	use := func(p *parcel) jdbc.Use {
		if system == database.MySQL {
			return jdbc.Use{UTC: p.use.UTC}
		}
		return jdbc.Use{Database: p.use.Database}
	}
	for _, p := range ps {
		if i := slices.IndexFunc(groups, func(group parcels) bool { return use(group[0]) == use(p) }); i >= 0 {
			groups[i] = append(groups[i], p)
		} else {
			groups = append(groups, parcels{p})
		}
	}
	return groups
}

type writer struct {
	*sink
	id sdk.WriterID
	// waiting are written at the next Flush.
	waiting      parcels
	waitingBytes int

	file        *spool.Writer
	frames      framer
	stagedBytes int
}

func (s *sink) Begin(_ context.Context, id sdk.WriterID) (sdk.Writer, error) {
	return &writer{sink: s, id: id}, s.loadHeld(id.Owner)
}

func (w *writer) Write(ctx context.Context, b table.Batch) error {
	p, err := w.planOf(ctx, w.bindingOf(b.Table))
	if err != nil {
		return err
	}
	if !p.upserts && w.Exactly {
		return w.stage(p, b)
	}
	w.waiting.add(p, b)
	if w.waitingBytes += b.Size(); w.waitingBytes >= transactionBytes {
		return w.Flush(ctx)
	}
	return nil
}

func (w *writer) Flush(ctx context.Context) error {
	waiting := w.waiting
	w.waiting, w.waitingBytes = nil, 0
	for _, group := range waiting.byConnection(w.pool.System) {
		if err := w.send(ctx, group); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) send(ctx context.Context, group parcels) error {
	if slices.ContainsFunc(group, func(p *parcel) bool { return p.guarded }) {
		w.held.writing.RLock()
		defer w.held.writing.RUnlock()
	}
	var skipped []*sdk.BadRow
	var conflicts map[*parcel][]refusal
	err := w.pool.With(ctx, group[0].use, func(conn database.Conn) error {
		skipped, conflicts = nil, map[*parcel][]refusal{}
		return transact(ctx, conn, func() error {
			return w.writeAll(ctx, conn, group, &skipped, func(p *parcel, r refusal) bool {
				waits := p.guarded && database.Failed(r.cause, database.Duplicate) && w.held.count()+len(conflicts[p]) < mostHeld
				if waits {
					conflicts[p] = append(conflicts[p], r)
				}
				return waits
			})
		})
	})
	for _, p := range group {
		if err == nil && p.guarded {
			w.held.update(p, conflicts[p])
		}
	}
	for i := 0; err == nil && i < len(skipped); i++ {
		err = w.id.Reject(skipped[i])
	}
	return err
}

// writeAll adds the rows that it skips to a list. holds, if set, may take a refused row first.
func (s *sink) writeAll(ctx context.Context, conn database.Conn, group parcels, skipped *[]*sdk.BadRow, holds func(*parcel, refusal) bool) error {
	for _, p := range group {
		err := p.write(ctx, conn, p.batches, func(r refusal) error {
			if holds != nil && holds(p, r) {
				return nil
			}
			bad := s.badRow(p.plan, r)
			if *skipped = append(*skipped, bad); !bad.Skip && !s.env.Tolerant {
				return bad
			}
			return nil
		})
		if _, named := errors.AsType[*sdk.BadRow](err); err != nil && !named {
			return fmt.Errorf("%s: %w", p.target(), err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// stage spools the rows that pass the checks which need no server.
func (w *writer) stage(p *plan, b table.Batch) (err error) {
	if w.file == nil {
		if w.file, err = w.spool.Create(w.id); err != nil {
			return err
		}
	}
	return bisect(b, 0, b.Len(), func(part table.Batch) error {
		if p.custom != nil && slices.Contains(part.Kinds, table.Delete) {
			return errNoDelete
		}
		if _, err := p.fitted(part, p.fields); err != nil {
			return err
		}
		frame, err := w.frames.encode(part)
		if err == nil {
			err = w.file.Append(frame)
		}
		if w.stagedBytes += len(frame); err == nil && w.stagedBytes >= transactionBytes {
			w.stagedBytes = 0
			return w.file.Append() // an empty frame ends a transaction
		}
		return err
	}, func(r refusal) error { return w.id.Reject(w.badRow(p, r)) })
}

func (w *writer) Prepare(ctx context.Context) ([]byte, error) {
	if err := w.Flush(ctx); err != nil || w.file == nil {
		return nil, err
	}
	note, err := json.Marshal(&w.frames)
	if err != nil {
		return nil, err
	}
	return w.file.Seal(note)
}

func (w *writer) Close() error {
	if w.file == nil {
		return nil
	}
	return w.file.Close()
}
