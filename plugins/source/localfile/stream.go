package localfile

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"nexus/storage"
)

// maxZstdWindow is the most memory that a zstd file may ask of its reader. It is that of `zstd --long`.
const maxZstdWindow = 128 << 20

func (t *fileTable) compression(name string) string {
	switch extension := strings.ToLower(path.Ext(name)); {
	case t.Compression == "gzip", t.Compression == "gz", t.Archive == "gz", t.Archive == "tar_gz":
		return "gzip"
	case t.Compression == "zstd", extension == ".zst", extension == ".zstd":
		return "zstd"
	case extension == ".gz", extension == ".gzip":
		return "gzip"
	}
	return ""
}

// seekable reports whether a file is plain UTF-8, so that a reader can start anywhere in it.
func (t *fileTable) seekable(f *file) bool {
	if t.compression(f.path) != "" || t.Archive != "none" || t.Charset.Encoding != nil {
		return false
	}
	f.markOnce.Do(func() {
		opened, err := f.open(f.path)
		if err != nil {
			return // its reader will report it
		}
		defer opened.Close()
		var mark [2]byte
		_, err = opened.ReadAt(mark[:], 0)
		f.utf8 = (err == nil || errors.Is(err, io.EOF)) && !hasUTF16Mark(mark[:])
	})
	return f.utf8
}

func hasUTF16Mark(head []byte) bool {
	return bytes.HasPrefix(head, []byte("\xFF\xFE")) || bytes.HasPrefix(head, []byte("\xFE\xFF"))
}

// eachStream unpacks a file, and visits the UTF-8 text of it, or of each file in its archive.
func (t *fileTable) eachStream(f *file, opened storage.File, visit func(name string, text io.Reader) error) error {
	decoded := func(name string, raw io.Reader) error {
		buffered := bufio.NewReader(raw)
		switch head, _ := buffered.Peek(2); {
		case t.Charset.Encoding != nil:
			return visit(name, transform.NewReader(buffered, unicode.BOMOverride(t.Charset.Encoding.NewDecoder())))
		case hasUTF16Mark(head):
			return visit(name, transform.NewReader(buffered, unicode.BOMOverride(transform.Nop)))
		}
		return visit(name, buffered)
	}
	entry := func(name string, raw io.Reader) error {
		if slices.ContainsFunc(strings.Split(path.Clean(name), "/"), notData.MatchString) {
			return nil
		}
		return decoded(f.path+"/"+name, raw)
	}
	unreadable := func(err error) error {
		return fmt.Errorf("%s cannot be unpacked: %w; check compress_codec and archive_compress_codec", f.path, err)
	}
	if t.Archive == "zip" {
		return eachZipEntry(opened, f.Size, entry, unreadable)
	}
	var raw io.Reader = io.NewSectionReader(opened, 0, f.Size)
	switch t.compression(f.path) {
	case "gzip":
		unzipped, err := gzip.NewReader(bufio.NewReaderSize(raw, headSize))
		if err != nil {
			return unreadable(err)
		}
		raw = unzipped
	case "zstd":
		unzipped, err := zstd.NewReader(raw, zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return unreadable(err)
		}
		defer unzipped.Close()
		raw = unzipped
	}
	if t.Archive != "tar" && t.Archive != "tar_gz" {
		return decoded(f.path, raw)
	}
	for archive := tar.NewReader(raw); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			if _, err = io.Copy(io.Discard, raw); err == nil { // gzip's checksum comes last
				return nil
			}
		}
		if err != nil {
			return unreadable(err)
		}
		if header.Typeflag == tar.TypeReg {
			if err := entry(header.Name, archive); err != nil {
				return err
			}
		}
	}
}

func eachZipEntry(opened storage.File, size int64, visit func(string, io.Reader) error, unreadable func(error) error) error {
	archive, err := zip.NewReader(opened, size)
	if err != nil {
		return unreadable(err)
	}
	for _, entry := range archive.File {
		if entry.FileInfo().IsDir() {
			continue
		}
		raw, err := entry.Open()
		if err != nil {
			return unreadable(err)
		}
		if err := errors.Join(visit(entry.Name, raw), raw.Close()); err != nil {
			return err
		}
	}
	return nil
}
