package database

import (
	"slices"
	"strings"

	"nexus/table"
)

// Differ works out how a target follows its source from one version to the next. It leaves alone
// what only the target has.
type Differ struct {
	Actual   *Table
	From, To *table.Table
	// Shared says that other tables feed the target too, so it only gains columns.
	Prunes, Shared, Emptied, Indexes bool

	Alteration
	// names gives what each of the target's columns will be called, or nothing if it is dropped.
	names []string
}

// WithIdentity returns the position of a column by its table.Column.Identity, or -1.
func WithIdentity(t *table.Table, identity string) int {
	return slices.IndexFunc(t.Columns, func(c table.Column) bool { return c.Identity() == identity })
}

// Diff returns the changes. Call it once.
func (d *Differ) Diff() Alteration {
	d.names = table.New("", d.Actual.Columns...).ColumnNames()
	// places gives the target's column for each of the source's, or -1.
	places := make([]int, len(d.To.Columns))
	for i, c := range d.To.Columns {
		if places[i] = -1; !d.Shared {
			if old := WithIdentity(d.From, c.Identity()); old >= 0 {
				places[i] = d.Actual.Find(d.From.Columns[old].Name)
			}
		}
	}
	for _, old := range d.From.Columns {
		if at := d.Actual.Find(old.Name); at >= 0 && d.Prunes && WithIdentity(d.To, old.Identity()) < 0 {
			d.DropColumns, d.names[at] = append(d.DropColumns, d.names[at]), ""
		}
	}
	for i, c := range d.To.Columns {
		if at := d.Actual.Find(c.Name); places[i] < 0 && at >= 0 && d.names[at] != "" && !slices.Contains(places, at) {
			places[i] = at
		}
	}
	d.diffKeys()
	d.keepOthers(places)
	var order []int // the target's columns that the source has, as they will be arranged
	for at := range d.Actual.Columns {
		if slices.Contains(places, at) {
			order = append(order, at)
		}
	}
	for i, at := range places {
		moves := at >= 0 && order[0] != at && d.reordered()
		order = slices.DeleteFunc(order, func(other int) bool { return other == at })
		d.follow(i, at, moves)
	}
	return d.Alteration
}

// reordered reports whether the source has moved a column.
func (d *Differ) reordered() bool {
	var before []int
	for _, c := range d.To.Columns {
		if old := WithIdentity(d.From, c.Identity()); old >= 0 {
			before = append(before, old)
		}
	}
	return !d.Shared && !slices.IsSorted(before)
}

func sameType(a, b table.Column) bool {
	return a.Type.Equal(b.Type) && a.Length == b.Length && a.Native == b.Native
}

// follow adds or changes the target's column for one of the source's.
func (d *Differ) follow(i, at int, moves bool) {
	c := d.To.Columns[i]
	change := ColumnChange{To: c, Keyed: Keyed(&d.To.Definition, c.Name, d.Indexes), Move: moves || at < 0 && !d.Shared}
	if i > 0 {
		change.After = d.To.Columns[i-1].Name
	}
	inKey := slices.Contains(d.To.PrimaryKey.Names(), c.Name) && !d.Shared
	if at < 0 { // the rows that are there need a value
		change.To.NotNull = c.NotNull && (c.Default != nil || d.Emptied && inKey) && !d.Shared
		d.Columns = append(d.Columns, change)
		return
	}
	present, old := d.Actual.Columns[at], WithIdentity(d.From, c.Identity())
	required := present.NotNull || d.Actual.Traits[at].Required
	change.Old, change.To.NotNull = present.Name, inKey || c.NotNull && required
	if old >= 0 {
		change.Redeclare = !sameType(d.From.Columns[old], c) || d.From.Columns[old].NotNull && !c.NotNull && required
	} else {
		change.Redeclare = len(d.From.Columns) > 0 && !d.Shared
	}
	if old < 0 || d.Shared || d.From.Columns[old].Name == c.Name {
		change.To.Name = present.Name
	}
	if change.Redeclare || change.Move || change.To.Name != change.Old {
		d.Columns = append(d.Columns, change)
	}
}

// keepOthers lets columns that the source has lost be empty, and moves them out of the way of a rename.
func (d *Differ) keepOthers(places []int) {
	for at, c := range d.Actual.Columns {
		if d.names[at] == "" || slices.Contains(places, at) {
			continue
		}
		lost := slices.ContainsFunc(d.From.Columns, func(old table.Column) bool { return strings.EqualFold(old.Name, c.Name) })
		inKey := slices.Contains(d.Actual.PrimaryKey.Names(), c.Name) && !d.Rekey
		change := ColumnChange{Old: c.Name, To: c, Redeclare: lost && !inKey && (c.NotNull || d.Actual.Traits[at].Required)}
		change.To.NotNull = c.NotNull && !change.Redeclare
		for (&Table{Definition: d.To.Definition}).Find(change.To.Name) >= 0 || change.To.Name != c.Name && d.Actual.Find(change.To.Name) >= 0 {
			change.To.Name += "_dropped"
		}
		if change.Redeclare || change.To.Name != c.Name {
			d.Columns = append(d.Columns, change)
		}
	}
}

func identities(t *table.Table, names []string) []string {
	ids := make([]string, len(names))
	for i, name := range names {
		ids[i] = t.Columns[t.Index(name)].Identity()
	}
	return ids
}

func (d *Differ) diffKeys() {
	if d.Shared || len(d.From.Columns) == 0 {
		return
	}
	has := func(t *table.Table, ids []string) bool {
		return slices.ContainsFunc(t.UniqueKeys(), func(names []string) bool { return SameNames(identities(t, names), ids) })
	}
	oldKey, newKey := d.From.PrimaryKey.Names(), d.To.PrimaryKey.Names()
	if !SameNames(identities(d.From, oldKey), identities(d.To, newKey)) && SameNames(d.Actual.PrimaryKey.Names(), oldKey) {
		d.Rekey, d.Key = true, newKey
	}
	for _, names := range d.From.UniqueKeys() {
		for _, index := range d.Actual.Constraints {
			if index.Type == table.UniqueKey && SameNames(index.Names(), names) && !has(d.To, identities(d.From, names)) && !slices.Contains(d.DropIndexes, index.Name) {
				d.DropIndexes = append(d.DropIndexes, index.Name)
			}
		}
	}
}
