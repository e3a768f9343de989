// Package lookup joins rows with a table of a database, through one of three caches. A plugin supplies
// only the Table.
package lookup

import (
	"context"
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"nexus/sdk"
	"nexus/table"
)

// Options are those of every lookup.
type Options struct {
	sdk.Written
	Schema string     `option:"schema" doc:"The table's database, or in PostgreSQL its schema. By default the URL's."`
	Table  string     `option:"table-name" alias:"table_name,table" required:"true" doc:"The table to look rows up in."`
	On     *sdk.Value `option:"on" required:"true" doc:"A block of input column = table column. Several make one key."`
	Fields *sdk.Value `option:"fields" doc:"The table's columns to add: a list, or a block of table column = new name. By default all but those of the key."`
	Types  *sdk.Type  `option:"types" doc:"A block of table column = type, for those to read as another type than their own. A value must fit exactly."`
	Join   string     `option:"join" default:"left" enum:"left,inner" doc:"With left, a row without a match gets NULLs; with inner, it is dropped."`

	Cache       string        `option:"lookup.cache-type" default:"LRU" enum:"NONE,LRU,ALL" tuning:"true" doc:"NONE asks for every batch, LRU for the keys that it has not seen lately, and ALL holds the whole table."`
	Period      time.Duration `option:"lookup.cache-period" default:"3600000" min:"1" tuning:"true" doc:"For ALL, the time between loads."`
	MaxRows     int           `option:"lookup.cache.max-rows" default:"10000" min:"1" tuning:"true" doc:"For LRU, the most rows that are kept. A key without a match counts as one."`
	TTL         time.Duration `option:"lookup.cache.ttl" default:"60000" min:"1" tuning:"true" doc:"For LRU, how long an answer is used, counted from when it was asked for."`
	MaxMB       int           `option:"lookup.cache.max-mb" default:"1024" min:"1" max:"2000" tuning:"true" doc:"The most memory that one copy of the table, or one answer, may take."`
	FetchRows   int           `option:"lookup.fetch-size" default:"1000" min:"1" tuning:"true" doc:"The rows that are taken from an answer at a time."`
	Parallelism int           `option:"lookup.parallelism" min:"1" max:"64" tuning:"true" doc:"The most queries at once. By default, twice the job's parallelism."`

	_ struct{} `inert:"lookup.max-retries,lookup.async-timeout" doc:"a query is repeated for three times the connect timeout"`
	_ struct{} `inert:"lookup.error-limit" doc:"a lookup that keeps failing stops the job"`
}

// Table is a table that rows are looked up in. Its methods are called concurrently, after Describe.
type Table interface {
	// Describe returns the columns as they are read. wishes are the types that the job wants some in.
	Describe(ctx context.Context, wishes []table.Field) (*table.Table, error)
	// Key returns a reader of keys for a column, or an error if it cannot be looked up by such values.
	Key(column int, from table.Type) (KeyReader, error)
	// Select starts a query. The answer may have other rows besides those that are wanted.
	Select(ctx context.Context, selected *table.Table, wanted Wanted, emit func(table.Batch) error) error
	// Try repeats work while the server is away.
	Try(ctx context.Context, work func() error) error
	Close() error
}

// Wanted is some rows of a table. The zero value is all of them.
type Wanted struct {
	// Keys has one column for each of the first columns of the selection, and no NULL.
	Keys table.Batch
	// Range, in place of Keys, is of the first column, which has integers.
	Range *Range
}

// Range is the integers from Least to Most.
type Range struct{ Least, Most int64 }

// Of spells the condition that a column is in the range.
func (r *Range) Of(column string) string {
	return fmt.Sprintf("%s >= %d AND %[1]s <= %[3]d", column, r.Least, r.Most)
}

// WantsLargeBatches implements sdk.Asker.
func (o Options) WantsLargeBatches() bool { return o.Cache != "ALL" }

// KeyReader gives values in the type of the table's column, and NULL for those that it cannot hold.
type KeyReader func(arrow.Array) (arrow.Array, error)

// pair is a column on each side of an option's equals sign.
type pair struct {
	left, right string
	at          sdk.Pos
}

// pairs reads a block of names, or a list of names that each stand for both sides.
func pairs(v *sdk.Value, option string, problems *sdk.Problems) (found []pair) {
	if v == nil {
		return nil
	}
	for _, f := range v.Fields {
		found = append(found, pair{f.Key, f.Value.Text, f.Pos})
	}
	for _, item := range v.Items {
		found = append(found, pair{item.Text, item.Text, item.Pos})
	}
	if v.Scalar() {
		found = append(found, pair{v.Text, v.Text, v.Pos})
	}
	for _, p := range found {
		if p.right == "" {
			*problems = append(*problems, p.at.Errorf("%s takes only names of columns", option).Suggest("write %s { a = b }, or %[1]s = [a]", option))
		}
	}
	return found
}

// Speller appends the SQL for one row's value of a column.
type Speller = func(dst []byte, row int) []byte

// In spells the condition that a list of columns has one of some keys.
func In(columns string, spellers []Speller, keys int) string {
	open, shut := "", ""
	if len(spellers) > 1 {
		open, shut = "(", ")"
	}
	sql := []byte(open + columns + shut + " IN (")
	for row := range keys {
		sql = append(sql, open...)
		for _, spell := range spellers {
			sql = append(spell(sql, row), ',')
		}
		sql = append(append(sql[:len(sql)-1], shut...), ',')
	}
	return string(append(sql[:len(sql)-1], ')'))
}
