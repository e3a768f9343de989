package mysqlcdc

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"nexus/plugins/internal/binlog"
	"nexus/plugins/internal/mysql"
	"nexus/table"
)

// wanted lists the captured tables that exist now.
func (s *source) wanted(ctx context.Context) ([]table.Name, error) {
	all := slices.Clone(s.names)
	if len(s.patterns) > 0 {
		listed, err := s.server.Tables(ctx)
		if err != nil {
			return nil, err
		}
		all = append(all, listed...)
	}
	exists, seen := map[table.Name]bool{}, map[table.Name]bool{}
	for _, name := range all {
		exists[name] = true
	}
	return slices.DeleteFunc(all, func(name table.Name) bool {
		_, shadow := s.shadowed(name, func(base table.Name) bool { return exists[base] })
		again := seen[name]
		seen[name] = true
		return again || shadow || !s.matches(name)
	}), nil
}

// steadyLayouts returns the layouts that some tables had all through a call of during. A table that
// does not exist is left out.
func (s *source) steadyLayouts(ctx context.Context, names []table.Name, during func() error) ([]*mysql.Layout, error) {
	var before []*mysql.Layout
	for round := 0; ; round++ {
		var layouts []*mysql.Layout
		for _, name := range names {
			layout, err := s.server.Layout(ctx, name)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			if layout != nil {
				layouts = append(layouts, layout)
			}
		}
		if round > 0 && reflect.DeepEqual(layouts, before) {
			return layouts, nil
		}
		if before = layouts; len(names) == 0 {
			return nil, during()
		}
		if err := during(); err != nil {
			return nil, err
		}
	}
}

// start finds where a job without state begins, and its tables as they were there.
func (s *source) start(ctx context.Context) error {
	s.first.Encodings = map[string]mysql.Encoding{}
	var past map[table.Name]*history
	var names []table.Name
	var layouts []*mysql.Layout
	for listed, err := s.wanted(ctx); past == nil || !slices.Equal(names, listed); listed, err = s.wanted(ctx) {
		if names = listed; err != nil {
			return err
		}
		layouts, err = s.steadyLayouts(ctx, names, func() (err error) {
			if s.first.At, err = s.startPosition(ctx); err != nil || s.copies() || s.Startup == latest {
				past = map[table.Name]*history{}
				return err
			}
			past, err = s.histories(ctx, s.first.At)
			return err
		})
		if err != nil {
			return err
		}
	}
	if len(layouts) == 0 {
		s.env.Warn(s.At("table-pattern").Warnf("no table that the user may read matches yet"))
	}
	for _, config := range s.TableConfigs {
		if !slices.ContainsFunc(names, func(name table.Name) bool { return strings.EqualFold(name.String(), config.Table) }) {
			s.env.Warn(config.At("table").Warnf("%s is not among the job's tables", config.Table))
		}
	}
	for _, layout := range layouts {
		if err := s.startTable(ctx, layout, past[layout.Name]); err != nil {
			return err
		}
	}
	return nil
}

// encodingOf asks the server for a database's default, unless it is known.
func (s *source) encodingOf(ctx context.Context, known map[string]mysql.Encoding, database string) (_ mysql.Encoding, err error) {
	if _, ok := known[database]; !ok {
		known[database], err = s.server.DatabaseEncoding(ctx, database)
	}
	return known[database], err
}

func (s *source) startTable(ctx context.Context, layout *mysql.Layout, past *history) error {
	if _, err := s.encodingOf(ctx, s.first.Encodings, layout.Name.Database); err != nil {
		return err
	}
	switch {
	case past == nil || past.changes == 0:
	case past.created: // the binlog will tell
		return nil
	case !past.rowsBefore:
		s.first.Joins = append(s.first.Joins, join{Layout: layout, At: past.lastChange})
		return nil
	default:
		var old *mysql.Layout
		if past.firstMap != nil {
			var err error
			if old, err = s.server.LayoutOf(ctx, past.firstMap); err != nil {
				return err
			}
		}
		if old == nil {
			return s.At("startup.mode").Errorf("%s was altered after %s, so the columns of its earlier rows cannot be known", layout.Name, s.first.At).
				Suggest("start at %s or later, or use startup.mode = initial; binlog_row_metadata = FULL lets a job read across such a change", past.lastChange)
		}
		layout = old.Within(layout.Encoding)
	}
	t, err := s.newVersion(nil, memo{Layout: layout})
	if s.tables = append(s.tables, t); s.copies() {
		s.first.Copies = append(s.first.Copies, &copyJob{Table: layout.Name})
	}
	return err
}

func (s *source) startPosition(ctx context.Context) (binlog.Position, error) {
	switch {
	case s.Startup == specific && s.Has("startup.specific-offset.gtid-set"):
		if !s.server.HasGTIDs {
			return binlog.Position{}, s.At("startup.specific-offset.gtid-set").Errorf("the server has gtid_mode off").Suggest("name a file and a position")
		}
		at := binlog.Position{Server: s.server.Identity, GTIDs: &s.StartupGTIDs}
		return at, s.server.Check(ctx, at)
	case s.Startup == specific:
		return s.server.At(ctx, s.StartupFile, s.StartupOffset)
	case s.Startup == earliest, s.Startup == timestamp:
		files, err := s.server.Files(ctx)
		if err != nil {
			return binlog.Position{}, err
		}
		if s.Startup == earliest {
			return s.server.At(ctx, files[0].File, binlog.FirstOffset)
		}
		return s.positionAt(ctx, files, s.StartupTime/1000)
	}
	return s.server.Present(ctx)
}

// positionAt finds the first transaction that is not before a second.
func (s *source) positionAt(ctx context.Context, files []binlog.Position, second int64) (at binlog.Position, err error) {
	begun := second
	for i := len(files) - 1; i >= 0 && begun >= second; i-- {
		at = binlog.Position{File: files[i].File, Offset: binlog.FirstOffset}
		err := s.server.Scan(ctx, at, func(_ *binlog.Stream, e *binlog.Event) (bool, error) {
			begun = e.Time
			return begun == 0, nil
		})
		if err != nil {
			return at, err
		}
	}
	if begun > second && !strings.HasSuffix(at.File, ".000001") {
		shown := func(second int64) string { return time.Unix(second, 0).UTC().Format(time.RFC3339) }
		return at, &binlog.PurgedError{Needed: shown(second), Oldest: at.File + ", from " + shown(begun)}
	}
	err = s.server.Scan(ctx, at, func(stream *binlog.Stream, e *binlog.Event) (bool, error) {
		at = stream.Place()
		return e.Kind == binlog.Boundary || e.Time < second, nil
	})
	if err != nil {
		return at, err
	}
	return s.server.At(ctx, at.File, at.Offset)
}

// history is what the binlog holds for one table between a position and the present.
type history struct {
	// changes counts the statements that may have changed its layout. created says that the first made it.
	changes    int
	created    bool
	lastChange binlog.Position
	// rowsBefore says that rows come before the last change, and firstMap describes those before the first.
	rows, rowsBefore bool
	firstMap         *binlog.TableMap
}

func (s *source) histories(ctx context.Context, from binlog.Position) (map[table.Name]*history, error) {
	past := map[table.Name]*history{}
	of := func(name table.Name) *history {
		if past[name] == nil {
			past[name] = &history{}
		}
		return past[name]
	}
	return past, s.server.Scan(ctx, from, func(stream *binlog.Stream, e *binlog.Event) (bool, error) {
		if e.Kind == binlog.Changed {
			if h := of(e.Rows.Table.Name); !h.rows {
				if h.rows = true; h.changes == 0 {
					h.firstMap = e.Rows.Table
				}
			}
		}
		if e.Kind != binlog.Ran {
			return true, nil
		}
		statement, err := s.server.Parse(ctx, &e.Query)
		if err != nil || !statement.Reshapes() {
			return true, err
		}
		for _, name := range statement.Tables {
			h := of(name)
			if statement.Tentative && h.rows { // the table was there, so nothing happened
				continue
			}
			h.created = h.created || statement.Verb == mysql.Create && !h.rows
			h.changes, h.rowsBefore = h.changes+1, h.rows
			h.lastChange = binlog.Position{Server: s.server.Identity, File: stream.Place().File, Offset: e.Offset}
		}
		return true, nil
	})
}
