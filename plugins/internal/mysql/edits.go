package mysql

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"nexus/table"
)

// edits are the clauses of a CREATE TABLE or an ALTER TABLE.
type edits struct {
	columns                  []columnEdit
	dropColumns, dropIndexes []string
	defaults                 []Column
	addIndexes               []Index
	renameIndexes            [][2]string
	encoding                 Encoding
	engine                   string
	comment                  *string
	// tolerant says that a clause may have done nothing, as IF EXISTS allows.
	tolerant, converts, cascades, versioned bool
}

// columnEdit adds a column, or replaces the one called old. Without a type, it only renames.
type columnEdit struct {
	Column
	old                                string
	moves, binaryCollation, compressed bool
	after                              string
}

func (e *edits) index(column, name string) {
	e.addIndexes = append(e.addIndexes, Index{Name: name, Unique: true, Columns: []table.KeyColumn{{Name: column}}})
}

func named(name string) func(string) bool {
	return func(other string) bool { return strings.EqualFold(name, other) }
}

// Apply returns the layout after an Alter.
func (s *Statement) Apply(before *Layout) (*Layout, error) {
	if s.Err != nil {
		return nil, s.Err
	}
	e, l := &s.edits, before.Clone()
	if e.encoding.Charset == "default" {
		return nil, fmt.Errorf("the database's default character set at that time is not known")
	}
	if e.encoding.Charset != "" {
		l.Encoding = e.encoding
	}
	if e.comment != nil {
		l.Comment = *e.comment
	}
	l.Engine, l.Cascades, l.Versioned = cmp.Or(e.engine, l.Engine), l.Cascades || e.cascades, l.Versioned || e.versioned
	if err := e.editColumns(before, l); err != nil {
		return nil, err
	}
	for _, edit := range e.defaults {
		if i := l.Find(edit.Name); i >= 0 {
			l.Columns[i].Default, l.Columns[i].Computed = edit.Default, edit.Computed
		}
	}
	for i := range l.Columns {
		if c := &l.Columns[i]; e.converts && c.IsText() {
			c.convert(l.Encoding)
		}
	}
	if err := e.editIndexes(before, l); err != nil {
		return nil, err
	}
	if l.Charset == "" { // a new table, which Within completes
		return l, nil
	}
	return l.Within(l.Encoding), nil
}

// editColumns works as the server does: clauses name the old columns, and AFTER names the new ones.
func (e *edits) editColumns(before, l *Layout) error {
	for _, name := range e.dropColumns {
		if i := l.Find(name); i >= 0 {
			l.Columns = slices.Delete(l.Columns, i, i+1)
		} else if !e.tolerant {
			return fmt.Errorf("there is no column %s to drop", name)
		}
	}
	kept := l.Clone()
	columns := make([]Column, len(e.columns))
	for i, edit := range e.columns {
		if edit.compressed {
			return fmt.Errorf("the column %s is COMPRESSED, which Nexus cannot read", edit.Name)
		}
		columns[i] = edit.Column
		if edit.binaryCollation && edit.Collation == "" {
			columns[i].Collation = "bin"
		}
		at := kept.Find(edit.old)
		if edit.old == "" {
			continue
		} else if at < 0 {
			return fmt.Errorf("there is no column %s to change", edit.old)
		}
		if edit.Type == "" {
			columns[i] = kept.Columns[at]
		}
		if columns[i].Name, columns[i].ID = edit.Name, kept.Columns[at].Identity(); columns[i].ID == edit.Name {
			columns[i].ID = ""
		}
		l.Columns[at] = columns[i]
	}
	for i, edit := range e.columns {
		switch at := l.Find(edit.Name); {
		case edit.old == "" && at >= 0 && e.tolerant, edit.old != "" && !edit.moves:
			continue
		case edit.old == "" && at >= 0:
			return fmt.Errorf("there is already a column %s", edit.Name)
		case at >= 0:
			l.Columns = slices.Delete(l.Columns, at, at+1)
		case len(before.Columns) > 0:
			l.Added++
			columns[i].ID = fmt.Sprintf("%s#%d", edit.Name, l.Added)
		}
		at := len(l.Columns)
		if edit.moves {
			if at = l.Find(edit.after) + 1; at == 0 && edit.after != "" {
				return fmt.Errorf("there is no column %s to go after", edit.after)
			}
		}
		l.Columns = slices.Insert(l.Columns, at, columns[i])
	}
	return nil
}

func (e *edits) editIndexes(before, l *Layout) error {
	l.Indexes = nil
	for _, index := range before.Indexes {
		old := index.Columns
		index.Columns = nil
		for _, part := range old {
			identity := before.Columns[before.Find(part.Name)].Identity()
			if i := slices.IndexFunc(l.Columns, func(c Column) bool { return c.Identity() == identity }); i >= 0 {
				index.Columns = append(index.Columns, table.KeyColumn{Name: l.Columns[i].Name, Descending: part.Descending})
			}
		}
		if slices.ContainsFunc(e.dropIndexes, named(index.Name)) || len(index.Columns) == 0 && len(old) > 0 {
			continue
		}
		if i := slices.IndexFunc(e.renameIndexes, func(names [2]string) bool { return strings.EqualFold(names[0], index.Name) }); i >= 0 {
			index.Name = e.renameIndexes[i][1]
		}
		l.Indexes = append(l.Indexes, index)
	}
	for _, index := range e.addIndexes {
		if err := l.addIndex(index); err != nil {
			return err
		}
	}
	return nil
}

func (l *Layout) addIndex(index Index) error {
	taken := func(name string) bool {
		return slices.ContainsFunc(l.Indexes, func(other Index) bool { return strings.EqualFold(other.Name, name) })
	}
	index.Columns = slices.Clone(index.Columns)
	for i, part := range index.Columns {
		at := l.Find(part.Name)
		if at < 0 {
			return fmt.Errorf("there is no column %s to index", part.Name)
		}
		index.Columns[i].Name, index.Odd = l.Columns[at].Name, index.Odd || isLong(l.Columns[at].Type)
		l.Columns[at].NotNull = l.Columns[at].NotNull || index.Name == Primary
	}
	if index.Name == "" {
		stem := append(index.Columns, table.KeyColumn{Name: "functional_index"})[0].Name
		index.Name = stem
		for n := 2; taken(index.Name); n++ {
			index.Name = fmt.Sprintf("%s_%d", stem, n)
		}
	}
	if !taken(index.Name) {
		l.Indexes = append(l.Indexes, index)
	}
	return nil
}

var (
	textSizes = []string{"tinytext", "text", "mediumtext", "longtext"}
	blobSizes = []string{"tinyblob", "blob", "mediumblob", "longblob"}
)

func (c *Column) convert(to Encoding) {
	if i := slices.Index(textSizes, c.Type); i >= 0 && CharWidth(to.Charset) > CharWidth(c.Charset) && c.Charset != "" {
		c.Type = textSizes[min(i+1, len(textSizes)-1)]
	}
	c.Encoding = to
}

// Within completes the encodings of a layout with its database's.
func (l *Layout) Within(outer Encoding) *Layout {
	if l.Charset == "" {
		l.Encoding = outer
	}
	for i := range l.Columns {
		c := &l.Columns[i]
		if !c.IsText() {
			c.Encoding = Encoding{}
		} else if c.Charset == "" {
			c.Charset, c.Collation = l.Charset, cmp.Or(c.Collation, l.Collation)
		}
		if c.Collation == "bin" {
			c.Collation = c.Charset + "_bin"
		}
		if c.Charset == "binary" && c.Labels == nil {
			c.Type, c.Encoding = textTypes[c.Type], Encoding{}
		}
		if sizes := map[string][]string{"text": textSizes, "blob": blobSizes}[c.Type]; sizes != nil && c.Size > 0 {
			size := 0
			for bytes := c.Size * CharWidth(c.Charset); bytes > 0xFF && size < len(sizes)-1; bytes >>= 8 {
				size++
			}
			c.Type, c.Size = sizes[size], 0
		}
	}
	return l
}
