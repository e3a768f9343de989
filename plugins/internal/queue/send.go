package queue

import (
	"slices"
	"unicode/utf16"

	"nexus/sdk"
	"nexus/table"
)

// EpochBytes keeps a sink's spool small, and lets a batch job send while it reads.
const EpochBytes = 64 << 20

// KeyColumns finds the columns of a message's key. A change stream has its primary key by default.
func KeyColumns(t *table.Table, written []string, at sdk.Pos) ([]int, error) {
	if slices.Equal(written, []string{"${primary_key}"}) || len(written) == 0 && t.Changelog {
		written = t.PrimaryKey.Names()
	}
	return sdk.Columns(t, written, at)
}

// JavaHash is Java's String.hashCode.
func JavaHash(text []byte) (hash int32) {
	for _, r := range string(text) {
		if r > 0xFFFF {
			high, low := utf16.EncodeRune(r)
			hash, r = 31*hash+high, low
		}
		hash = 31*hash + r
	}
	return hash
}

// EachMessage goes through a batch. encode spells the message that starts at a row and says how many
// rows it took. If it finds no fault, add follows; otherwise those rows are rejected.
func EachMessage(b table.Batch, bad sdk.Rejecter, encode func(row int) (rows int, fault error), add func() error) (err error) {
	for row := 0; row < b.Len() && err == nil; {
		rows, fault := encode(row)
		if fault == nil {
			err = add()
		}
		for i := 0; fault != nil && err == nil && i < rows; i++ { // both halves of an update
			err = bad.Reject(sdk.BadRowOf(b, row+i, fault))
		}
		row += rows
	}
	return err
}
