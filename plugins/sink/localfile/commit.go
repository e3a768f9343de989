package localfile

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/uuid"

	"nexus/plugins/internal/files"
	"nexus/sdk"
	"nexus/storage"
	"nexus/table"
)

// Commit renames staged files into place. A rename is atomic, so a staged file that is gone has been
// published, even if its reader has moved it away since.
func (s *sink) Commit(ctx context.Context, epoch sdk.Epoch, receipts [][]byte) error {
	staged, err := readReceipts(receipts)
	if err != nil {
		return err
	}
	v, err := s.connect(ctx)
	if err != nil {
		return err
	}
	filled, received := map[string]bool{}, len(staged)
	for _, f := range staged {
		filled[f.Folder] = true
	}
	for _, folder := range s.folders() {
		if s.EmptyFile && !filled[folder] {
			staged = append(staged, stagedFile{Path: s.staging(v, folder, epoch.Owner).file(emptyName), Folder: folder, Name: s.nameIn(folder)})
		}
	}
	touched := areasOf(staged)
	present, err := v.contents(touched)
	if err != nil {
		return err
	}
	for _, f := range staged[:received] {
		if !present[filepath.Dir(f.Path)] {
			return s.errGone(f.Path)
		}
	}
	names, publish := &namer{sink: s, volume: v, epoch: epoch, next: map[string]int{}}, (*namer).rename
	if _, isBucket := v.system.(*storage.Bucket); isBucket {
		if err := names.recall(staged[:received], staged, present); err != nil {
			return err
		}
		publish = (*namer).copy
	}
	for _, folder := range s.folders() {
		if err := s.staging(v, folder, epoch.Owner).drop(); err != nil {
			return err
		}
	}
	for _, f := range staged {
		touched[f.Folder], touched[filepath.Join(f.Folder, f.Partition)] = true, true
	}
	if err := publish(names, slices.DeleteFunc(staged, func(f stagedFile) bool { return !present[f.Path] })); err != nil {
		return diskError(err)
	}
	return v.syncAll(touched)
}

func (n *namer) rename(pending []stagedFile) error {
	made := map[string]bool{}
	for _, f := range pending {
		if folder := filepath.Join(f.Folder, f.Partition); !made[folder] {
			if err := n.system.MakeDirs(n.ctx, folder); err != nil {
				return err
			}
			made[folder] = true
		}
		to, err := n.free(f)
		if err == nil {
			err = n.system.Rename(n.ctx, f.Path, to)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// recall loads the names that an earlier try chose. A received file that has none must still be staged.
func (n *namer) recall(received, staged []stagedFile, present map[string]bool) error {
	n.chosen = map[string]map[string]string{}
	for area := range areasOf(staged) {
		saved := map[string]string{}
		if err := (staging{n.volume, area, n.epoch.Run}).load(movesName, &saved); err != nil {
			return err
		}
		n.chosen[area] = saved
	}
	for _, f := range received {
		if !present[f.Path] && n.chosen[filepath.Dir(f.Path)][f.Path] == "" {
			return n.errGone(f.Path)
		}
	}
	return nil
}

// copy is for S3, where a rename is a copy and then a removal. The names are saved first, so that a
// repeat copies over the same ones.
func (n *namer) copy(pending []stagedFile) (err error) {
	fresh := map[string]map[string]string{}
	for _, f := range pending {
		area := filepath.Dir(f.Path)
		if n.chosen[area][f.Path] != "" {
			continue
		}
		if fresh[area] == nil {
			fresh[area] = map[string]string{}
		}
		if fresh[area][f.Path], err = n.free(f); err != nil {
			return err
		}
	}
	for area, moves := range fresh {
		if err := (staging{n.volume, area, n.epoch.Run}).save(movesName, moves); err != nil {
			return err
		}
		n.chosen[area] = moves
	}
	return each(n.volume, pending, func(f stagedFile) error {
		return n.system.Rename(n.ctx, f.Path, n.chosen[filepath.Dir(f.Path)][f.Path])
	})
}

func (s *sink) nameIn(folder string) string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.outputs[folder][0].name
}

// namer names the files of one commit.
type namer struct {
	*sink
	volume
	epoch sdk.Epoch
	next  map[string]int
	// chosen has, for each staging folder, where its files go.
	chosen map[string]map[string]string
}

// free returns a path that no file has, so that appending never overwrites.
func (n *namer) free(f stagedFile) (string, error) {
	transaction := fmt.Sprintf("T_%s_%06d", n.epoch.Run, n.epoch.Number)
	stem, numbered := transaction, "%s_%05d" // padded, so that name order is writing order
	if f.Name != "" {
		numbered = "%s_%d"
		stem = sdk.Expand(f.Name, func(name string) (string, bool) {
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
	for stem = filepath.Join(f.Folder, f.Partition, stem); ; {
		number := n.next[stem]
		n.next[stem]++
		path := fmt.Sprintf(numbered, stem, number) + n.extension()
		if number == 0 && n.SingleFile {
			path = stem + n.extension()
		}
		if n.chosen != nil && f.Name == "" { // only this commit has such names, and it chooses them once
			return path, nil
		}
		if taken, err := storage.Exists(n.ctx, n.system, path); !taken {
			return path, err
		}
	}
}
