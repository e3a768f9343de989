package checkpoint

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"nexus/sdk"
)

// A worker of a pool may be paused with the folder's lock in hand, so its successor takes the lock away.
// Such a holder has a folder of its own under holdersName, through which all its changes pass. The
// successor removes that first, which the file system orders before or after each of them.
const holdersName = "leaders" // the working copy of a remote state has a file "holders"

// ErrReplaced says that another process has taken the job over.
var ErrReplaced = errors.New("another worker has taken the job over")

func (d *Dir) holders() string { return filepath.Join(d.path, holdersName) }

func (d *Dir) heldForPool() bool {
	holders, _ := os.ReadDir(d.holders()) // without the folder there are none
	return len(holders) > 0
}

// shutOutOthers makes its own folder before it removes the rest, so that of two at once, at most one stays.
func (d *Dir) shutOutOthers(forPool bool) error {
	if forPool {
		d.fence.Staging = filepath.Join(d.holders(), rand.Text())
		if err := os.MkdirAll(d.fence.Staging, 0o700); err != nil {
			return err
		}
	}
	holders, err := os.ReadDir(d.holders())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, holder := range holders {
		if other := filepath.Join(d.holders(), holder.Name()); other != d.fence.Staging {
			err = errors.Join(err, os.RemoveAll(other))
		}
	}
	return err
}

// holds fails once the folder has been seized. It opens, because NFS may answer a Stat from its cache.
func (d *Dir) holds() error {
	if d.fence.Staging == "" {
		return nil
	}
	own, err := os.Open(d.fence.Staging)
	if err != nil {
		return ErrReplaced
	}
	return own.Close()
}

// openScratch takes a new private folder on this machine, and removes those that killed processes have left.
func openScratch(prefix string) (*Dir, error) {
	others, _ := os.ReadDir(cacheRoot()) // there may be none yet
	for _, other := range others {
		if !strings.HasPrefix(other.Name(), prefix) {
			continue
		}
		if unused, err := OpenDir(cacheRoot(), other.Name()); err == nil {
			_ = unused.destroy() // tidiness only
		}
	}
	for {
		if d, err := OpenDir(cacheRoot(), prefix+rand.Text()); !errors.Is(err, ErrLocked) { // else another is tidying
			return d, err
		}
	}
}

func (d *Dir) destroy() error { return errors.Join(os.RemoveAll(d.path), d.lock.Unlock()) }

// explain words the failure of a change.
func (d *Dir) explain(err error) error {
	if err == nil {
		return nil
	}
	if replaced := d.holds(); replaced != nil {
		return sdk.Permanent(replaced)
	}
	return unwritable(err)
}
