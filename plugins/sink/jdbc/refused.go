package jdbc

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"nexus/plugins/internal/spool"
	"nexus/sdk"
	"nexus/table"
)

// refusedFile is the rows that one transaction of a commit has left out. A repeated commit passes over
// that transaction, so the file is saved before it ends, and the rows are rejected from there.
type refusedFile struct {
	Framer framer       `json:"framer"`
	Rows   []refusedRow `json:"rows"`
}

type refusedRow struct {
	Frame []byte `json:"frame"`
	Cause string `json:"cause"`
}

const refusedPrefix = "refused-"

func (p *publisher) keepRefused(part string, rows []*sdk.BadRow) error {
	name := fmt.Sprintf("%s%d-%.8x", refusedPrefix, p.epoch.Number, sha256.Sum256([]byte(part)))
	if len(rows) == 0 { // an earlier try, which was rolled back, may have had some
		path, err := p.spool.Path(p.epoch.Owner, name)
		if err == nil {
			err = os.Remove(path)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return errors.Join(err, p.persist())
	}
	var file refusedFile
	for _, bad := range rows {
		frame, err := file.Framer.encode(bad.Batch.Take([]int32{int32(bad.Row)}))
		if err != nil {
			return err
		}
		file.Rows = append(file.Rows, refusedRow{slices.Clone(frame), bad.Cause.Error()})
	}
	if err := spool.WriteKept(p.spool, p.epoch.Owner, name, &file); err != nil {
		return err
	}
	return p.persist()
}

func (s *sink) persist() error {
	if s.env.Persist == nil {
		return nil
	}
	return s.env.Persist()
}

// rejectRefused hands over the rows that an epoch's transactions have left out, and drops those of earlier epochs.
func (s *sink) rejectRefused(epoch sdk.Epoch) error {
	prefix, err := s.spool.Path(epoch.Owner, refusedPrefix)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(filepath.Dir(prefix))
	if err == nil && len(entries) > 0 {
		err = s.env.Fence.Check()
	}
	for i := 0; err == nil && i < len(entries); i++ {
		path := filepath.Join(filepath.Dir(prefix), entries[i].Name())
		if rest, own := strings.CutPrefix(path, fmt.Sprint(prefix, epoch.Number, "-")); own && !strings.Contains(rest, ".") {
			err = s.rejectFile(path)
		} else if strings.HasPrefix(path, prefix) {
			err = os.Remove(path)
		}
	}
	return err
}

func (s *sink) rejectFile(path string) error {
	var file refusedFile
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &file)
	}
	for i := 0; err == nil && i < len(file.Rows); i++ {
		var row table.Batch
		if row, err = file.Framer.decode(file.Rows[i].Frame); err == nil {
			bad := sdk.BadRowOf(row, 0, errors.New(file.Rows[i].Cause))
			bad.Skip = s.SkipBad
			err = s.env.InCommit.Reject(bad)
		}
	}
	return err
}
