package binlog

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"nexus/plugins/internal/mysql"
)

// converter returns nil for text that is UTF-8 already. Otherwise the server converts each
// character once, so that every character set gives just what a SELECT gives.
func (s *Server) converter(ctx context.Context, charset string) conversion {
	if slices.Contains([]string{"", "utf8", "utf8mb4", "binary"}, charset) {
		return nil
	}
	if s.characters == nil {
		s.characters = map[string]map[string]string{}
	}
	known, size := s.characters[charset], characterSize(charset)
	if known == nil {
		known = map[string]string{}
		s.characters[charset] = known
	}
	hasASCII := !slices.Contains([]string{"ucs2", "utf16", "utf16le", "utf32", "swe7"}, charset)
	var convert conversion
	convert = func(dst, stored []byte) ([]byte, error) {
		var unknown []string
		text := dst
		for rest := stored; len(rest) > 0; {
			if hasASCII && rest[0] < utf8.RuneSelf {
				text, rest = append(text, rest[0]), rest[1:]
				continue
			}
			n := min(size(rest), len(rest))
			character, ok := known[string(rest[:n])]
			if !ok {
				unknown = append(unknown, string(rest[:n]))
			}
			text, rest = append(text, character...), rest[n:]
		}
		if unknown == nil {
			return text, nil
		}
		if err := s.learn(ctx, charset, slices.Compact(slices.Sorted(slices.Values(unknown))), known); err != nil {
			return nil, err
		}
		return convert(dst, stored)
	}
	return convert
}

func (s *Server) learn(ctx context.Context, charset string, characters []string, known map[string]string) error {
	const perQuery = 500
	for some := range slices.Chunk(characters, perQuery) {
		parts := make([]string, len(some))
		for i, character := range some {
			parts[i] = fmt.Sprintf("IFNULL(CONVERT(CONVERT(X'%x' USING %s) USING utf8mb4), '?')", character, s.Syntax().Quote(charset))
		}
		row, err := s.Row(ctx, "SELECT "+strings.Join(parts, ","))
		if err != nil {
			return err
		}
		for i, character := range some {
			known[character] = row[i]
		}
	}
	return nil
}

// characterSize returns a function that tells the bytes of the character that some text starts with.
func characterSize(charset string) func(text []byte) int {
	surrogate := func(high byte) int {
		if high&0xFC == 0xD8 {
			return 4
		}
		return 2
	}
	switch charset {
	case "utf16":
		return func(text []byte) int { return surrogate(text[0]) }
	case "utf16le":
		return func(text []byte) int { return surrogate(text[1]) }
	case "gb18030":
		return func(text []byte) int {
			if text[1] <= '9' {
				return 4
			}
			return 2
		}
	case "sjis", "cp932":
		return func(text []byte) int {
			if halfWidthKana := text[0] >= 0xA1 && text[0] <= 0xDF; halfWidthKana {
				return 1
			}
			return 2
		}
	case "ujis", "eucjpms":
		return func(text []byte) int {
			if text[0] == 0x8F {
				return 3
			}
			return 2
		}
	}
	width := mysql.CharWidth(charset)
	return func([]byte) int { return width }
}

// Encoding returns the collation that has a number.
func (s *Server) Encoding(ctx context.Context, id uint64) (mysql.Encoding, error) {
	if s.encodings == nil {
		rows, err := s.Texts(ctx, "SELECT ID, CHARACTER_SET_NAME, COLLATION_NAME FROM information_schema.COLLATIONS")
		if err != nil {
			return mysql.Encoding{}, err
		}
		s.encodings = map[string]mysql.Encoding{}
		for _, row := range rows {
			s.encodings[row[0]] = mysql.NewEncoding(row[1], row[2])
		}
	}
	if known, ok := s.encodings[fmt.Sprint(id)]; ok {
		return known, nil
	}
	return mysql.Encoding{Charset: "utf8mb4"}, nil // MariaDB does not list the numbers of its newest Unicode collations
}
