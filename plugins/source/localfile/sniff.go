package localfile

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"nexus/plugins/internal/format"
	"nexus/sdk"
)

// sampleRows is how many rows decide a file's delimiter and header.
const sampleRows = 40

var (
	usualDelimiters = []string{",", ";", "\t", "|"}
	// Excel writes and obeys such a first line.
	delimiterLine = regexp.MustCompile(`^"?sep=([^\r\n])"?(\r\n|\n|\r)`)
)

// sniffer finds the delimiter and the header of a CSV or text file, where the options leave them open.
type sniffer struct {
	*fileTable
	*layout
	name  string
	head  []byte
	atEnd bool
}

// sample is the first rows of a file, cut at one delimiter. Blank rows are left out.
type sample struct {
	dialect format.Dialect
	rows    []sampleRow
	// width is the most common number of fields, which agreeing rows have.
	width, agreeing int
}

type sampleRow struct {
	fields   []string
	from, to int
	filled   int
}

func (s *sniffer) sample(delimiter string, mostRows int) sample {
	d := s.dialect
	d.Field = delimiter
	d.Spaced = s.Format == csvFormat && s.spacedHeader(delimiter)
	tokens, found, widths := format.NewTokenizer(d), sample{dialect: d}, map[int]int{}
	for at := int(s.start); at < len(s.head) && len(found.rows) < mostRows; {
		n, err := tokens.Split(s.head[at:], s.atEnd)
		if n == 0 {
			break
		}
		if row := (sampleRow{from: at, to: at + n}); err != nil {
			found.rows = append(found.rows, row)
		} else if !tokens.Blank() {
			row.fields = tokens.Fields()
			for i, field := range row.fields {
				if row.fields[i] = strings.TrimSpace(field); row.fields[i] != "" {
					row.filled++
				}
			}
			found.rows = append(found.rows, row)
			width := len(row.fields)
			if widths[width]++; widths[width] > found.agreeing || widths[width] == found.agreeing && width > found.width {
				found.width, found.agreeing = width, widths[width]
			}
		}
		at += n
	}
	return found
}

// spacedHeader reports whether the first line is names with a space after each delimiter. In a row
// of data, such a space may belong to the value.
func (s *sniffer) spacedHeader(delimiter string) bool {
	line, _, _ := bytes.Cut(s.head[s.start:], s.lineEnd)
	names := strings.Split(strings.TrimSpace(string(line)), delimiter+" ")
	if len(names) < 2 || bytes.Count(line, []byte(delimiter)) >= len(names) || s.Has("csv_use_header_line") && !s.Header {
		return false
	}
	return !s.Schema.HasColumns() || s.missing(names) == nil
}

func (s *sniffer) fail(row sampleRow, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", s.name, s.lineOf(row), fmt.Sprintf(format, args...))
}

func (s *sniffer) lineOf(row sampleRow) int { return bytes.Count(s.head[:row.from], s.lineEnd) + 1 }

func (s *sniffer) sniff(lastSkipped []byte) error {
	delimiters := usualDelimiters
	if m := delimiterLine.FindSubmatch(s.head[s.start:]); m != nil && s.Format == csvFormat {
		delimiters, s.start = []string{string(m[1])}, s.start+int64(len(m[0]))
	}
	if s.dialect.Field != "" {
		delimiters = []string{s.dialect.Field}
	}
	// The usual file starts with the schema's names, and then nothing else counts.
	if top := s.sample(delimiters[0], 2); len(top.rows) == 2 && s.Schema.HasColumns() && (s.Header || !s.Has("csv_use_header_line")) && s.missing(top.rows[0].fields) == nil {
		s.dialect = top.dialect
		return s.useHeader(top, 0)
	}
	samples := make([]sample, len(delimiters))
	for i, delimiter := range delimiters {
		samples[i] = s.sample(delimiter, sampleRows)
	}
	if len(samples[0].rows) < 2 && !s.atEnd && len(s.head) < format.MaxRecordSize {
		return errShortHead
	}
	best := s.likeliest(samples)
	if s.dialect = best.dialect; len(best.rows) == 0 {
		return nil
	}
	if !s.Schema.HasColumns() {
		return s.findAnyHeader(best)
	}
	if s.Has("csv_use_header_line") && !s.Header {
		return nil
	}
	for _, candidate := range samples {
		for i, row := range candidate.rows {
			if s.missing(row.fields) == nil {
				s.dialect = candidate.dialect
				return s.useHeader(candidate, i)
			}
			if row.filled > max(1, len(s.stored)/2) || len(s.stored) == 1 { // no title, so no header below it
				break
			}
		}
		// Jobs often skip one line and ask for the header, meaning the same line.
		if names := strings.Split(strings.ReplaceAll(strings.TrimSpace(string(lastSkipped)), s.Quote, ""), candidate.dialect.Field); s.Header && s.missing(names) == nil {
			s.dialect, s.header = candidate.dialect, names
			return nil
		}
	}
	row := best.rows[s.firstFullRow(best)]
	switch lacking := s.missing(row.fields); {
	case lacking == nil:
	case s.Header:
		return s.fail(row, "the header has no column %q; %s", lacking[0], sdk.Choose(lacking[0], row.fields))
	case 2*len(lacking) < len(s.stored):
		return s.fail(row, "this row looks like a header, but has no column %q; correct the schema, "+
			"or set csv_use_header_line = false if the row is data", lacking[0])
	}
	return nil
}

// likeliest picks the delimiter that cuts the most rows into the same number of fields.
func (s *sniffer) likeliest(samples []sample) sample {
	rank := func(c sample) []int {
		if len(c.rows) == 0 || c.width < 2 || 2*c.agreeing <= len(c.rows) && len(c.rows[0].fields) != c.width {
			return nil
		}
		fits := 0
		if c.width == len(s.stored) {
			fits = 1
		}
		return []int{fits, c.agreeing, c.width}
	}
	best := samples[0]
	for _, c := range samples[1:] {
		if len(s.stored) != 1 && slices.Compare(rank(c), rank(best)) > 0 {
			best = c
		}
	}
	return best
}

// missing lists the declared columns that a row of names lacks. Partition folders may supply some.
func (s *sniffer) missing(names []string) (lacking []string) {
	places, err := match(s.stored, names)
	if err != nil { // the row does name the column, and its reader will report the doubt
		return nil
	}
	for i, place := range places {
		if name := s.stored[i].Name; place < 0 && !slices.Contains(s.partitionKeys, name) {
			lacking = append(lacking, name)
		}
	}
	return lacking
}

// firstFullRow passes the rows that are too empty to be a header.
func (s *sniffer) firstFullRow(c sample) int {
	return max(0, slices.IndexFunc(c.rows, func(row sampleRow) bool { return row.filled > c.width/2 }))
}

func hasTyped(row sampleRow) bool { return slices.ContainsFunc(row.fields, format.LooksTyped) }

// findAnyHeader finds the header of a file that has no schema to compare it with.
func (s *sniffer) findAnyHeader(c sample) error {
	i := s.firstFullRow(c)
	first, header := c.rows[0], c.rows[i]
	switch {
	case first.fields == nil:
		return s.fail(first, "the header has a misplaced quote")
	case i > 0 && len(first.fields) == c.width && c.width == 2 && hasTyped(header):
		i = 0 // a header with one name left empty
	case i > 0 && (hasTyped(header) || !slices.ContainsFunc(c.rows[i+1:], hasTyped)):
		return s.fail(first, "this row has fewer values than those below it; if it is a title, set csv_use_header_line = true and "+
			"skip_header_row_number = %d; if the file has one column, set field_delimiter to a character that it lacks", s.lineOf(header)-1)
	case hasTyped(header) && (!s.Header || s.SkipLines > 0 && typedAlike(c.rows[i:])):
		return s.fail(header, "this row looks like data, not like a header; describe the columns in schema, "+
			"or set csv_use_header_line = true and skip no more than the lines above the header")
	}
	if err := s.useHeader(c, i); err != nil {
		return err
	}
	taken := map[string]bool{}
	for i, name := range s.header {
		if name == "" {
			name = fmt.Sprintf("column_%d", i+1)
		}
		if taken[name] {
			return s.fail(header, "the header has two columns named %q; rename one, or skip the header and describe the columns in schema", name)
		}
		s.header[i], taken[name] = name, true
	}
	return nil
}

// typedAlike reports whether the first two rows have numbers and dates in the same fields.
func typedAlike(rows []sampleRow) bool {
	return len(rows) < 2 || slices.EqualFunc(rows[0].fields, rows[1].fields, func(a, b string) bool {
		return format.LooksTyped(a) == format.LooksTyped(b)
	})
}

func (s *sniffer) useHeader(c sample, i int) error {
	row := c.rows[i]
	if !utf8.Valid(s.head[row.from:row.to]) || bytes.IndexByte(s.head[row.from:row.to], 0) >= 0 {
		return s.fail(row, `the header is not UTF-8 text; set encoding, such as "windows-1252", "gbk" or "UTF-16LE"`)
	}
	if len(row.fields) > format.MaxColumns {
		return s.fail(row, "the header has more than %d columns", format.MaxColumns)
	}
	if i > 0 {
		s.note("title", fmt.Sprintf("%s: the header is on line %d, and the title above it is not read", s.name, s.lineOf(row)))
	}
	s.start, s.header = int64(row.to), row.fields
	for len(s.header) > 1 && s.header[len(s.header)-1] == "" { // spreadsheets pad rows with empty cells
		s.header = s.header[:len(s.header)-1]
	}
	if line := s.head[row.from:row.to]; len(s.header) > 1 && bytes.HasSuffix(line, s.lineEnd) {
		s.headerLine = bytes.Clone(line)
	}
	return nil
}
