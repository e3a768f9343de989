package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	ice "github.com/apache/iceberg-go"

	"nexus/sdk"
	"nexus/table"
)

// Compaction rewrites small files and deletes into few files, while other commits go on.
type Compaction struct {
	*Table
	Branch string
	// Overrides win over the table's properties.
	Overrides map[string]string
	// Thorough takes on the files of all writers, and leaves no deletes. Otherwise only Nexus's own files
	// are touched, and only where enough has piled up to pay for the work.
	Thorough bool
	// Creating is told of each file before it exists. Publishing is told that those so far may be committed.
	Creating   func(name table.Name, path string) error
	Publishing func() error

	// Removed and Added count the files so far.
	Removed, Added int
	// converted says that equality deletes have had their turn, so that new ones cannot starve the rest.
	converted bool
}

// When a partition is worth the work, unless it is to be Thorough.
const (
	enoughSmallFiles  = 8
	enoughDeleteFiles = 4
	// A file is rewritten when one of this many rows is deleted.
	deadShare = 3
)

// The most that one snapshot of a compaction takes on.
const roundBytes, roundKeys = 2 << 30, 1 << 20

// errOvertaken says that another program rewrote the same files first.
var errOvertaken = errors.New("another program rewrote the same files")

// Run compacts until nothing worth it is left.
func (c *Compaction) Run(ctx context.Context) error {
	// A stream compacts for a third of the time at most, so a pause of random length may find it at rest.
	const mostSetbacks, pauseUnit = 12, 100 * time.Millisecond
	c.converted = false
	for setbacks := 0; ; {
		switch more, err := c.round(ctx); {
		case errors.Is(err, errOvertaken) && setbacks < mostSetbacks:
			if setbacks, c.converted = setbacks+1, false; sdk.Sleep(ctx, rand.N(time.Duration(setbacks)*pauseUnit)) != nil {
				return context.Cause(ctx)
			}
		case errors.Is(err, errOvertaken):
			return fmt.Errorf("cannot compact table %s: again and again, %w; if that is a stream, stop it meanwhile, or give it compaction.enabled = false", c.Name, err)
		case err != nil:
			return fmt.Errorf("cannot compact table %s: %w", c.Name, err)
		case !more:
			return nil
		default:
			setbacks = 0
		}
	}
}

// round is one snapshot of a compaction, planned on the files of start.
type round struct {
	*Compaction
	start    *Version
	live     []*File
	settings Settings

	change   Change
	rewrites []rewrite
	created  []string
}

func (c *Compaction) round(ctx context.Context) (more bool, err error) {
	r := &round{Compaction: c, change: Change{Upkeep: true}}
	if r.start, err = c.Load(ctx); err != nil {
		return false, err
	}
	if version := r.start.Meta.Version(); version > 2 && !c.Thorough {
		return false, nil
	} else if version > 2 {
		return false, sdk.Permanent(fmt.Errorf("it has format version %d, whose row IDs Nexus would not keep; compact it with Spark", version))
	}
	if r.settings, err = NewSettings(r.start.Meta.Properties(), c.Overrides); err != nil {
		return false, err
	}
	c.Track(r.start.Meta.CurrentSchema().IdentifierFieldIDs...)
	if r.live, err = r.start.Live(r.start.Head(c.Branch)); err != nil {
		return false, err
	}
	var creating sync.Mutex
	r.start.Creating = func(name table.Name, path string) error {
		creating.Lock()
		defer creating.Unlock()
		if r.created = append(r.created, path); c.Creating != nil {
			return c.Creating(name, path)
		}
		return nil
	}
	if more, err = r.plan(); err == nil && len(r.change.Remove) > 0 && c.Publishing != nil {
		err = c.Publishing()
	}
	if err != nil || len(r.change.Remove) == 0 {
		r.abandon(ctx)
		return false, err
	}
	return more, r.commit(ctx)
}

func (r *round) abandon(ctx context.Context) {
	if v, err := r.start.With(context.WithoutCancel(ctx)); err == nil {
		v.Remove(r.created...)
	}
}

func (c *Compaction) mayTouch(f *File) bool { return c.Thorough || f.isOwn() }

func (r *round) plan() (more bool, _ error) {
	if equalities := Select(r.live, func(f *File) bool { return f.Content == ice.EntryContentEqDeletes && r.mayTouch(f) }); equalities != nil && !r.converted {
		return true, r.convert(equalities)
	}
	deletes, dead := r.start.NewDeletes(r.live), deadRows{}
	var size int64
	for _, files := range byPartition(r.live) {
		if more = size > roundBytes; more {
			break
		}
		rewritten, err := r.planPartition(files, deletes, dead)
		if err != nil {
			return false, err
		}
		size += rewritten
	}
	positions, err := r.start.writePositions(dead, r.settings)
	r.change.Add = append(r.change.Add, positions...)
	return more, err
}

// convert replaces equality deletes, which every reader must join with every row, by the positions that they delete.
func (r *round) convert(equalities []*File) error {
	var keys int64
	for _, f := range equalities {
		if keys > 0 && keys+f.Rows > roundKeys {
			break
		}
		keys, r.change.Remove = keys+f.Rows, append(r.change.Remove, f)
	}
	r.converted = len(r.change.Remove) == len(equalities)
	converted := r.start.NewDeletes(r.change.Remove)
	known := r.start.NewDeletes(Select(r.live, func(f *File) bool { return f.Content == ice.EntryContentPosDeletes }))
	dead := deadRows{}
	for _, f := range Select(r.live, (*File).IsData) {
		gone, err := r.start.NewlyDead(f, converted, known)
		if err != nil {
			return err
		}
		dead.add(f, gone)
	}
	var err error
	r.change.Add, err = r.start.writePositions(dead, r.settings)
	return err
}

// NewlyDead returns the rows of a data file that some deletes delete, and the earlier ones do not.
func (v *Version) NewlyDead(f *File, added, earlier *Deletes) (Positions, error) {
	dead, err := added.Dead(v, f)
	if err != nil || dead == nil {
		return nil, err
	}
	before, err := earlier.Dead(v, f)
	return dead.Except(before), err
}

func (d deadRows) add(f *File, rows Positions) {
	if list := slices.AppendSeq(d[f], rows.all); len(list) > 0 {
		d[f] = list
	}
}

// toMerge chooses small files of like size, so that a row is rewritten only a few times on its way to a full file.
func (r *round) toMerge(data []*File) []*File {
	const smallShare, tinyBytes = 4, 256 << 10
	small := Select(data, func(f *File) bool { return r.mayTouch(f) && f.Bytes < r.settings.fileBytes/smallShare })
	slices.SortStableFunc(small, func(a, b *File) int { return cmp.Compare(a.Bytes, b.Bytes) })
	count, sum := 0, int64(0)
	for i, f := range small {
		if sum += f.Bytes; r.Thorough || f.Bytes < tinyBytes || f.Bytes <= sum/smallShare {
			count = i + 1
		}
	}
	if count < 2 || count < enoughSmallFiles && !r.Thorough {
		return nil
	}
	return small[:count]
}

// planPartition rewrites what is worth it, and gathers the deletes of the other files in dead. It
// returns the bytes that it has read.
func (r *round) planPartition(files []*File, deletes *Deletes, dead deadRows) (size int64, _ error) {
	data := Select(files, (*File).IsData)
	positions := Select(files, func(f *File) bool { return f.Content == ice.EntryContentPosDeletes && r.mayTouch(f) })
	merged, job := r.toMerge(data), rewrite{}
	if merged == nil && (positions == nil || !r.Thorough && len(positions) < enoughDeleteFiles && rowsOf(positions)*deadShare < rowsOf(data)) {
		return 0, nil
	}
	merging := map[*File]bool{}
	for _, f := range merged {
		merging[f] = true
	}
	kept := deadRows{}
	slices.SortStableFunc(data, func(a, b *File) int { return cmp.Compare(a.sequence, b.sequence) })
	for _, f := range data {
		gone, err := deletes.Dead(r.start, f)
		if err != nil {
			return 0, err
		}
		if n := gone.Count(); merging[f] || n > 0 && r.mayTouch(f) && (r.Thorough || n*deadShare >= f.Rows) {
			job.from, job.dead, size = append(job.from, f), append(job.dead, gone), size+f.Bytes
		} else {
			kept.add(f, gone)
		}
	}
	if job.from == nil && len(positions) == 1 && len(kept) > 0 { // it would be written again as it is
		return 0, nil
	}
	if maps.Copy(dead, kept); job.from != nil {
		if err := job.run(r.start, r.start.Meta.CurrentSchema(), r.settings, nil); err != nil {
			return 0, err
		}
	}
	r.rewrites, r.change.Add = append(r.rewrites, job), append(r.change.Add, job.to...)
	r.change.Remove = append(append(r.change.Remove, job.from...), positions...)
	return size, nil
}

func rowsOf(files []*File) (rows int64) {
	for _, f := range files {
		rows += f.Rows
	}
	return rows
}

func (r *round) commit(ctx context.Context) error {
	tried, added := false, 0
	_, err := r.Commit(ctx, r.Branch, func(v *Version) (*Change, error) {
		change, err := r.rebase(v)
		if err == nil {
			tried, added = true, len(change.Add)
		}
		return change, err
	})
	if err == nil {
		r.Removed, r.Added = r.Removed+len(r.change.Remove), r.Added+added
	} else if !tried {
		r.abandon(ctx)
	}
	return err
}

// rebase fits the round to the commits that came after its start. Rows that those deleted from
// rewritten files are deleted from the new ones.
func (r *round) rebase(v *Version) (*Change, error) {
	live, err := v.Live(v.Head(r.Branch))
	if err != nil {
		return nil, err
	}
	change := r.change
	change.Remove = Without(live, Without(live, r.change.Remove)) // as the manifests have them now
	arrived := Without(live, r.live)
	backdated := slices.ContainsFunc(arrived, func(f *File) bool {
		return f.sequence <= r.start.Meta.LastSequenceNumber() && v.Meta.Version() > 1
	})
	if len(change.Remove) < len(r.change.Remove) || backdated || v.Meta.CurrentSchema().ID != r.start.Meta.CurrentSchema().ID {
		return nil, errOvertaken
	}
	deletes, dead := v.NewDeletes(arrived), deadRows{}
	for _, job := range r.rewrites {
		if err := job.moveDeletes(v, deletes, dead); err != nil {
			return nil, err
		}
	}
	positions, err := v.writePositions(dead, r.settings)
	change.Add, change.Scratch = slices.Concat(change.Add, positions), PathsOf(positions)
	return &change, err
}
