package mysqlcdc

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"nexus/plugins/internal/database"
	"nexus/plugins/internal/mysql"
	"nexus/sdk"
	"nexus/table"
)

// memo is what the source keeps with each version of a table.
type memo struct {
	Layout *mysql.Layout `json:"layout"`
	// Gone says that the table was dropped or renamed, and Uncopied that its copy was not finished then.
	Gone     bool `json:"gone,omitempty"`
	Uncopied bool `json:"uncopied,omitempty"`
	// Lost are dropped columns whose values a target may still have.
	Lost []string `json:"lost,omitempty"`
}

func findColumn(columns []table.Column, identity string) int {
	return slices.IndexFunc(columns, func(c table.Column) bool { return c.Identity() == identity })
}

// newVersion returns the table that the sinks see for a layout. before may be nil.
func (s *source) newVersion(before *tracked, m memo) (_ *table.Table, err error) {
	if m.Layout.Versioned {
		return nil, sdk.Permanent(fmt.Errorf("%s has system versioning, whose history rows cannot be told from changes; leave it out", m.Layout.Name))
	}
	t := &table.Table{Definition: m.Layout.Definition(s.Narrow)}
	if t.PrimaryKey, err = s.keyOf(t); err != nil {
		return nil, err
	}
	if before == nil {
		s.warnOf(m.Layout, t)
	} else if t = s.filter(before, t); !s.FollowsSchema {
		t = &table.Table{Definition: before.shown.Definition}
	} else {
		t.Generation = before.shown.Generation
	}
	t.Changelog, t.Metadata, t.Prunes = s.Startup != snapshotOnly, metadata, s.Destructive
	t.Memo, err = json.Marshal(m)
	return t, err
}

func (s *source) keyOf(t *table.Table) (table.Key, error) {
	declared := s.declaredKey(t.Name)
	if declared == nil {
		return database.RowKey(&t.Definition), nil
	}
	var names []string
	for _, name := range declared.Key {
		i := slices.IndexFunc(t.Columns, func(c table.Column) bool { return strings.EqualFold(c.Name, name) })
		if i < 0 { // it may have been renamed
			i = findColumn(t.Columns, name)
		}
		if i < 0 {
			return table.Key{}, declared.At("primaryKeys").Errorf("table %s has no column %q", t.Name, name).Among(name, t.ColumnNames())
		}
		names = append(names, t.Columns[i].Name)
	}
	return table.KeyOf("", names...), nil
}

func (s *source) warnOf(layout *mysql.Layout, t *table.Table) {
	if layout.Cascades {
		s.env.Warn(s.At("table-names").Warnf("%s has a foreign key with CASCADE or SET NULL, and the binlog does not show the rows that it changes; "+
			"give the target the same foreign key, or change those rows in the application", t.Name))
	}
}

// filter takes back the changes that schema-changes.include and exclude do not pass on.
func (s *source) filter(before *tracked, now *table.Table) *table.Table {
	var kept []int
	var names []string
	for i, c := range now.Columns {
		shown := findColumn(before.shown.Columns, c.Identity())
		if isNew := findColumn(before.stored.Columns, c.Identity()) < 0; shown < 0 && (!isNew || !s.follows(addColumn)) {
			continue
		}
		if shown >= 0 && !s.follows(changeColumn) {
			c.Name = before.shown.Columns[shown].Name
		}
		kept, names = append(kept, i), append(names, c.Name)
	}
	t := now.Project(kept, names)
	for _, old := range before.shown.Columns {
		if i := findColumn(t.Columns, old.Identity()); i >= 0 && !s.follows(modifyColumn) {
			old.Name, old.ID = t.Columns[i].Name, t.Columns[i].ID
			t.Columns[i] = old
		} else if i < 0 && !s.follows(dropColumn) && !slices.Contains(names, old.Name) {
			old.NotNull = false
			t.Columns = append(t.Columns, old)
		}
	}
	return t
}

// inherit gives the columns of a new layout the identities that those of the same names had.
func inherit(old, layout *mysql.Layout) *mysql.Layout {
	layout = layout.Clone()
	layout.Added = old.Added
	for i := range layout.Columns {
		c := &layout.Columns[i]
		if at := old.Find(c.Name); at < 0 {
			layout.Added++
			c.ID = fmt.Sprintf("%s#%d", c.Name, layout.Added)
		} else if c.ID = old.Columns[at].Identity(); c.ID == c.Name {
			c.ID = ""
		}
	}
	return layout
}

// backfill gives the added columns of a version the values that the table's rows got, as defaults.
// It reports whether the rows have values that a target cannot work out so.
func backfill(before *tracked, layout *mysql.Layout, now *table.Table, careful bool) (unknown bool) {
	for _, c := range layout.Columns {
		shown := findColumn(now.Columns, c.Identity())
		if shown < 0 {
			continue
		}
		if old := findColumn(before.stored.Columns, c.Identity()); old >= 0 {
			unknown = unknown || !keepsValues(&before.Layout.Columns[old], &c, careful)
			continue
		}
		added := &now.Columns[shown]
		switch {
		case c.Generated, c.Computed, c.Default != nil && added.Default == nil:
			unknown = true
		case !added.NotNull || c.Default != nil:
		case c.Type == "enum":
			added.Default = &c.Labels[0]
		case c.IsText():
			added.Default = new("")
		case added.Type.Numeric():
			added.Default = new("0")
		default:
			unknown = true
		}
		unknown = unknown || slices.Contains(before.Lost, strings.ToLower(c.Name))
	}
	return unknown
}

// families list types, from the smallest, between which a value stays as it is or does not fit.
var families = [][]string{{"tinyint", "smallint", "mediumint", "int", "bigint"}, {"char", "varchar", "tinytext", "text", "mediumtext", "longtext"}}

// keepsValues reports whether changing a column leaves all of its values as they were.
func keepsValues(old, c *mysql.Column, careful bool) bool {
	fits := careful || (old.NotNull || !c.NotNull) && old.Unsigned == c.Unsigned && (old.Charset == c.Charset || c.Charset == "utf8mb4")
	if !fits || c.Computed && !old.Computed && !old.NotNull {
		return false
	}
	for _, family := range families {
		if from, to := slices.Index(family, old.Type), slices.Index(family, c.Type); from >= 0 && to >= 0 {
			grows := to >= from && (c.Size >= old.Size || c.Size == 0 && c.Type != "tinytext")
			return grows || careful && !c.IsText() // even a careful server cuts off spaces
		}
	}
	lostLabel := slices.ContainsFunc(old.Labels, func(label string) bool { return !slices.Contains(c.Labels, label) })
	if c.Type == "set" {
		lostLabel = len(c.Labels) < len(old.Labels) || !slices.Equal(old.Labels, c.Labels[:len(old.Labels)])
	}
	padded := slices.Contains([]string{"binary", "bit", "float", "double"}, c.Type)
	return old.Type == c.Type && !lostLabel && c.Scale >= old.Scale && (c.Size == old.Size && c.Scale == old.Scale || !padded && c.Size-c.Scale >= old.Size-old.Scale)
}
