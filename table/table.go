package table

import (
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
)

// Name identifies a table. Database and Schema may be empty.
type Name struct {
	Database string `json:"database,omitempty"`
	Schema   string `json:"schema,omitempty"`
	Table    string `json:"table"`
}

// ParseName reads "table", "database.table" or "database.schema.table".
func ParseName(path string) Name {
	switch parts := strings.SplitN(path, ".", 3); len(parts) {
	case 3:
		return Name{parts[0], parts[1], parts[2]}
	case 2:
		return Name{Database: parts[0], Table: parts[1]}
	}
	return Name{Table: path}
}

func (n Name) String() string {
	path := n.Table
	for _, outer := range []string{n.Schema, n.Database} {
		if outer != "" {
			path = outer + "." + path
		}
	}
	return path
}

// Column is one column of a table.
type Column struct {
	Name string `json:"name"`
	// ID stays the same when the column is renamed. Empty means the name.
	ID      string  `json:"id,omitempty"`
	Type    Type    `json:"type"`
	NotNull bool    `json:"notNull,omitempty"`
	Length  int64   `json:"length,omitempty"`
	Default *string `json:"default,omitempty"`
	Comment string  `json:"comment,omitempty"`
	// Volatile says that a row gets another value each time that it is read, as from UUID().
	Volatile bool `json:"volatile,omitempty"`
	// Clock says that it is the time at which the job handles the row, as from PROCTIME().
	Clock bool `json:"clock,omitempty"`
	// Native lets a target of the same system declare the column as its source does.
	Native Native `json:"native,omitzero"`
}

// Native is a column's type in the words of the database that it comes from.
type Native struct {
	// System is mysql, postgresql or sqlite.
	System    string `json:"system"`
	Type      string `json:"type"`
	Charset   string `json:"charset,omitempty"`
	Collation string `json:"collation,omitempty"`
}

// Identity is what a column keeps through a rename.
func (c Column) Identity() string {
	if c.ID != "" {
		return c.ID
	}
	return c.Name
}

// Key is a primary key or an index.
type Key struct {
	Name    string      `json:"name,omitempty"`
	Type    string      `json:"type,omitempty"`
	Columns []KeyColumn `json:"columns,omitempty"`
}

// KeyColumn is one column of a Key.
type KeyColumn struct {
	Name       string `json:"name"`
	Descending bool   `json:"descending,omitempty"`
}

// The Key.Type of a unique index, and of a plain one.
const (
	UniqueKey = "UNIQUE_KEY"
	IndexKey  = "INDEX_KEY"
)

// KeyOf makes a key of some columns.
func KeyOf(keyType string, names ...string) Key {
	k := Key{Type: keyType}
	for _, name := range names {
		k.Columns = append(k.Columns, KeyColumn{Name: name})
	}
	return k
}

// Names lists the key's columns.
func (k Key) Names() []string {
	names := make([]string, len(k.Columns))
	for i, c := range k.Columns {
		names[i] = c.Name
	}
	return names
}

// Definition is everything that describes a table.
type Definition struct {
	Name        Name     `json:"name"`
	Columns     []Column `json:"columns"`
	PrimaryKey  Key      `json:"primaryKey,omitzero"`
	Constraints []Key    `json:"constraints,omitempty"`
	Comment     string   `json:"comment,omitempty"`
	// Metadata lists what the source knows of each row besides its columns; see Meta.
	Metadata []Column `json:"metadata,omitempty"`
	// Changelog says that rows may be updates and deletes.
	Changelog bool `json:"changelog,omitempty"`
	// StrayDeletes says that a delete may be for a row that never came, which only a target with a key can bear.
	StrayDeletes bool `json:"strayDeletes,omitempty"`
	// Generation counts the times that the table was emptied.
	Generation int `json:"generation,omitempty"`
	// Prunes says that a target drops the columns which the table loses. Otherwise it keeps them.
	Prunes bool `json:"prunes,omitempty"`
	// Dropped says that the table is gone, and that its target is to go too.
	Dropped bool `json:"dropped,omitempty"`
	// Memo is the source's own. It is saved with this version, and comes back to the source's Tables.
	Memo json.RawMessage `json:"memo,omitempty"`
}

// UniqueKeys lists the columns of each unique index besides the primary key.
func (d *Definition) UniqueKeys() (keys [][]string) {
	for _, k := range d.Constraints {
		if k.Type == UniqueKey {
			keys = append(keys, k.Names())
		}
	}
	return keys
}

// Table is one version of a table. It is never changed: a schema change makes another.
type Table struct {
	Definition

	once   sync.Once
	schema *arrow.Schema
	index  map[string]int
}

// New makes a table without keys.
func New(name string, columns ...Column) *Table {
	return &Table{Definition: Definition{Name: ParseName(name), Columns: columns}}
}

func (t *Table) derive() {
	t.once.Do(func() {
		fields := make([]arrow.Field, len(t.Columns))
		t.index = make(map[string]int, len(t.Columns))
		for i, c := range t.Columns {
			fields[i] = arrow.Field{Name: c.Name, Type: c.Type.Arrow(), Nullable: true}
			t.index[c.Name] = i
		}
		t.schema = arrow.NewSchema(fields, nil)
	})
}

// Arrow returns the schema of the table's batches.
func (t *Table) Arrow() *arrow.Schema {
	t.derive()
	return t.schema
}

// Index returns the position of a column, or -1.
func (t *Table) Index(name string) int {
	t.derive()
	if i, ok := t.index[name]; ok {
		return i
	}
	return -1
}

// ColumnNames lists the columns in order.
func (t *Table) ColumnNames() []string {
	names := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		names[i] = c.Name
	}
	return names
}

// All lists the positions of the columns.
func (t *Table) All() []int {
	all := make([]int, len(t.Columns))
	for i := range all {
		all[i] = i
	}
	return all
}

// RowType returns the columns as the fields of a row.
func (t *Table) RowType() Type {
	fields := make([]Field, len(t.Columns))
	for i, c := range t.Columns {
		fields[i] = Field{c.Name, c.Type}
	}
	return RowOf(fields...)
}

// Same reports whether two versions of a table have the same name, generation, keys, and column
// names and types: whether a target that fits one fits the other.
func (t *Table) Same(other *Table) bool {
	return t.Name == other.Name && t.Generation == other.Generation && t.Dropped == other.Dropped &&
		slices.Equal(t.PrimaryKey.Names(), other.PrimaryKey.Names()) &&
		slices.EqualFunc(t.UniqueKeys(), other.UniqueKeys(), slices.Equal) &&
		slices.EqualFunc(t.Columns, other.Columns, func(a, b Column) bool {
			return a.Name == b.Name && a.Identity() == b.Identity() && a.Type.Equal(b.Type) &&
				a.NotNull == b.NotNull && a.Length == b.Length && a.Native == b.Native
		})
}

// Project returns the table with the chosen columns, under new names if names is not nil. A key
// that loses a column is dropped, because what is left of it is not unique.
func (t *Table) Project(columns []int, names []string) *Table {
	d := t.Definition
	d.Columns, d.Constraints, d.Memo = make([]Column, len(columns)), nil, nil
	renamed := make(map[string]string, len(columns))
	for i, from := range columns {
		c := t.Columns[from]
		if names != nil && names[i] != c.Name {
			c.ID, c.Name = c.Identity(), names[i]
		}
		d.Columns[i], renamed[t.Columns[from].Name] = c, c.Name
	}
	follow := func(k Key) Key {
		k.Columns = slices.Clone(k.Columns)
		for i, c := range k.Columns {
			name, kept := renamed[c.Name]
			if !kept {
				return Key{}
			}
			k.Columns[i].Name = name
		}
		return k
	}
	d.PrimaryKey = follow(t.PrimaryKey)
	for _, k := range t.Constraints {
		if k = follow(k); k.Columns != nil {
			d.Constraints = append(d.Constraints, k)
		}
	}
	return &Table{Definition: d}
}
