package localfile

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/google/uuid"

	"nexus/plugins/internal/files"
	"nexus/sdk"
	"nexus/table"
)

// Commit renames staged files into place. A rename is atomic, so a staged file that is gone has been
// published, even if its reader has moved it away since.
func (s *sink) Commit(_ context.Context, epoch sdk.Epoch, receipts [][]byte) error {
	staged, err := readReceipts(receipts)
	if err != nil {
		return err
	}
	filled := map[string]bool{}
	for _, f := range staged {
		if !filled[f.Folder] && !exists(filepath.Dir(f.Path)) {
			return errGone(f.Path)
		}
		filled[f.Folder] = true
	}
	for _, folder := range s.folders() {
		area := s.staging(folder, epoch.Owner)
		if err := area.drop(); err != nil {
			return err
		}
		if s.EmptyFile && !filled[folder] {
			staged = append(staged, stagedFile{Path: area.file(emptyName), Folder: folder, Name: s.nameIn(folder)})
		}
	}
	names := namer{sink: s, epoch: epoch, next: map[string]int{}}
	touched := map[string]bool{}
	for _, f := range staged {
		folder := filepath.Join(f.Folder, f.Partition)
		pending := exists(f.Path)
		if pending && !touched[folder] {
			if err := sdk.MakeDirs(folder, folderMode); err != nil {
				return diskError(err)
			}
		}
		if touched[filepath.Dir(f.Path)] = true; !pending {
			touched[f.Folder] = true
			continue
		}
		touched[folder] = true
		if err := os.Rename(f.Path, names.free(folder, f.Name)); err != nil {
			return diskError(err)
		}
	}
	return syncAll(touched)
}

func (s *sink) nameIn(folder string) string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.outputs[folder][0].name
}

// namer names the files of one commit.
type namer struct {
	*sink
	epoch sdk.Epoch
	next  map[string]int
}

// free returns a path that no file has, so that appending never overwrites.
func (n *namer) free(folder, expression string) string {
	transaction := fmt.Sprintf("T_%s_%06d", n.epoch.Run, n.epoch.Number)
	stem, numbered := transaction, "%s_%05d" // padded, so that name order is writing order
	if expression != "" {
		numbered = "%s_%d"
		stem = sdk.Expand(expression, func(name string) (string, bool) {
			switch name {
			case "transactionId":
				return transaction, true
			case "uuid":
				return uuid.NewString(), true
			}
			now := time.Now()
			_, offset := now.Zone()
			local := now.Add(time.Duration(offset) * time.Second).UnixMicro()
			return string(files.AppendEscaped(nil, n.NameTime.Append(nil, table.Timestamp, local))), name == "now"
		})
	}
	for stem = filepath.Join(folder, stem); ; {
		number := n.next[stem]
		n.next[stem]++
		path := fmt.Sprintf(numbered, stem, number) + n.extension()
		if number == 0 && n.SingleFile {
			path = stem + n.extension()
		}
		if _, err := os.Lstat(path); err != nil { // any error but "not there" fails the rename too
			return path
		}
	}
}
