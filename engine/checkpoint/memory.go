package checkpoint

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"nexus/sdk"
)

// Memory is the state of an aggregate: files of notes in the job's folder, to be absorbed in order.
type Memory struct {
	Files []NoteFile `json:"files,omitempty"`
	// Unshown says that the results of the last file are in no committed epoch.
	Unshown bool `json:"unshown,omitempty"`
	// Generation counts the times that its input was emptied.
	Generation int `json:"generation,omitempty"`
}

// Bytes adds up its files.
func (m Memory) Bytes() (size int64) {
	for _, file := range m.Files {
		size += file.Size
	}
	return size
}

// NoteFile holds notes, each after its length as a varint.
type NoteFile struct {
	Name     string `json:"name"`
	Size     int64  `json:"size"`
	Checksum uint32 `json:"crc32"`
}

const notesPrefix = "memory-"

// WriteNotes makes a durable file in a job's folder.
func WriteNotes(folder, name string, notes [][]byte) (NoteFile, error) {
	var parts [][]byte
	for _, note := range notes {
		parts = append(parts, binary.AppendUvarint(nil, uint64(len(note))), note)
	}
	data := slices.Concat(parts...)
	file := NoteFile{notesPrefix + name, int64(len(data)), crc32.ChecksumIEEE(data)}
	if err := sdk.ReplaceFile(filepath.Join(folder, file.Name), data, 0o600); err != nil {
		return file, unwritable(err)
	}
	return file, nil
}

// Read returns the notes.
func (f NoteFile) Read(folder string) (notes [][]byte, _ error) {
	data, err := os.ReadFile(filepath.Join(folder, f.Name))
	if errors.Is(err, fs.ErrNotExist) || err == nil && crc32.ChecksumIEEE(data) != f.Checksum {
		return nil, sdk.Stale(fmt.Errorf("%s is gone or damaged", filepath.Join(folder, f.Name)))
	}
	for err == nil && len(data) > 0 {
		size, start := binary.Uvarint(data)
		notes, data = append(notes, data[start:][:size]), data[start+int(size):]
	}
	return notes, err
}

// SweepNotes removes the files of notes that a saved record does not need.
func (r *Record) SweepNotes(folder string, fence sdk.Fence) error {
	needed := map[string]bool{}
	for _, m := range r.Memories {
		for _, file := range m.Files {
			needed[file.Name] = !r.Final
		}
	}
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if replaced := fence.Check(); replaced != nil {
		return replaced
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), notesPrefix) && !needed[entry.Name()] {
			err = errors.Join(err, os.Remove(filepath.Join(folder, entry.Name())))
		}
	}
	return err
}
