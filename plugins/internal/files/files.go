// Package files is what file sources and sinks share: places, character sets and partition folders.
package files

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"

	"nexus/sdk"
)

// Charset is the `encoding` option. Its zero value is UTF-8.
type Charset struct {
	Name string
	// Encoding is nil for UTF-8.
	Encoding encoding.Encoding
}

// UnmarshalText finds a character set by its IANA name, or by a name that browsers know.
func (c *Charset) UnmarshalText(name []byte) error {
	found, err := ianaindex.IANA.Encoding(string(name))
	if err != nil || found == nil {
		if found, err = htmlindex.Get(string(name)); err != nil {
			return fmt.Errorf(`there is no character set %q; write one such as "UTF-8", "windows-1252" or "gbk"`, name)
		}
	}
	if c.Name = string(name); found != unicode.UTF8 {
		c.Encoding = found
	}
	return nil
}

// NullPartition is Hive's name for the partition of NULL.
const NullPartition = "__HIVE_DEFAULT_PARTITION__"

// AppendEscaped appends text as one part of a path, escaped as Hive does, so that it stays one
// visible name whatever it holds.
func AppendEscaped(dst, text []byte) []byte {
	for i, c := range text {
		hides := i == 0 && (c == '.' || c == '_' && string(text) == NullPartition)
		if hides || c < ' ' || strings.IndexByte("\"#%'*/:=?\\\x7F{[]^<>|", c) >= 0 {
			dst = fmt.Appendf(dst, "%%%02X", c)
		} else {
			dst = append(dst, c)
		}
	}
	return dst
}

// Unescape is the reverse of AppendEscaped. A name with a stray % was not escaped, and stays as it is.
func Unescape(name string) string {
	if text, err := url.PathUnescape(name); err == nil {
		return text
	}
	return name
}

// WarnOfOtherFormats reports the written options that the chosen format does not use.
func WarnOfOtherFormats(written sdk.Written, format string, formatsOf map[string][]string, env sdk.Env) {
	for option, formats := range formatsOf {
		if written.Has(option) && format != "" && !slices.Contains(formats, format) {
			env.Warn(written.At(option).Warnf("%q has no effect on %s files", option, format))
		}
	}
}
