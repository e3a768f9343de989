package main

import (
	"archive/tar"
	"archive/zip"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"nexus/internal/duckdb"
	"nexus/internal/toolcache"
)

// form is a way to keep rows in files.
type form struct {
	name string
	// format is one that DuckDB has, and extension ends the files' names.
	format, extension string
	// source and sink are LocalFile's options, and reading and writing DuckDB's, after a comma.
	source, sink, reading, writing string
	// A change format wraps each row t, and has it under the name data.
	envelope, data string
	// archive is zip or tar, which DuckDB cannot read. It gets the same files loose, with gzip for zip.
	archive string
}

var (
	csvForm     = form{name: "CSV", format: "csv", extension: "csv", source: "file_format_type = csv", sink: "file_format_type = csv, enable_header_write = true"}
	jsonForm    = form{name: "JSON", format: "json", extension: "json", source: "file_format_type = json", sink: "file_format_type = json"}
	parquetForm = parquetWith("snappy").named("Parquet")
	textForm    = form{name: "text", format: "csv", extension: "txt", source: "file_format_type = text", sink: "file_format_type = text",
		reading: ", delim = '\x01'", writing: ", DELIMITER '\x01', HEADER false, FILE_EXTENSION txt"}
)

func (f form) named(name string) form {
	f.name = name
	return f
}

func parquetWith(codec string) form {
	theirs := strings.Replace(codec, "none", "uncompressed", 1)
	return form{name: theirs + " Parquet", format: "parquet", extension: "parquet", source: "file_format_type = parquet",
		sink: "file_format_type = parquet, compress_codec = " + codec, writing: ", COMPRESSION " + theirs}
}

func (f form) packed(codec string) form {
	f.name, f.sink, f.writing = codec+" "+f.name, f.sink+", compress_codec = "+codec, ", COMPRESSION "+codec
	f.extension += map[string]string{"gzip": ".gz", "zstd": ".zst"}[codec]
	return f
}

func changeForm(format, envelope, data string) form {
	return form{name: format, format: "json", extension: "*json", sink: "file_format_type = " + format, envelope: envelope, data: data}
}

func (f form) sourceBlock(data dataset, folder string, infer bool) string {
	schema := data.schema()
	if infer || f.format == "parquet" {
		schema = ""
	}
	return fmt.Sprintf("source { LocalFile { path = %q, %s\n%s } }\n", folder, f.source, schema)
}

func (f form) sinkBlock(folder string) string {
	return fmt.Sprintf("sink { LocalFile { path = %q, %s } }\n", folder, f.sink)
}

// copyTo is how DuckDB writes a query's rows. A file for each thread is its fastest way.
func (f form) copyTo(query, folder string) string {
	if f.envelope != "" {
		query = fmt.Sprintf("SELECT %s FROM (%s) t", f.envelope, query)
	}
	options := f.writing
	if !strings.Contains(options, "PARTITION_BY") {
		options += ", PER_THREAD_OUTPUT true"
	}
	return fmt.Sprintf("COPY (%s) TO %s (FORMAT %s%s)", query, duckdb.Quote(folder), f.format, options)
}

// scan is DuckDB's way to read a folder of the data set. With infer it gets no types.
func (f form) scan(data dataset, folder string, infer bool) string {
	glob := duckdb.Quote(filepath.Join(folder, "**", "*."+f.extension))
	types := "columns = {" + data.join(func(c column) string { return fmt.Sprintf("'%s': '%s'", c.name, c.duck) }) + "}"
	switch {
	case f.data != "":
		return fmt.Sprintf("(SELECT unnest(%s) FROM read_json(%s))", f.data, glob)
	case f.format == "parquet", infer:
		return fmt.Sprintf("read_%s(%s)", f.format, glob)
	case f.format == "csv":
		return fmt.Sprintf(`read_csv(%s, header = %t, auto_detect = false, quote = '"', escape = '"', %s%s)`, glob, f.extension != "txt", types, f.reading)
	}
	return fmt.Sprintf("read_json(%s, format = 'newline_delimited', %s)", glob, types)
}

// folder returns one that has the data set in this form, with its files loose.
func (f form) folder(data dataset) (string, error) {
	root, err := data.generate()
	if err != nil || f.writing == "" || f.writing == parquetForm.writing {
		return filepath.Join(root, f.format), err
	}
	return toolcache.Once("data-form", []string{root, f.extension, f.writing}, func(dir string) error {
		var sql strings.Builder
		for part := range data.parts {
			fmt.Fprintf(&sql, "COPY (FROM %s) TO %s (FORMAT %s%s);\n", duckdb.Quote(filepath.Join(root, "parquet", fmt.Sprintf("part-%d.parquet", part))),
				duckdb.Quote(filepath.Join(dir, fmt.Sprintf("part-%d.%s", part, f.extension))), f.format, f.writing)
		}
		_, err := duckdb.Query(sql.String())
		return err
	})
}

// archived returns a folder with an archive for each of the loose files, or else loose itself.
func (f form) archived(loose string) (string, error) {
	if f.archive == "" {
		return loose, nil
	}
	return toolcache.Once("data-archive", []string{loose, f.archive}, func(dir string) error {
		paths, err := filepath.Glob(filepath.Join(loose, "part-*"))
		for _, path := range paths {
			err = cmp.Or(err, f.pack(path, filepath.Join(dir, filepath.Base(path)+"."+f.archive)))
		}
		return err
	})
}

func (f form) pack(path, archive string) error {
	alone := archive + ".folder"
	defer os.RemoveAll(alone)
	if err := cmp.Or(os.Mkdir(alone, 0o755), os.Link(path, filepath.Join(alone, filepath.Base(path)))); err != nil {
		return err
	}
	out, err := os.Create(archive)
	if err != nil {
		return err
	}
	var packer interface {
		AddFS(fs.FS) error
		io.Closer
	} = tar.NewWriter(out)
	if f.archive == "zip" {
		packer = zip.NewWriter(out)
	}
	return errors.Join(packer.AddFS(os.DirFS(alone)), packer.Close(), out.Close())
}

// repeated returns a folder in which each file of another appears several times.
func repeated(folder string, times int) (string, error) {
	if times <= 1 {
		return folder, nil
	}
	return toolcache.Once("data-repeated", []string{folder, fmt.Sprint(times)}, func(dir string) error {
		paths, err := filepath.Glob(filepath.Join(folder, "part-*"))
		for _, path := range paths {
			for n := range times {
				err = cmp.Or(err, os.Link(path, filepath.Join(dir, fmt.Sprint(n, "-", filepath.Base(path)))))
			}
		}
		return err
	})
}
