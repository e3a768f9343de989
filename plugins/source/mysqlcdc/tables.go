package mysqlcdc

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"nexus/plugins/internal/binlog"
	"nexus/plugins/internal/database"
	"nexus/plugins/internal/mysql"
	"nexus/sdk"
	"nexus/table"
)

const destructiveAdvice = "schema-changes.destructive = true passes such changes on"

func (f *follower) skip(name table.Name, what, advice string) {
	f.env.Log.Warn(fmt.Sprintf("%s %s; %s", name, what, advice))
	f.out.Count(name, sdk.SkippedChanges, 1)
}

// announce hands the new versions to the sinks, one at a time. Each mark holds those that are left,
// so a crash in between loses none.
func (f *follower) announce() error {
	for len(f.Announce) > 0 {
		shown := f.Announce[0]
		t, err := f.track(shown)
		if err != nil {
			return err
		}
		f.Announce = f.Announce[1:]
		if err := f.out.Alter(shown, f.rest()); err != nil {
			return err
		}
		if old := f.tracked[shown.Name]; old != nil {
			t.lastChange = old.lastChange
		}
		f.tracked[shown.Name] = t
	}
	return nil
}

// dropCopies reports whether the table had a first copy among them.
func (f *follower) dropCopies(name table.Name) (unfinished bool) {
	f.copier.interrupt(name)
	f.Copies = slices.DeleteFunc(f.Copies, func(job *copyJob) bool {
		unfinished = unfinished || job.Table == name && !job.Refresh
		return job.Table == name
	})
	return unfinished
}

// lose stops following a table. drops says that its target has no more use.
func (f *follower) lose(name table.Name, drops bool) error {
	t := f.live(name)
	if t == nil {
		return nil
	}
	m := t.memo
	m.Gone, m.Uncopied = true, f.dropCopies(name)
	version, err := f.newVersion(t, m)
	if err != nil {
		return err
	}
	if version.Dropped = drops && f.Destructive; !drops {
		f.skip(name, "was renamed, and its targets stay as they are", "it is followed again when a table has that name")
	} else if !f.Destructive {
		f.skip(name, "is gone, and its targets stay", destructiveAdvice)
	}
	f.Announce = append(f.Announce, version)
	return nil
}

// replace follows a table whose rows are not those that its name had. hasRows says that it is not empty.
func (f *follower) replace(layout *mysql.Layout, hasRows bool) error {
	name, m := layout.Name, memo{Layout: layout}
	before := f.tracked[name]
	if before != nil {
		m.Layout = inherit(before.Layout, layout)
	}
	version, err := f.newVersion(before, m)
	switch {
	case err != nil:
		return err
	case before == nil:
		f.env.Log.Info(fmt.Sprintf("%s is new, and is followed from here", name))
	case f.Destructive:
		version.Generation++
	case !before.Gone:
		f.skip(name, "was emptied or replaced, and the targets keep their rows", destructiveAdvice)
	}
	f.Joins = slices.DeleteFunc(f.Joins, func(j join) bool { return j.Layout.Name == name })
	if f.dropCopies(name); hasRows {
		f.Copies = append(f.Copies, &copyJob{Table: name})
	}
	f.xa.forget()
	f.Announce = append(f.Announce, version)
	return nil
}

// reshape follows a table that keeps its rows. rewritten says that they have values that the binlog does not show.
func (f *follower) reshape(layout *mysql.Layout, careful, rewritten bool) error {
	name := layout.Name
	before := f.tracked[name]
	m := memo{Layout: layout, Lost: slices.Clone(before.Lost)}
	stored := &table.Table{Definition: layout.Definition(f.Narrow)}
	for _, c := range before.shown.Columns {
		if dropped := findColumn(stored.Columns, c.Identity()) < 0; dropped && !f.Destructive && f.follows(dropColumn) {
			m.Lost = append(m.Lost, strings.ToLower(c.Name))
			f.skip(name, "lost its column "+c.Name+", which the targets keep", destructiveAdvice)
		}
	}
	version, err := f.newVersion(before, m)
	if err != nil {
		return err
	}
	if !slices.EqualFunc(version.Columns, stored.Columns, func(a, b table.Column) bool { return a.Name == b.Name && a.Native == b.Native }) && !before.stored.Same(stored) {
		f.skip(name, "was altered, and not all of that reaches the targets", "see schema-changes.enabled, include and exclude")
	}
	f.copier.interrupt(name)
	if job := f.copier.jobOf(name); job != nil && job.After != nil && !sameOrder(before.stored, stored) {
		f.env.Log.Warn(fmt.Sprintf("the key of %s changed during its copy, so the copy starts again, and repeats some rows", name))
		job.After = nil
	}
	unknown := backfill(before, layout, version, careful) || rewritten
	if newKey := slices.ContainsFunc(version.PrimaryKey.Names(), func(name string) bool {
		return findColumn(before.shown.Columns, version.Columns[version.Index(name)].Identity()) < 0
	}); unknown && newKey && f.Destructive {
		return f.replace(layout, true)
	} else if unknown && newKey {
		return sdk.Permanent(fmt.Errorf("%s has a new key whose values the targets' rows lack; set schema-changes.destructive = true to empty them and copy it again", name))
	} else if unknown {
		f.refresh(version)
	}
	f.Announce = append(f.Announce, version)
	return nil
}

func sameOrder(a, b *table.Table) bool {
	key := func(t *table.Table) []table.Column {
		return t.Project(database.KeyIndexes(t, database.RowKey(&t.Definition).Names()), nil).Columns
	}
	return slices.EqualFunc(key(a), key(b), func(x, y table.Column) bool {
		return x.Identity() == y.Identity() && (x.Native == y.Native || x.Type.Integer() && y.Type.Integer())
	})
}

// refresh reads a table again whose rows have got values that no target can work out.
func (f *follower) refresh(version *table.Table) {
	name := version.Name
	job := f.copier.jobOf(name)
	switch {
	case job != nil && job.After == nil:
	case len(version.PrimaryKey.Columns) > 0:
		f.env.Log.Info(fmt.Sprintf("the change of %s gave its rows new values, so they are read again for the targets that upsert", name))
		f.Copies = append(slices.DeleteFunc(f.Copies, func(job *copyJob) bool { return job.Table == name && job.Refresh }), &copyJob{Table: name, Refresh: true})
	case f.Destructive:
		version.Generation++
		f.dropCopies(name)
		f.Copies = append(f.Copies, &copyJob{Table: name})
	default:
		f.skip(name, "has no key, so the targets' rows do not get the values that its change gave them", destructiveAdvice)
	}
}

// findNewcomers looks for tables that were added to the job, or that appeared while it was stopped.
func (f *follower) findNewcomers(ctx context.Context) error {
	names, err := f.wanted(ctx)
	if err != nil {
		return err
	}
	return f.expect(ctx, f.copies(), slices.DeleteFunc(names, func(name table.Name) bool {
		return f.live(name) != nil || slices.ContainsFunc(f.Joins, func(j join) bool { return j.Layout.Name == name })
	}))
}

// await follows a table, whose layout the binlog does not tell, from the present on.
func (f *follower) await(ctx context.Context, name table.Name) error {
	if err := f.lose(name, true); err != nil {
		return err
	}
	f.Joins = slices.DeleteFunc(f.Joins, func(j join) bool { return j.Layout.Name == name })
	return f.expect(ctx, true, []table.Name{name})
}

func (f *follower) expect(ctx context.Context, copies bool, names []table.Name) error {
	var at binlog.Position
	layouts, err := f.steadyLayouts(ctx, names, func() (err error) {
		at, err = binlog.Head(ctx, f.server.Conn)
		return err
	})
	for _, layout := range layouts {
		f.Joins = append(f.Joins, join{layout, binlog.Position{Server: f.server.Identity, File: at.File, Offset: at.Offset}, copies})
	}
	return err
}

// admit starts following the tables whose position has come.
func (f *follower) admit(ctx context.Context) error {
	for {
		i := slices.IndexFunc(f.Joins, func(j join) bool { return f.stream.Place().Reached(j.At) })
		if i < 0 {
			return f.announce()
		}
		if err := f.flush(ctx); err != nil {
			return err
		}
		if err := f.replace(f.Joins[i].Layout, f.Joins[i].Copy); err != nil {
			return err
		}
	}
}
