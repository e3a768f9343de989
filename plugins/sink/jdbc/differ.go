package jdbc

import (
	"slices"
	"strings"

	"nexus/plugins/internal/database"
	"nexus/table"
)

// differ works out how a target follows its source from one version to the next. It leaves alone
// what only the target has.
type differ struct {
	actual   *database.Table
	from, to *table.Table
	// shared says that other tables feed the target too, so it only gains columns.
	prunes, shared, emptied, indexes bool

	database.Alteration
	// names gives what each of the target's columns will be called, or nothing if it is dropped.
	names []string
}

func withIdentity(t *table.Table, identity string) int {
	return slices.IndexFunc(t.Columns, func(c table.Column) bool { return c.Identity() == identity })
}

func (d *differ) diff() database.Alteration {
	d.names = table.New("", d.actual.Columns...).ColumnNames()
	// places gives the target's column for each of the source's, or -1.
	places := make([]int, len(d.to.Columns))
	for i, c := range d.to.Columns {
		if places[i] = -1; !d.shared {
			if old := withIdentity(d.from, c.Identity()); old >= 0 {
				places[i] = d.actual.Find(d.from.Columns[old].Name)
			}
		}
	}
	for _, old := range d.from.Columns {
		if at := d.actual.Find(old.Name); at >= 0 && d.prunes && withIdentity(d.to, old.Identity()) < 0 {
			d.DropColumns, d.names[at] = append(d.DropColumns, d.names[at]), ""
		}
	}
	for i, c := range d.to.Columns {
		if at := d.actual.Find(c.Name); places[i] < 0 && at >= 0 && d.names[at] != "" && !slices.Contains(places, at) {
			places[i] = at
		}
	}
	d.diffKeys()
	d.keepOthers(places)
	var order []int // the target's columns that the source has, as they will be arranged
	for at := range d.actual.Columns {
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
func (d *differ) reordered() bool {
	var before []int
	for _, c := range d.to.Columns {
		if old := withIdentity(d.from, c.Identity()); old >= 0 {
			before = append(before, old)
		}
	}
	return !d.shared && !slices.IsSorted(before)
}

func sameType(a, b table.Column) bool {
	return a.Type.Equal(b.Type) && a.Length == b.Length && a.Native == b.Native
}

// follow adds or changes the target's column for one of the source's.
func (d *differ) follow(i, at int, moves bool) {
	c := d.to.Columns[i]
	change := database.ColumnChange{To: c, Keyed: database.Keyed(&d.to.Definition, c.Name, d.indexes), Move: moves || at < 0 && !d.shared}
	if i > 0 {
		change.After = d.to.Columns[i-1].Name
	}
	inKey := slices.Contains(d.to.PrimaryKey.Names(), c.Name) && !d.shared
	if at < 0 { // the rows that are there need a value
		change.To.NotNull = c.NotNull && (c.Default != nil || d.emptied && inKey) && !d.shared
		d.Columns = append(d.Columns, change)
		return
	}
	present, old := d.actual.Columns[at], withIdentity(d.from, c.Identity())
	required := present.NotNull || d.actual.Traits[at].Required
	change.Old, change.To.NotNull = present.Name, inKey || c.NotNull && required
	if old >= 0 {
		change.Redeclare = !sameType(d.from.Columns[old], c) || d.from.Columns[old].NotNull && !c.NotNull && required
	} else {
		change.Redeclare = len(d.from.Columns) > 0 && !d.shared
	}
	if old < 0 || d.shared || d.from.Columns[old].Name == c.Name {
		change.To.Name = present.Name
	}
	if change.Redeclare || change.Move || change.To.Name != change.Old {
		d.Columns = append(d.Columns, change)
	}
}

// keepOthers lets columns that the source has lost be empty, and moves them out of the way of a rename.
func (d *differ) keepOthers(places []int) {
	for at, c := range d.actual.Columns {
		if d.names[at] == "" || slices.Contains(places, at) {
			continue
		}
		lost := slices.ContainsFunc(d.from.Columns, func(old table.Column) bool { return strings.EqualFold(old.Name, c.Name) })
		inKey := slices.Contains(d.actual.PrimaryKey.Names(), c.Name) && !d.Rekey
		change := database.ColumnChange{Old: c.Name, To: c, Redeclare: lost && !inKey && (c.NotNull || d.actual.Traits[at].Required)}
		change.To.NotNull = c.NotNull && !change.Redeclare
		for (&database.Table{Definition: d.to.Definition}).Find(change.To.Name) >= 0 || change.To.Name != c.Name && d.actual.Find(change.To.Name) >= 0 {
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

func (d *differ) diffKeys() {
	if d.shared || len(d.from.Columns) == 0 {
		return
	}
	has := func(t *table.Table, ids []string) bool {
		return slices.ContainsFunc(t.UniqueKeys(), func(names []string) bool { return database.SameNames(identities(t, names), ids) })
	}
	oldKey, newKey := d.from.PrimaryKey.Names(), d.to.PrimaryKey.Names()
	if !database.SameNames(identities(d.from, oldKey), identities(d.to, newKey)) && database.SameNames(d.actual.PrimaryKey.Names(), oldKey) {
		d.Rekey, d.Key = true, newKey
	}
	for _, names := range d.from.UniqueKeys() {
		for _, index := range d.actual.Constraints {
			if index.Type == table.UniqueKey && database.SameNames(index.Names(), names) && !has(d.to, identities(d.from, names)) && !slices.Contains(d.DropIndexes, index.Name) {
				d.DropIndexes = append(d.DropIndexes, index.Name)
			}
		}
	}
}
