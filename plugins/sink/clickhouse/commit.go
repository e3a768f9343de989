package clickhouse

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"nexus/plugins/internal/clickhouse"
	"nexus/plugins/internal/database"
	"nexus/plugins/internal/spool"
	"nexus/sdk"
	"nexus/table"
)

// journal is how far the inserts of an epoch have got, so that only those which were under way are repeated.
type journal struct {
	Epoch int64 `json:"epoch"`
	// Done and Halved hold tokens. A block is halved to find the rows that the server refuses.
	Done    []string     `json:"done,omitempty"`
	Halved  []string     `json:"halved,omitempty"`
	Refused []refusedRow `json:"refused,omitempty"`

	mu sync.Mutex
	// save is nil for inserts that may be repeated at will.
	save func() error
}

type refusedRow struct {
	Frame []byte `json:"frame"`
	Cause string `json:"cause"`
}

func (j *journal) has(tokens *[]string, token string) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Contains(*tokens, token)
}

func (j *journal) note(tokens *[]string, token string, refused ...refusedRow) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if *tokens, j.Refused = append(*tokens, token), append(j.Refused, refused...); j.save == nil {
		return nil
	}
	return j.save()
}

// insert writes a block once. With an error handler, it leaves out and notes the rows that the server refuses.
func (s *sink) insert(ctx context.Context, block *clickhouse.Block, token string, j *journal) error {
	if j.has(&j.Done, token) {
		return nil
	}
	if !j.has(&j.Halved, token) {
		err := s.try(ctx, func(server *clickhouse.Server) error { return server.Insert(ctx, block, token) })
		switch refused := database.Failed(err, database.BadValue); {
		case err == nil:
			return j.note(&j.Done, token)
		case refused && !s.env.Tolerant:
			return fmt.Errorf("%s refuses a row: %w; change the table, or add an error_handler to env, and run again", block.Table, err)
		case !refused:
			return fmt.Errorf("cannot insert into %s: %w", block.Table, err)
		case block.Rows == 1:
			block, loadErr := block.Loaded()
			if loadErr != nil {
				return loadErr
			}
			return j.note(&j.Done, token, refusedRow{slices.Concat(block.Frame()...), err.Error()})
		}
		if err := j.note(&j.Halved, token); err != nil {
			return err
		}
	}
	server, err := s.client.Connect(ctx)
	if err == nil {
		block, err = block.Loaded()
	}
	if err != nil {
		return err
	}
	halves, err := server.Halves(block)
	for i := 0; err == nil && i < len(halves); i++ {
		err = s.insert(ctx, halves[i], fmt.Sprint(token, ".", i), j)
	}
	return err
}

func (s *sink) rejectRefused(ctx context.Context, j *journal, to sdk.Rejecter) error {
	for _, refused := range j.Refused {
		server, connectErr := s.client.Connect(ctx)
		block, err := clickhouse.ParseFrame(refused.Frame)
		if err := errors.Join(connectErr, err); err != nil {
			return err
		}
		row, _, err := server.Decode(block)
		if err == nil {
			err = to.Reject(badRow(row, []int{0}, 0, errors.New(refused.Cause)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func badRow(b table.Batch, key []int, row int, cause error) *sdk.BadRow {
	bad := sdk.BadRowOf(b, row, cause)
	if len(key) > 0 {
		bad.Origin += " (" + database.NameRow(b, key, row) + ")"
	}
	return bad
}

func (s *sink) Commit(ctx context.Context, epoch sdk.Epoch, receipts [][]byte) error {
	if len(receipts) == 0 {
		return nil
	}
	const name = "inserts"
	j := new(journal)
	if _, err := spool.ReadKept(s.spool, epoch.Owner, name, j); err != nil {
		return err
	}
	if j.Epoch != epoch.Number {
		j = &journal{Epoch: epoch.Number}
	}
	j.save = func() error { return keep(s, epoch.Owner, name, j) }
	if err := s.spool.Commit(ctx, epoch, receipts, publisher{s, epoch, j}); err != nil {
		return err
	}
	return s.rejectRefused(ctx, j, s.env.InCommit)
}

func (s *sink) Discard(_ context.Context, leftovers sdk.Leftovers) error {
	return s.spool.Discard(leftovers)
}

type publisher struct {
	*sink
	epoch   sdk.Epoch
	journal *journal
}

// Floor has nothing to say: the tokens and the journal tell how far a try got.
func (publisher) Floor(context.Context, []spool.File) ([]byte, error) { return nil, nil }

func (p publisher) Publish(ctx context.Context, files []spool.File, _ []byte, _ bool) error {
	const mostAtOnce = 4
	inserts, ctx := errgroup.WithContext(ctx)
	inserts.SetLimit(min(p.env.Parallelism, mostAtOnce))
	for _, file := range files {
		var blocks []int64
		if err := json.Unmarshal(file.Note, &blocks); err != nil {
			return errors.Join(sdk.Stale(err), inserts.Wait())
		}
		for number, at := range blocks {
			inserts.Go(func() error {
				return p.insertSpooled(ctx, file, at, fmt.Sprint("nexus-", p.epoch.Sink, "-", file.Name, "-", number))
			})
		}
	}
	return inserts.Wait()
}

func (p publisher) insertSpooled(ctx context.Context, file spool.File, at int64, token string) error {
	reader, err := file.Open()
	if err != nil {
		return err
	}
	defer reader.Close()
	frame, err := reader.AppendFrame(nil, at)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	block, err := clickhouse.ParseFrame(frame)
	if err != nil {
		return err
	}
	block.StoredIn(reader)
	return p.insert(ctx, block, token, p.journal)
}
