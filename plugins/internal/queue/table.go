// Package queue is what the RocketMQ and Kafka plugins share. A queue is a RocketMQ queue or a Kafka
// partition: a list of messages with growing offsets.
package queue

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"nexus/plugins/internal/format"
	"nexus/sdk"
	"nexus/table"
)

// Content says what one table's messages hold.
type Content struct {
	sdk.Written
	Schema  *sdk.Schema           `option:"schema" summary:"true" doc:"The columns. Without them, a message is one string column, content."`
	Message format.MessageOptions `inline:"true"`
	Changed sdk.Pattern           `option:"table_pattern" doc:"In a change format, read only the changes whose database.table matches."`
}

// Table is one table of a source.
type Table struct {
	Content
	Table *table.Table
	// Topics are names or, if Matches is set, patterns.
	Topics  []string
	Matches func(topic string) bool
	// SkipBad leaves out messages that cannot be read. SkipOption is how a job asks for that.
	SkipBad    bool
	SkipOption string
}

// Describe checks the content, and sets Table. Without a defaultName it is named after its topics.
func (t *Table) Describe(defaultName string, metadata []table.Column, env sdk.Env) (err error) {
	if t.Has("table_pattern") && !t.Message.Changelog() {
		env.Warn(t.At("table_pattern").Warnf(`"table_pattern" has no effect on %s messages`, t.Message.Format))
	}
	if err := t.Message.Check(env); err != nil {
		return err
	}
	t.Topics = slices.Compact(slices.Sorted(slices.Values(t.Topics)))
	switch defaultName = cmp.Or(defaultName, strings.Join(t.Topics, "_")); {
	case t.Schema.HasColumns():
		t.Table, err = t.Schema.BuildDeclared(defaultName)
	case t.Message.Changelog(), t.Message.Format == format.Avro:
		err = t.At("format").Errorf("%s needs a schema", t.Message.Format).Suggest("add the columns of the table")
	default:
		t.Table, err = t.Schema.Build(defaultName, []table.Column{{Name: "content", Type: table.Of(table.String)}})
	}
	if err != nil {
		return err
	}
	t.Table.Changelog, t.Table.Metadata = t.Message.Changelog(), metadata
	_, err = t.newDecoder(table.NewRows(t.Table))
	return err
}

func (t *Table) newDecoder(rows *table.Rows) (format.MessageDecoder, error) {
	if !t.Schema.HasColumns() {
		return format.WholeMessage(rows), nil
	}
	return format.NewMessageDecoder(&t.Message, t.Changed, rows)
}

// Name is how saved state knows the table.
func (t *Table) Name() string { return t.Table.Name.String() }

// Reads reports whether a topic is one of the table's.
func (t *Table) Reads(topic string) bool {
	if t.Matches != nil {
		return t.Matches(topic)
	}
	return slices.Contains(t.Topics, topic)
}

// Common returns the part of a plugin's table that embeds t.
func (t *Table) Common() *Table { return t }

// Tables are the tables of a source. T adds the plugin's own options to a Table.
type Tables[T interface{ Common() *Table }] []T

// NewTables makes a table of each block in tables_configs, or else of the plugin's own.
func NewTables[O any, T interface{ Common() *Table }](written sdk.Written, own O, listed []O, env sdk.Env,
	build func(block O, defaultName string, env sdk.Env) (T, error),
) (tables Tables[T], _ error) {
	blocks, err := sdk.EachTable(written, own, listed)
	errs, defaultName := []error{err}, env.Output
	if written.Has("tables_configs") {
		defaultName = ""
	}
	for _, block := range blocks {
		t, err := build(block, defaultName, env)
		if errs = append(errs, err); err == nil {
			tables = append(tables, t)
		}
	}
	return tables, errors.Join(errs...)
}

// Named finds a table by its Name.
func (all Tables[T]) Named(name string) (t T, found bool) {
	for _, each := range all {
		if each.Common().Name() == name {
			return each, true
		}
	}
	return t, false
}

// Described returns what the engine knows of them.
func (all Tables[T]) Described() (tables []*table.Table) {
	for _, t := range all {
		tables = append(tables, t.Common().Table)
	}
	return tables
}

// DefaultGroup is the consumer group of a source that names none.
func DefaultGroup(env sdk.Env) string {
	return fmt.Sprintf("nexus-%s-%08x", env.Job, crc32.ChecksumIEEE([]byte(env.Output)))
}

// CheckStart reports the options that a start mode lacks, or has no use for. needs gives the mode of each option.
func CheckStart(w sdk.Written, env sdk.Env, modeOption, mode string, needs map[string]string) (problems sdk.Problems) {
	for option, itsMode := range needs {
		if mode == itsMode && !w.Has(option) {
			problems = append(problems, w.At(modeOption).Errorf("%s needs %s", mode, option).Suggest("add it"))
		} else if mode != itsMode && w.Has(option) {
			env.Warn(w.At(option).Warnf("%q has no effect without %s = %s", option, modeOption, itsMode))
		}
	}
	return problems
}

// CheckMillis refuses a time that is in seconds.
func CheckMillis(millis int64, at sdk.Pos) error {
	if firstLikely := time.Date(1973, 1, 1, 0, 0, 0, 0, time.UTC); millis > 1e9 && millis < firstLikely.UnixMilli() {
		return at.Errorf("%d looks like seconds", millis).Suggest("write milliseconds")
	}
	return nil
}
