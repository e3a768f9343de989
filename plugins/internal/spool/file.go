package spool

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"

	"nexus/sdk"
	"nexus/storage"
)

// A frame is stored as its length, its CRC-32C, and its bytes.
const frameHeader = 8

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// File is the frames of one writer. It is that writer's receipt.
type File struct {
	// Name is unique among all files of all runs of a sink.
	Name string `json:"name"`
	Size int64  `json:"size"`
	// Note is the sink's own description of the frames.
	Note json.RawMessage `json:"note,omitempty"`

	path string
}

// Writer appends frames to a file.
type Writer struct {
	File
	handle *os.File
	buffer *bufio.Writer
}

func full(err error) error {
	if err != nil {
		return fmt.Errorf("cannot spool rows: %w; make room, or choose another folder with --state-dir", err)
	}
	return nil
}

// Create starts the file of a writer.
func (s Spool) Create(id sdk.WriterID) (_ *Writer, err error) {
	w := &Writer{File: File{Name: fmt.Sprintf("%s-%d-%d.rows", id.Run, id.Attempt, id.Number)}}
	w.path = filepath.Join(s.dir(id.Owner), w.Name)
	if err = sdk.MakeDirs(s.dir(id.Owner), 0o700); err == nil {
		w.handle, err = os.OpenFile(w.path+storage.ScratchSuffix, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	}
	if err != nil {
		return nil, full(err)
	}
	w.buffer = bufio.NewWriter(w.handle)
	return w, nil
}

// Append adds one frame, made of some parts.
func (w *Writer) Append(parts ...[]byte) error {
	var size, checksum uint32
	for _, part := range parts {
		size, checksum = size+uint32(len(part)), crc32.Update(checksum, castagnoli, part)
	}
	_, err := w.buffer.Write(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, size), checksum))
	for _, part := range parts {
		_, err = w.buffer.Write(part) // a bufio.Writer repeats its first error
	}
	w.Size += frameHeader + int64(size)
	return full(err)
}

// Seal makes the file durable, and returns its receipt.
func (w *Writer) Seal(note json.RawMessage) ([]byte, error) {
	if err := errors.Join(w.buffer.Flush(), w.handle.Sync(), w.Close(), os.Rename(w.handle.Name(), w.path), sdk.SyncDir(filepath.Dir(w.path))); err != nil {
		return nil, full(err)
	}
	w.Note = note
	return json.Marshal(w.File)
}

// Close leaves a file that was not sealed to Discard.
func (w *Writer) Close() error {
	if err := w.handle.Close(); !errors.Is(err, os.ErrClosed) {
		return err
	}
	return nil
}

// Each visits the frames in order. The visitor may keep them.
func (f File) Each(visit func(frame []byte) error) error {
	handle, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer handle.Close()
	damaged := sdk.Stale(fmt.Errorf("the spooled rows in %s are damaged", f.path))
	reader := bufio.NewReader(handle)
	for left := f.Size; left > 0; {
		var header [frameHeader]byte
		_, err := io.ReadFull(reader, header[:])
		size := int64(binary.BigEndian.Uint32(header[:]))
		if left -= frameHeader + size; err != nil || left < 0 {
			return damaged
		}
		frame := make([]byte, size)
		if _, err := io.ReadFull(reader, frame); err != nil || crc32.Checksum(frame, castagnoli) != binary.BigEndian.Uint32(header[4:]) {
			return damaged
		}
		if err := visit(frame); err != nil {
			return err
		}
	}
	return nil
}
