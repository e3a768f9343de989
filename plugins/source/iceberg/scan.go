package iceberg

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	ice "github.com/apache/iceberg-go"

	"nexus/plugins/internal/iceberg"
	"nexus/sdk"
	"nexus/table"
)

// listing is the files of one snapshot.
type listing struct {
	// files has those of each manifest that the filter allows.
	files   [][]*iceberg.File
	deletes *iceberg.Deletes
}

// list reads the manifests once for all splits, which scan the same snapshot.
func (t *sourceTable) list(v *iceberg.Version, id int64) (*listing, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.listing != nil {
		return t.listing, nil
	}
	snapshot := v.Meta.SnapshotByID(id)
	if snapshot == nil {
		return nil, sdk.Stale(fmt.Errorf("snapshot %d of table %s expired before it was read to its end", id, t.Name))
	}
	manifests, err := v.Manifests(snapshot)
	if err != nil {
		return nil, err
	}
	var places []int
	var allowed []ice.ManifestFile
	for i, m := range manifests {
		if t.view.filter.AllowsManifest(m) {
			places, allowed = append(places, i), append(allowed, m)
		}
	}
	lists, err := v.Files(allowed)
	if err != nil {
		return nil, err
	}
	t.listing = &listing{make([][]*iceberg.File, len(manifests)), v.NewDeletes(slices.Concat(lists...))}
	for i, place := range places {
		t.listing.files[place] = lists[i]
	}
	return t.listing, nil
}

func (t *sourceTable) wants(f *iceberg.File) bool { return f.IsData() && t.view.filter.Allows(f) }

// cut divides the head into splits: runs of small files, and parts of large ones.
func (t *sourceTable) cut(ctx context.Context) (splits []sdk.Split[work], _ error) {
	const leastBytes, mostBytes, sharesPerReader, costOfFile = 16 << 20, 256 << 20, 4, 1 << 20
	if t.head == nil {
		return nil, nil
	}
	v, err := t.first.With(ctx)
	if err != nil {
		return nil, err
	}
	l, err := t.list(v, t.head.SnapshotID)
	if err != nil {
		return nil, err
	}
	var bytes, rows, wanted int64
	for _, f := range slices.Concat(l.files...) {
		if f.IsData() && !t.wants(f) {
			continue
		}
		if err := f.Readable(); err != nil {
			return nil, err
		}
		if f.IsData() {
			bytes, rows, wanted = bytes+f.Bytes+costOfFile, rows+f.Rows, wanted+1
		}
	}
	env := t.source.env
	env.Meters.Counter("files_to_read").Add(wanted)
	if !env.Streaming && t.query == nil {
		env.Meters.Estimate(t.Name, rows)
	}
	share := min(max(bytes/int64(sharesPerReader*env.Parallelism), leastBytes), mostBytes)
	add := func(w work) {
		splits = append(splits, sdk.Split[work]{ID: fmt.Sprintf("%s#%d", t.Name, len(splits)), Work: w})
	}
	for m, files := range slices.Backward(l.files) { // the oldest come last
		filled := share
		for i, f := range files {
			w := work{Table: t.Name, Snapshot: t.head.SnapshotID, Manifest: m, File: i, End: i + 1}
			switch parts := min(f.Bytes/share, f.Rows); {
			case !t.wants(f):
			case parts > 1:
				for part := range parts {
					w.From, w.To = f.Rows*part/parts, f.Rows*(part+1)/parts
					add(w)
				}
				filled = share
			case filled+f.Bytes >= share:
				add(w)
				filled = f.Bytes + costOfFile
			default:
				splits[len(splits)-1].Work.End, filled = i+1, filled+f.Bytes+costOfFile
			}
		}
	}
	return splits, nil
}

func (w work) span() iceberg.Span {
	return iceberg.Span{From: w.From, To: cmp.Or(w.To, iceberg.Whole.To), Row: w.Row}
}

func (t *sourceTable) read(ctx context.Context, w work, out sdk.Emitter[work]) error {
	v, err := t.first.With(ctx)
	if err != nil {
		return err
	}
	l, err := t.list(v, w.Snapshot)
	if err != nil {
		return err
	}
	for files := l.files[w.Manifest]; w.File < min(w.End, len(files)); w.File, w.Row = w.File+1, 0 {
		if !t.wants(files[w.File]) {
			continue
		}
		err := l.deletes.Scan(v, files[w.File], t.view.projection, w.span(), func(b table.Batch, next int64) error {
			if err := t.view.emit(ctx, b, out); err != nil {
				return err
			}
			w.Row = next
			return out.Mark(w)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
