package sdk

import (
	"encoding/json"
	"slices"

	"nexus/table"
)

// Reloader is a source that can read one table anew while its others resume.
type Reloader[S any] interface {
	// Forget changes saved progress so that the table is read from its start. The job is not running,
	// and Env.Offline is set.
	Forget(saved *table.Table, progress *Progress[S]) error
}

// DropSplits removes the open and ended splits whose work is unwanted.
func (p *Progress[S]) DropSplits(unwanted func(S) bool) {
	drop := func(s Split[S]) bool { return unwanted(s.Work) }
	p.Open, p.Ended = slices.DeleteFunc(p.Open, drop), slices.DeleteFunc(p.Ended, drop)
}

// EditMemo changes the memo of some progress as a value of the type M.
func EditMemo[M, S any](p *Progress[S], edit func(*M)) (err error) {
	var memo M
	if err := json.Unmarshal(p.Memo, &memo); err != nil {
		return err
	}
	edit(&memo)
	p.Memo, err = json.Marshal(memo)
	return err
}

type rawReloader[S any] struct{ Reloader[S] }

func (r rawReloader[S]) Forget(saved *table.Table, raw *Progress[json.RawMessage]) error {
	progress, err := convertProgress(*raw, decodeWork[S])
	if err == nil {
		err = r.Reloader.Forget(saved, &progress)
	}
	if err == nil {
		*raw, err = convertProgress(progress, encodeWork[S])
	}
	return err
}
