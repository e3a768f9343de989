// Package fake is FakeSource. A row depends only on the seed, its table and its number, so a resumed
// job makes the same rows again.
package fake

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"time"

	"nexus/sdk"
	"nexus/table"
)

// Plugin is FakeSource.
var Plugin = sdk.NewSource("FakeSource", "Makes up rows, for trials and tests.", open)

// work is a range of a table's row numbers.
type work struct {
	Table string `json:"table"`
	From  int64  `json:"from"`
	To    int64  `json:"to"`
}

// memo is what makes the rows of a run, apart from the options.
type memo struct {
	Seed uint64 `json:"seed"`
	// Now is the value of CURRENT_TIMESTAMP.
	Now time.Time `json:"now"`
	// Rows has the rows per lane of each planned table.
	Rows map[string]int64 `json:"rows"`
}

type source struct {
	env    sdk.Env
	seed   *int64
	tables []*fakeTable
	byName map[string]*fakeTable
	memo   memo
}

func open(o Options, env sdk.Env) (sdk.Source[work], error) {
	s := &source{env: env, seed: o.Seed, byName: map[string]*fakeTable{}}
	var problems sdk.Problems
	blocks, err := sdk.EachTable(o.Written, o.TableOptions, o.Tables)
	problems.Add(o.At("tables_configs"), err)
	for i := range blocks {
		tables, err := newTables(&blocks[i], env)
		problems.Add(blocks[i].At("schema"), err)
		for _, t := range tables {
			s.tables, s.byName[t.table.Name.String()] = append(s.tables, t), t
		}
	}
	return s, problems.Err()
}

func (s *source) Tables(context.Context, []*table.Table) ([]*table.Table, error) {
	tables := make([]*table.Table, len(s.tables))
	for i, t := range s.tables {
		tables[i] = t.table
	}
	return tables, nil
}

// Plan follows SeaTunnel: each degree of a written parallelism is a lane with all of row.num, and a
// stream stays open after its rows.
func (s *source) Plan(_ context.Context, progress sdk.Progress[work]) (plan sdk.Plan[work], err error) {
	if s.memo.Rows == nil { // later calls run beside the readers, and find nothing new
		if err := s.recall(progress); err != nil {
			return plan, err
		}
	}
	for _, split := range progress.Open {
		if s.byName[split.Work.Table] == nil {
			plan.Drop = append(plan.Drop, split.ID)
		}
	}
	for _, t := range s.tables {
		name := t.table.Name.String()
		s.env.Meters.Estimate(t.table.Name, t.perLane()*lanes(s.env))
		if before, planned := s.memo.Rows[name]; planned && before != t.perLane() {
			return plan, sdk.Stale(fmt.Errorf("table %s had %d rows, and now has %d", name, before, t.perLane()))
		} else if planned {
			continue
		}
		s.memo.Rows[name] = t.perLane()
		total, size := t.perLane()*lanes(s.env), t.perLane()
		if t.Pause == 0 && t.Rows == nil { // without pauses, any reader can make any rows
			const smallest, perReader = 1 << 16, 4
			size = max(smallest, total/int64(perReader*s.env.Parallelism)+1)
		}
		for from := int64(0); from < total; from += size {
			plan.Add = append(plan.Add, sdk.Split[work]{ID: fmt.Sprint(name, ":", from), Work: work{name, from, min(from+size, total)}})
		}
	}
	plan.Done = !s.env.Streaming
	plan.Memo, err = json.Marshal(s.memo)
	return plan, err
}

func lanes(env sdk.Env) int64 { return int64(max(env.WrittenParallelism, 1)) }

func (s *source) recall(progress sdk.Progress[work]) error {
	s.memo = memo{Seed: rand.Uint64(), Now: time.Now(), Rows: map[string]int64{}}
	if s.seed != nil {
		s.memo.Seed = uint64(*s.seed)
	}
	if progress.First {
		return nil
	}
	if err := json.Unmarshal(progress.Memo, &s.memo); err != nil {
		return sdk.Stale(err)
	}
	if s.seed != nil && uint64(*s.seed) != s.memo.Seed {
		return sdk.Stale(fmt.Errorf("the seed was %d, and is now %d", int64(s.memo.Seed), *s.seed))
	}
	return nil
}

func (s *source) Read(ctx context.Context, w work, out sdk.Emitter[work]) error {
	t := s.byName[w.Table]
	if t.Rows != nil {
		return t.readGiven(w, s.memo.Now, s.env, out)
	}
	g, err := t.newGenerator(s.memo.Seed, s.memo.Now)
	if err != nil {
		return err
	}
	const firstBatchRows = 16 // until it is known how large rows are
	rows, batchRows := table.NewRows(t.table), int64(min(firstBatchRows, s.env.BatchRows))
	burst := (t.RowCount + t.Splits - 1) / t.Splits
	for w.From < w.To {
		end := min(w.To, w.From+batchRows)
		if inLane := w.From % t.RowCount; t.Pause > 0 {
			if inLane > 0 && inLane%burst == 0 {
				sdk.WatcherOf(out).Idle(t.Pause)
				if err := sdk.Sleep(ctx, t.Pause); err != nil {
					return err
				}
			}
			end = min(end, w.From+burst-inLane%burst)
		}
		b, err := g.batch(rows, w.From, end)
		if err != nil {
			return err
		}
		if w.From = end; w.From < w.To {
			batchRows = int64(s.env.RowsAfter(b))
			rows.ReserveLike(b, float64(min(batchRows, w.To-w.From))/float64(b.Len()))
		}
		if err := emit(out, b, w); err != nil {
			return err
		}
	}
	return nil
}

func emit(out sdk.Emitter[work], b table.Batch, rest work) error {
	if err := out.Emit(b); err != nil {
		return err
	}
	return out.Mark(rest)
}

// numbered is the Meta of made-up rows.
type numbered struct {
	table table.Name
	first int64
}

func (n numbered) Origin(row int) string {
	return fmt.Sprintf("row %d of table %s", n.first+int64(row)+1, n.table)
}

func (*source) Forget(saved *table.Table, progress *sdk.Progress[work]) error {
	progress.DropSplits(func(w work) bool { return w.Table == saved.Name.String() })
	return sdk.EditMemo(progress, func(m *memo) { delete(m.Rows, saved.Name.String()) })
}

// Chronological implements sdk.Chronological: rows are made as time passes.
func (*source) Chronological() {}
