package localfile

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"nexus/plugins/internal/parquetfile"
	"nexus/sdk"
	"nexus/storage"
	"nexus/table"
)

const (
	// Writers share heldBudget for their files, within these bounds for each. A writer's share is the
	// size of a row group when it has one file.
	heldBudget, leastHeld, mostHeld = 64 << 20, 6 << 20, 16 << 20
	// maxSyncs is how many finished files of one writer go to disk at once.
	maxSyncs = 8
)

// content turns batches into the bytes of one file.
type content interface {
	write(table.Batch, sdk.Rejecter) error
	// held is the memory that flush would free.
	held() int
	flush() error
	finish() error
}

type parquetContent struct{ *parquetfile.Writer }

func (p parquetContent) write(b table.Batch, _ sdk.Rejecter) error {
	p.Write(b)
	return nil
}
func (p parquetContent) held() int     { return p.Held() }
func (p parquetContent) flush() error  { return p.Flush() }
func (p parquetContent) finish() error { return p.Close() }

type fileKey struct {
	*output
	partition string
}

// openFile is a file that can take more rows.
type openFile struct {
	content
	disk *diskFile
	rows int
}

type writer struct {
	*sink
	volume
	// stop ends the uploads.
	stop       context.CancelFunc
	id         sdk.WriterID
	open       map[fileKey]*openFile
	receipt    []stagedFile
	areas      map[string]bool
	encoders   map[*output]*lineEncoder
	layouts    map[*output]*parquetfile.Layout
	compressor compressor
	handles    handles
	syncs      errgroup.Group
	sorters    map[*binding]*sorter
	// held and sorted are the bytes in the files' memory and in the sorters.
	held, sorted int
}

func (s *sink) Begin(ctx context.Context, id sdk.WriterID) (sdk.Writer, error) {
	w, err := s.newWriter(id)
	if err == nil {
		w.volume, err = s.connect(ctx)
	}
	if err != nil {
		return nil, err
	}
	w.ctx, w.stop = context.WithCancel(context.WithoutCancel(ctx))
	return w, nil
}

func (s *sink) newWriter(id sdk.WriterID) (_ *writer, err error) {
	w := &writer{
		sink: s, id: id, open: map[fileKey]*openFile{}, areas: map[string]bool{}, sorters: map[*binding]*sorter{},
		encoders: map[*output]*lineEncoder{}, layouts: map[*output]*parquetfile.Layout{},
	}
	w.handles.writeback.SetLimit(1)
	if w.syncs.SetLimit(maxSyncs); s.Format != parquetFormat {
		w.compressor, err = newCompressor(s.Compression)
	}
	return w, err
}

var errNotAnInsert = errors.New("this format holds only inserts, and an update or delete would look like one; choose a file_format_type such as debezium_json, or send the changes to a table")

func (w *writer) Write(_ context.Context, b table.Batch) error {
	bound := w.bindingOf(b.Table)
	if row := slices.IndexFunc(b.Kinds, func(k table.Kind) bool { return k != table.Insert }); row >= 0 && !w.holdsChanges() {
		return sdk.BadRowOf(b, row, fmt.Errorf("the row is an %s: %w", b.Kind(row), errNotAnInsert))
	}
	if bound.partitioner == nil {
		return w.add(fileKey{output: bound.output}, b.Project(bound.table, bound.columns))
	}
	if w.sorters[bound] == nil {
		w.sorters[bound] = &sorter{binding: bound, byKey: map[string]*sortedPartition{}}
	}
	if err := w.sorters[bound].add(b, w.id.Rejecter); err != nil {
		return err
	}
	if w.sorted += b.Size(); w.sorted < maxSorted {
		return nil
	}
	return w.dealSorted()
}

func (w *writer) dealSorted() error {
	for _, s := range w.sorters {
		if err := s.deal(w.add); err != nil {
			return err
		}
	}
	w.sorted = 0
	return nil
}

func (w *writer) add(key fileKey, b table.Batch) error {
	for b.Len() > 0 {
		f := w.open[key]
		if f == nil {
			var err error
			if f, err = w.create(key); err != nil {
				return err
			}
		}
		n := b.Len()
		if !w.SingleFile {
			n = min(n, w.RowsPerFile-f.rows)
		}
		w.held -= f.held()
		if err := f.write(b.Slice(0, n), w.id.Rejecter); err != nil {
			return err
		}
		if f.rows += n; f.rows == w.RowsPerFile && !w.SingleFile {
			if err := w.finish(key); err != nil {
				return err
			}
		} else {
			w.held += f.held()
		}
		if n == b.Len() {
			break
		}
		b = b.Slice(n, b.Len())
	}
	return w.makeRoom()
}

// makeRoom flushes the files that hold the most, until half the memory is free.
func (w *writer) makeRoom() error {
	maxHeld := min(max(heldBudget/w.env.Parallelism, leastHeld), mostHeld)
	if w.held < maxHeld {
		return nil
	}
	for _, f := range slices.SortedFunc(maps.Values(w.open), func(a, b *openFile) int { return cmp.Compare(b.held(), a.held()) }) {
		if w.held < maxHeld/2 {
			break
		}
		w.held -= f.held()
		if err := f.flush(); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) create(key fileKey) (*openFile, error) {
	area := w.staging(w.volume, key.folder, w.id.Owner)
	staged := stagedFile{
		Path:   area.file(fmt.Sprintf("%d-%d-%d%s", w.id.Attempt, w.id.Number, len(w.receipt), partSuffix)),
		Folder: key.folder, Partition: key.partition, Name: key.name,
	}
	f := &openFile{disk: &diskFile{path: staged.Path, handles: &w.handles}}
	if w.where.Remote() {
		f.disk.path, f.disk.goesTo = filepath.Join(w.scratch(w.id.Owner), filepath.Base(staged.Path)), staged.Path
	}
	if folder := filepath.Dir(f.disk.path); !w.areas[folder] {
		if err := sdk.MakeDirs(folder, folderMode); err != nil {
			return nil, err
		}
		w.areas[folder] = true
	}
	var err error
	if f.content, err = w.newContent(key.output, f.disk); err != nil {
		return nil, err
	}
	w.open[key], w.receipt, w.held = f, append(w.receipt, staged), w.held+f.held()
	return f, nil
}

func (w *writer) newContent(out *output, to io.Writer) (_ content, err error) {
	if w.Format == parquetFormat {
		if w.layouts[out] == nil {
			w.layouts[out], err = parquetfile.NewLayout(out.table, parquetfile.WriterOptions{Codec: parquetfile.Codecs[w.Compression], Int96: w.Int96})
			if err != nil {
				return nil, err
			}
		}
		return parquetContent{w.layouts[out].NewWriter(to)}, nil
	}
	if w.encoders[out] == nil {
		if w.encoders[out], err = newLineEncoder(out.table, &w.Options); err != nil {
			return nil, err
		}
	}
	return &lineFile{encoder: w.encoders[out], compressor: w.compressor, out: to, pending: bytes.Clone(w.encoders[out].start)}, nil
}

// finish completes a file, and syncs or sends it while the writer goes on.
func (w *writer) finish(key fileKey) error {
	f := w.open[key]
	delete(w.open, key)
	if err := f.finish(); err != nil {
		return err
	}
	handle, err := f.disk.release()
	if err != nil {
		return err
	}
	w.syncs.Go(func() error {
		if f.disk.goesTo != "" {
			return errors.Join(handle.Close(), w.send(f.disk))
		}
		return errors.Join(handle.Sync(), handle.Close())
	})
	return nil
}

func (w *writer) send(f *diskFile) error {
	local, err := os.Open(f.path)
	if err != nil {
		return err
	}
	return errors.Join(storage.Upload(w.ctx, w.system, f.goesTo, local), local.Close(), os.Remove(f.path))
}

func (w *writer) Prepare(ctx context.Context) ([]byte, error) {
	defer context.AfterFunc(ctx, w.stop)()
	if err := w.dealSorted(); err != nil {
		return nil, err
	}
	for key := range w.open {
		if err := w.finish(key); err != nil {
			return nil, err
		}
	}
	if err := w.syncs.Wait(); err != nil {
		return nil, diskError(err)
	}
	for area := range w.areas {
		if err := sdk.SyncDir(area); err != nil {
			return nil, err
		}
	}
	return json.Marshal(w.receipt)
}

// Close leaves unfinished files to Discard.
func (w *writer) Close() error {
	w.stop()
	_ = w.syncs.Wait() // what Prepare has not waited for does not count
	return w.handles.closeAll()
}

// stageEmptyFile stages the file that is published if no row comes.
func (s *sink) stageEmptyFile(area staging, out *output) error {
	w, err := s.newWriter(sdk.WriterID{})
	if err != nil {
		return err
	}
	var data bytes.Buffer
	empty, err := w.newContent(out, &data)
	if err != nil {
		return err
	}
	if err := empty.finish(); err != nil {
		return err
	}
	return area.system.Replace(area.ctx, area.file(emptyName), data.Bytes())
}
