package jdbc

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"nexus/plugins/internal/database"
	"nexus/plugins/internal/jdbc"
	"nexus/plugins/internal/spool"
	"nexus/sdk"
	"nexus/table"
)

// ledgerOf names the table beside a target in which each transaction notes itself.
func (s *sink) ledgerOf(b *binding) table.Name {
	name := b.want.Name
	if b.custom != nil {
		name = s.pool.Resolve(database.Expand(s.Database, b.source), "")
	}
	name.Table = database.CommitsTable
	return name
}

func ledgerWriter(owner sdk.Owner) string {
	return fmt.Sprintf("%s-%.8x", owner.Run, sha256.Sum256([]byte(owner.Sink)))
}

func newLedger(name table.Name) *table.Table {
	text := table.Column{Type: table.Of(table.String), Length: 64, NotNull: true}
	ledger := table.New("", text, table.Column{Name: "epoch", Type: table.Of(table.BigInt), NotNull: true}, text)
	ledger.Name, ledger.Columns[0].Name, ledger.Columns[2].Name = name, "writer", "part"
	ledger.PrimaryKey = table.KeyOf("", ledger.ColumnNames()...)
	return ledger
}

// openLedger creates a ledger if it is missing.
func (s *sink) openLedger(ctx context.Context, name table.Name) error {
	s.mu.Lock()
	known := s.ledgers[name]
	s.mu.Unlock()
	if known {
		return nil
	}
	err := s.pool.With(ctx, jdbc.Use{Database: name.Database, Writes: true, Patient: true}, func(conn database.Conn) error {
		if found, err := conn.Describe(ctx, name); found != nil || database.Passes(err) {
			return err
		}
		err := conn.Create(ctx, &newLedger(name).Definition, false)
		if found, _ := conn.Describe(ctx, name); found != nil { // another job may have been first
			return nil
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("rows without a key need the table %s to be written exactly once: %w; let the user create and change it, "+
			"give the target a key, or set is_exactly_once = false", name, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ledgers[name] = true
	return nil
}

func (s *sink) Commit(ctx context.Context, epoch sdk.Epoch, receipts [][]byte) error {
	err := s.spool.Commit(ctx, epoch, receipts, &publisher{sink: s, epoch: epoch, tidied: map[table.Name]bool{}})
	if err != nil || len(receipts) == 0 {
		return err
	}
	return s.rejectRefused(epoch)
}

func (s *sink) Discard(ctx context.Context, leftovers sdk.Leftovers) error {
	if leftovers.Over {
		for name := range s.ledgers {
			// A row that stays behind does no harm.
			_ = s.pool.With(ctx, jdbc.Use{Database: name.Database, Writes: true}, func(conn database.Conn) error {
				return conn.Exec(ctx, "DELETE FROM "+conn.Syntax().Path(name)+" WHERE writer = "+conn.Syntax().String(ledgerWriter(leftovers.Owner)))
			})
		}
	}
	return s.spool.Discard(leftovers)
}

// publisher is the spool.Target of one epoch.
type publisher struct {
	*sink
	epoch  sdk.Epoch
	tidied map[table.Name]bool
}

// Floor is not needed, because the ledger tells what has been published.
func (*publisher) Floor(context.Context, []spool.File) ([]byte, error) { return nil, nil }

func (p *publisher) Publish(ctx context.Context, files []spool.File, _ []byte, _ bool) error {
	running, ctx := errgroup.WithContext(ctx)
	running.SetLimit(p.env.Parallelism)
	var ordered sync.Mutex
	for _, file := range files {
		number := 0
		err := p.eachTransaction(ctx, file, func(group parcels) error {
			part, inOrder := fmt.Sprint(file.Name[len(p.epoch.Run):], " ", number), false
			for _, each := range group {
				inOrder = inOrder || each.source.Changelog || each.custom != nil
			}
			if number++; inOrder {
				ordered.Lock()
			}
			running.Go(func() error {
				if inOrder {
					defer ordered.Unlock()
				}
				return p.publish(ctx, group, part)
			})
			return context.Cause(ctx)
		})
		if err != nil {
			return cmp.Or(running.Wait(), err)
		}
	}
	return running.Wait()
}

func (p *publisher) eachTransaction(ctx context.Context, file spool.File, visit func(parcels) error) error {
	var frames framer
	if err := json.Unmarshal(file.Note, &frames); err != nil {
		return sdk.Stale(err)
	}
	plans := map[*table.Table]*plan{}
	for _, t := range frames.Tables {
		b, err := p.newBinding(t)
		if err == nil {
			plans[t], err = p.lookUpPlan(ctx, b)
		}
		if err == nil {
			err = p.tidy(ctx, p.ledgerOf(b))
		}
		if err != nil {
			return err
		}
	}
	var waiting parcels
	end := func() error {
		for _, group := range waiting.byConnection(p.pool.System) {
			if err := visit(group); err != nil {
				return err
			}
		}
		waiting = nil
		return nil
	}
	err := file.Each(func(frame []byte) error {
		if len(frame) == 0 {
			return end()
		}
		b, err := frames.decode(frame)
		if err == nil {
			waiting.add(plans[b.Table], b)
		}
		return err
	})
	if err != nil {
		return err
	}
	return end()
}

// tidy drops the notes of earlier epochs, and refuses a ledger that has later ones.
func (p *publisher) tidy(ctx context.Context, ledger table.Name) error {
	if p.tidied[ledger] {
		return nil
	}
	p.tidied[ledger] = true
	if err := p.openLedger(ctx, ledger); err != nil {
		return err
	}
	return p.pool.With(ctx, jdbc.Use{Database: ledger.Database, Writes: true, Patient: true}, func(conn database.Conn) error {
		own := " FROM " + conn.Syntax().Path(ledger) + " WHERE writer = " + conn.Syntax().String(ledgerWriter(p.epoch.Owner))
		rows, err := conn.Texts(ctx, "SELECT MAX(epoch)"+own)
		if newest := database.FirstNumber(rows); newest > p.epoch.Number {
			return sdk.Stale(fmt.Errorf("%s says that checkpoint %d is published, and the state is at %d, so it is an old copy", ledger, newest, p.epoch.Number))
		} else if err != nil || newest == 0 {
			return err
		}
		return conn.Exec(ctx, fmt.Sprint("DELETE", own, " AND epoch < ", p.epoch.Number))
	})
}

var errPublished = errors.New("an earlier try has published these rows")

// publish notes itself first. That fails if an earlier try got through, and waits while one is still open.
func (p *publisher) publish(ctx context.Context, group parcels, part string) error {
	err := p.pool.With(ctx, group[0].use, func(conn database.Conn) error {
		syntax := conn.Syntax()
		return transact(ctx, conn, func() error {
			err := conn.Exec(ctx, fmt.Sprintf("INSERT INTO %s (writer, epoch, part) VALUES (%s, %d, %s)",
				syntax.Path(p.ledgerOf(group[0].binding)), syntax.String(ledgerWriter(p.epoch.Owner)), p.epoch.Number, syntax.String(part)))
			if database.Failed(err, database.Duplicate) {
				return errPublished
			} else if err != nil {
				return err
			}
			var skipped []*sdk.BadRow
			if err := p.writeAll(ctx, conn, group, &skipped, nil); err != nil {
				return err
			}
			return p.keepRefused(part, skipped)
		})
	})
	if errors.Is(err, errPublished) {
		return nil
	}
	return err
}
