package storage

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestLocationsAreReadAsHadoopReadsThem(t *testing.T) {
	for text, want := range map[string]Location{
		"data/a:b":              {Path: "data/a:b"},
		"/data/http://x":        {Path: "/data/http://x"},
		"C:/data":               {Path: "C:/data"},
		"file:/data":            {"file", "", "/data"},
		"file:///100%?a#b":      {"file", "", "/100%?a#b"},
		"S3A://lake":            {"s3a", "lake", "/"},
		"hdfs://node:8020/a b/": {"hdfs", "node:8020", "/a b/"},
	} {
		if got, err := Parse(text); got != want || err != nil {
			t.Errorf("%s is %#v, %v", text, got, err)
		}
	}
	for _, text := range []string{"gs://lake/a", "s3:///a", "file://data/a", "s3a://key:hidden@lake/a"} {
		if _, err := Parse(text); err == nil || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%s gives %v", text, err)
		}
	}
}

// served is a file whose answers end early where cut says so.
func served(data []byte, cut func(length int64) int64) (_ File, requests *int) {
	requests = new(int)
	return newFile(&streams{size: int64(len(data)), open: func(from, to int64) (io.ReadCloser, error) {
		*requests++
		return io.NopCloser(bytes.NewReader(data[from : from+cut(to-from)])), nil
	}}, objectInfo{size: int64(len(data))}), requests
}

func TestRemoteReadsGiveTheFileOrAnError(t *testing.T) {
	source := rand.NewChaCha8([32]byte{1})
	data, random := make([]byte, 5<<20), rand.New(source)
	_, _ = source.Read(data)

	f, requests := served(data, func(length int64) int64 { return length })
	if all, err := io.ReadAll(f); err != nil || !bytes.Equal(all, data) || *requests > 4 {
		t.Errorf("a scan took %d requests for %d bytes: %v", *requests, len(all), err)
	}

	var columns [][2]int64
	for from := int64(0); from < int64(len(data)); from += 400_000 {
		columns = append(columns, [2]int64{from, from + 400_100})
	}
	f, requests = served(data, func(length int64) int64 { return length })
	f.(Expecter).Expect(columns)
	for at, page := int64(0), make([]byte, 1000); at < 400_000; at += 1000 {
		for _, column := range columns {
			if n, _ := f.ReadAt(page, column[0]+at); n > 0 && !bytes.HasPrefix(data[column[0]+at:], page[:n]) || *requests > 2 {
				t.Fatalf("columns that were read in turns differ, or took %d requests", *requests)
			}
		}
	}

	f, _ = served(data, func(length int64) int64 { return min(length, random.Int64N(4*length)) })
	offset, whole := 0, 0
	for range 500 {
		if random.IntN(3) == 0 || offset == len(data) {
			offset = random.IntN(len(data))
		}
		part := make([]byte, min(len(data)-offset, random.IntN(200_000)))
		n, err := f.ReadAt(part, int64(offset))
		if !bytes.HasPrefix(data[offset:], part[:n]) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || err == nil && n < len(part) {
			t.Fatalf("%d of %d bytes at %d: %v", n, len(part), offset, err)
		}
		if offset += n; err == nil {
			whole++
		}
	}
	if whole < 450 {
		t.Errorf("only %d reads got past their broken streams", whole)
	}
}
