package mysqlcdc

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"nexus/plugins/internal/binlog"
	"nexus/plugins/internal/mysql"
	"nexus/table"
)

// ran acts on a statement in the binlog.
func (f *follower) ran(ctx context.Context, e *binlog.Event) error {
	switch verb, id := xaStatement(e.Query.Text); verb {
	case "END":
		f.xa.id = id
		return nil
	case "COMMIT":
		return f.commitXA(ctx, e, id)
	case "ROLLBACK":
		f.xa.take(id)
		return nil
	}
	if err := f.checkRollback(e.Query.Text); err != nil {
		return err
	}
	statement, err := f.server.Parse(ctx, &e.Query)
	switch {
	case err != nil, statement.Verb == mysql.Harmless:
		return err
	case statement.Verb == mysql.Write:
		return f.checkWrite(statement)
	case len(f.Partial) > 0 && f.done().Applied:
		return nil
	}
	if err := f.flush(ctx); err != nil {
		return err
	}
	change := ddl{f, statement, binlog.Position{File: f.stream.Place().File, Offset: e.Offset}}
	if err := change.apply(ctx); err != nil {
		return err
	}
	f.done().Applied = true
	return f.announce()
}

// checkRollback refuses rows that were logged and then taken back. A server logs that only for a
// transaction that also changed a table without rollback.
func (f *follower) checkRollback(text []byte) error {
	const longest = 300
	statement, rows := string(text[:min(len(text), longest)]), f.xa.current.bytes
	for _, t := range f.touched {
		if !t.Layout.NoRollback() {
			rows += t.inTransaction
		}
	}
	if name, ok := strings.CutPrefix(statement, "SAVEPOINT "); ok {
		if f.savepoints == nil {
			f.savepoints = map[string]int{}
		}
		f.savepoints[strings.ToLower(name)] = rows
	}
	if name, ok := strings.CutPrefix(statement, "ROLLBACK"); ok && rows > f.savepoints[strings.ToLower(strings.TrimPrefix(name, " TO "))] {
		return binlog.Inexact("a transaction after %s logged rows and then rolled them back, because it also changed a MyISAM or temporary table", f.stream.Place())
	}
	return nil
}

func (f *follower) checkWrite(statement *mysql.Statement) error {
	for _, name := range statement.Tables {
		if f.live(name) != nil {
			return binlog.Inexact("a session logged a statement on %s in place of its rows, after %s; it must have binlog_format = ROW", name, f.stream.Place())
		}
	}
	if !f.warned && slices.ContainsFunc(statement.Tables, func(name table.Name) bool {
		return slices.ContainsFunc(f.tables, func(t *table.Table) bool { return t.Name.Database == name.Database })
	}) {
		f.warned = true
		f.env.Log.Warn("a session logs statements in place of rows; what they change through a trigger, view or function is not seen until it has binlog_format = ROW")
	}
	return nil
}

// ddl is a statement that changes tables, which ends at a position.
type ddl struct {
	*follower
	*mysql.Statement
	end binlog.Position
}

func (d ddl) apply(ctx context.Context) error {
	names := d.Tables
	switch d.Verb {
	case mysql.Create:
		return d.create(ctx, names[0])
	case mysql.Alter:
		return d.alter(ctx, names[0])
	case mysql.Rename:
		return d.rename(ctx, names, nil)
	case mysql.SetDatabase:
		if e := d.Encoding(); e.Charset != "" && e.Charset != "default" && !d.Tentative {
			d.Encodings[names[0].Database] = e
		}
		return nil
	case mysql.DropDatabase:
		delete(d.Encodings, names[0].Database)
		all := slices.SortedFunc(maps.Keys(d.tracked), func(a, b table.Name) int { return strings.Compare(a.Table, b.Table) })
		names = slices.DeleteFunc(all, func(name table.Name) bool { return name.Database != d.Tables[0].Database })
	}
	for _, name := range names {
		var err error
		if d.Verb != mysql.Truncate {
			d.setShadow(name, nil)
			err = d.lose(name, true)
		} else if t := d.live(name); t != nil {
			err = d.replace(t.Layout, false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *follower) shadowOf(name table.Name) (base *tracked) {
	baseName, _ := f.shadowed(name, func(base table.Name) bool { return f.tracked[base] != nil })
	return f.tracked[baseName]
}

// layoutOf returns what a table is like at this point of the binlog, or nil if that is not known.
func (f *follower) layoutOf(name table.Name) *mysql.Layout {
	if t := f.live(name); t != nil {
		return t.Layout
	}
	if i := slices.IndexFunc(f.Shadows, func(l *mysql.Layout) bool { return l.Name == name }); i >= 0 {
		return f.Shadows[i]
	}
	return nil
}

func (f *follower) setShadow(name table.Name, layout *mysql.Layout) {
	if f.Shadows = slices.DeleteFunc(f.Shadows, func(l *mysql.Layout) bool { return l.Name == name }); layout != nil {
		f.Shadows = append(f.Shadows, renamed(layout, name))
	}
}

func renamed(layout *mysql.Layout, name table.Name) *mysql.Layout {
	if layout == nil {
		return nil
	}
	layout = layout.Clone()
	layout.Name = name
	return layout
}

func (d ddl) create(ctx context.Context, name table.Name) error {
	base := d.shadowOf(name)
	// IF NOT EXISTS is logged even if the table was there, and a table that awaits its copy may have been.
	awaited := slices.ContainsFunc(d.Joins, func(j join) bool { return j.Layout.Name == name && j.Copy })
	if base == nil && !d.matches(name) || d.Tentative && (d.layoutOf(name) != nil || awaited) {
		return nil
	}
	layout := renamed(d.layoutOf(d.Like), name)
	if d.Layout != nil {
		outer, err := d.encodingOf(ctx, d.Encodings, name.Database)
		if err != nil {
			return err
		}
		layout = d.Layout.Within(outer)
	}
	switch {
	case base != nil && layout != nil:
		d.setShadow(name, inherit(base.Layout, layout))
	case base != nil:
	case layout != nil:
		return d.replace(layout, false)
	default:
		return d.await(ctx, name)
	}
	return nil
}

func (d ddl) alter(ctx context.Context, name table.Name) error {
	var layout *mysql.Layout
	var err error
	before := d.layoutOf(name)
	if before != nil {
		layout, err = d.Apply(before)
	}
	switch t := d.live(name); {
	case len(d.Tables) > 1 && d.Tables[1] != name:
		return d.rename(ctx, d.Tables, &layout)
	case before == nil:
		return nil
	case t == nil:
		d.setShadow(name, layout)
		return nil
	case err != nil:
		if layout, err = d.lookUp(ctx, t, err); err != nil {
			return err
		}
	}
	if d.Empties && d.Destructive {
		return d.replace(layout, true)
	}
	if d.Empties {
		d.skip(name, "lost rows by ALTER TABLE, and the targets keep them", destructiveAdvice)
	}
	return d.reshape(layout, d.Careful, d.Fills || d.Recomputes)
}

// lookUp asks the server what a table became. That is right only if nothing has changed it since.
func (d ddl) lookUp(ctx context.Context, t *tracked, why error) (*mysql.Layout, error) {
	var later map[table.Name]*history
	name := t.shown.Name
	layouts, err := d.steadyLayouts(ctx, []table.Name{name}, func() (err error) {
		later, err = d.histories(ctx, d.end)
		return err
	})
	if err == nil && (len(layouts) == 0 || later[name] != nil && later[name].changes > 0) {
		err = binlog.Inexact("the change of %s before %s cannot be followed (%v), and the table has changed again since", name, d.end, why)
	}
	if err != nil {
		return nil, err
	}
	return inherit(t.Layout, layouts[0]), nil
}

// moved is a table in the course of a RENAME.
type moved struct {
	from   table.Name
	layout *mysql.Layout
}

// rename follows pairs of old and new names. altered, if set, replaces the first table's layout.
func (d ddl) rename(ctx context.Context, pairs []table.Name, altered **mysql.Layout) error {
	places := map[table.Name]*moved{}
	for pair := range slices.Chunk(pairs, 2) {
		m, seen := places[pair[0]]
		if !seen {
			m = &moved{pair[0], d.layoutOf(pair[0])}
		}
		if altered != nil {
			m.layout = *altered
		}
		places[pair[0]], places[pair[1]] = nil, m
	}
	captured := func(name table.Name) bool { return d.matches(name) && d.shadowOf(name) == nil }
	followed := map[table.Name]bool{}
	for name, m := range places {
		if m != nil && captured(name) {
			followed[m.from] = true
		}
	}
	for i, name := range pairs {
		m := places[name]
		if slices.Contains(pairs[:i], name) || m != nil && m.from == name {
			continue
		}
		var err error
		switch d.setShadow(name, nil); {
		case m == nil:
			err = d.lose(name, followed[name])
		case d.shadowOf(name) != nil:
			d.setShadow(name, m.layout)
		case captured(name):
			err = d.arrive(ctx, name, m)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// arrive follows a table that has been renamed to a captured name.
func (d ddl) arrive(ctx context.Context, name table.Name, m *moved) (err error) {
	layout := renamed(m.layout, name)
	if t := d.tracked[name]; t != nil && d.shadowOf(m.from) == t && !t.Uncopied { // the same rows, in a new form
		if layout == nil {
			if layout, err = d.lookUp(ctx, t, fmt.Errorf("%s was made before the job started", m.from)); err != nil {
				return err
			}
		}
		return d.reshape(layout, false, false)
	}
	if layout != nil {
		return d.replace(layout, true)
	}
	return d.await(ctx, name)
}
