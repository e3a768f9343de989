package checkpoint

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"nexus/sdk"
	"nexus/storage"
)

// The folder exchangeName has a file for the current term, and the messages of its workers. unsettledName
// stays in it for as long as a worker of an earlier term may yet wake up.
const exchangeName, unsettledName, aliveName = "pool", "unsettled", "alive"

// Shared is a Store that the workers of a pool can use together.
type Shared interface {
	// Unsettled reports whether a pool has run the job, and may have left a paused worker behind.
	Unsettled(context.Context) (bool, error)
	// BeginTerm ends every earlier term.
	BeginTerm(context.Context) (*Term, error)
}

// Term is one attempt at a job on a pool. It lasts while its file does, and its workers exchange files beside that.
type Term struct {
	ID string
	exchange
	// folder is the job's, as this machine's plugins see it. private is set if no other machine does.
	folder  string
	private *Dir
	staging string
	// inherited says that the job was unsettled before.
	inherited bool
}

type exchange struct {
	system storage.FS
	path   string
}

func (e exchange) unsettled(ctx context.Context) (bool, error) {
	return storage.Exists(ctx, e.system, path.Join(e.path, unsettledName))
}

// begin looks at holds between each look and each deed, so that a replaced holder ends no later term and starts none.
func (e exchange) begin(ctx context.Context, t *Term, holds func() error) (_ *Term, err error) {
	const idLength = 12
	t.ID, t.exchange = strings.ToLower(rand.Text()[:idLength]), e
	if t.inherited, err = e.unsettled(ctx); err == nil {
		err = e.removeAll(ctx, holds, func(name string) bool { return name != unsettledName })
	}
	if err == nil && !t.inherited {
		err = e.system.Replace(ctx, path.Join(e.path, unsettledName), nil)
	}
	if err == nil {
		err = e.system.Replace(ctx, t.file(aliveName), nil)
	}
	if err = cmp.Or(holds(), err); err != nil {
		return nil, fmt.Errorf("cannot keep the job's state: %w", err)
	}
	return t, nil
}

func (e exchange) removeAll(ctx context.Context, holds func() error, unwanted func(name string) bool) error {
	entries, err := e.system.ReadDir(ctx, e.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	err = cmp.Or(err, holds())
	for i := 0; i < len(entries) && err == nil; i++ {
		if unwanted(entries[i].Name()) {
			err = e.system.Remove(ctx, path.Join(e.path, entries[i].Name()))
		}
	}
	return err
}

func (d *Dir) exchange() exchange {
	return exchange{storage.Disk{}, filepath.Join(d.path, exchangeName)}
}

// Unsettled implements Shared.
func (d *Dir) Unsettled(ctx context.Context) (bool, error) { return d.exchange().unsettled(ctx) }

// BeginTerm implements Shared.
func (d *Dir) BeginTerm(ctx context.Context) (*Term, error) {
	return d.exchange().begin(ctx, &Term{folder: d.path, staging: d.fence.Staging}, d.holds)
}

func (r *remote) exchange() exchange {
	return exchange{r.object.bucket, path.Join(r.folder.Path, exchangeName)}
}

func (r *remote) Unsettled(ctx context.Context) (bool, error) { return r.exchange().unsettled(ctx) }

func (r *remote) BeginTerm(ctx context.Context) (*Term, error) {
	return r.exchange().begin(ctx, &Term{folder: r.Folder()}, func() error {
		_, err := r.Load()
		return err
	})
}

// JoinTerm is for the workers that do not hold the job. They call Leave, where its holder calls End.
func JoinTerm(ctx context.Context, folder, job, id string) (*Term, error) {
	r, err := parseRoot(ctx, folder)
	if err != nil {
		return nil, err
	}
	t := &Term{ID: id, exchange: exchange{r.system(), path.Join(r.Path, job, exchangeName)}, folder: filepath.Join(r.Path, job)}
	if r.bucket != nil {
		if t.private, err = openScratch("worker-"); err != nil {
			return nil, errors.Join(err, r.bucket.Close())
		}
		t.folder = filepath.Join(t.private.path, blobsName)
	}
	return t, nil
}

// Leave frees what JoinTerm took.
func (t *Term) Leave() error {
	if bucket, remote := t.system.(*storage.Bucket); remote {
		return errors.Join(t.private.destroy(), bucket.Close())
	}
	return nil
}

// End ends the term. quiet says that none of its workers is unaccounted for, and fenced that the sinks have
// shut out those of earlier terms.
func (t *Term) End(ctx context.Context, quiet, fenced bool) error {
	settled := quiet && (fenced || !t.inherited) && t.check(ctx) == nil
	err := t.removeAll(ctx, ctx.Err, func(name string) bool { return strings.HasPrefix(name, t.ID) || settled && name == unsettledName })
	t.system.RemoveEmptyDir(ctx, t.path)
	return err
}

func (t *Term) file(name string) string { return path.Join(t.path, t.ID+"-"+name) }

// Folder is for sdk.Env.StateDir.
func (t *Term) Folder() string { return t.folder }

// Fence is for sdk.Env.
func (t *Term) Fence() sdk.Fence {
	const patience = time.Minute
	return sdk.Fence{Term: t.ID, Staging: t.staging, Holds: func() error {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		return t.check(ctx)
	}}
}

func (t *Term) check(ctx context.Context) error {
	alive, err := t.Has(ctx, aliveName)
	if err == nil && !alive {
		return ErrReplaced
	}
	return err
}

// Has reports whether a message is there. It opens it, because NFS may answer a Stat from its cache.
func (t *Term) Has(ctx context.Context, name string) (bool, error) {
	file, err := t.system.Open(ctx, t.file(name))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, file.Close()
}

// Post leaves a message for another worker, who is told of it afterwards.
func Post[T any](ctx context.Context, t *Term, name string, message T) error {
	data, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return t.system.Replace(ctx, t.file(name), data)
}

// Fetch reads a message.
func Fetch[T any](ctx context.Context, t *Term, name string) (message T, _ error) {
	data, err := storage.ReadFile(ctx, t.system, t.file(name))
	if err != nil {
		return message, cmp.Or(t.check(ctx), err)
	}
	err = json.Unmarshal(data, &message)
	return message, err
}

// Remove removes a message.
func (t *Term) Remove(ctx context.Context, name string) error {
	return t.system.Remove(ctx, t.file(name))
}

// Parcel names, for each file of a worker's private folder, the message that holds it.
type Parcel map[string]string

// Ship moves the finished files of a private folder into messages.
func (t *Term) Ship(ctx context.Context) (Parcel, error) {
	if t.private == nil {
		return nil, nil
	}
	if err := os.MkdirAll(t.folder, 0o700); err != nil {
		return nil, err
	}
	found, err := lastingFiles(t.folder)
	parcel := Parcel{}
	for name := range found {
		parcel[name] = rand.Text()
		err = cmp.Or(err, upload(ctx, t.system, t.file(parcel[name]), filepath.Join(t.folder, name)))
		if err == nil {
			err = os.Remove(filepath.Join(t.folder, name))
		}
	}
	return parcel, err
}

// Receive moves shipped files into the holder's folder.
func (t *Term) Receive(ctx context.Context, parcel Parcel) error {
	for name, message := range parcel {
		if !filepath.IsLocal(name) {
			return fmt.Errorf("%w: a worker sent the file %q", ErrDamaged, name)
		}
		local := filepath.Join(t.folder, name)
		err := cmp.Or(os.MkdirAll(filepath.Dir(local), 0o700), download(ctx, t.system, t.file(message), local+storage.ScratchSuffix))
		if err == nil {
			err = errors.Join(os.Rename(local+storage.ScratchSuffix, local), t.Remove(ctx, message))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func upload(ctx context.Context, system storage.FS, to, local string) error {
	opened, err := os.Open(local)
	if err != nil {
		return err
	}
	defer opened.Close()
	return storage.Upload(ctx, system, to, opened)
}

func download(ctx context.Context, system storage.FS, from, local string) error {
	opened, err := system.Open(ctx, from)
	if err != nil {
		return err
	}
	defer opened.Close()
	to, err := os.OpenFile(local, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, opened)
	return errors.Join(err, to.Close())
}
