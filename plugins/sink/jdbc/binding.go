package jdbc

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"nexus/plugins/internal/database"
	"nexus/sdk"
	"nexus/table"
)

// binding is where the options send one version of a table.
type binding struct {
	source *table.Table
	// want is the source in the target's names, with the sink's key.
	want *table.Table
	// keyWritten says that the job chose the key.
	keyWritten bool
	// byPosition says that an INSERT names no columns.
	byPosition bool
	// custom is a statement of the job's that is more than a plain INSERT.
	custom *database.Statement
	// upserts says that rows are applied by key. Bind decides it.
	upserts bool
}

func (b *binding) key() []int { return database.KeyIndexes(b.want, b.want.PrimaryKey.Names()) }

func (b *binding) target() string {
	if b.custom != nil {
		return "its query"
	}
	return b.want.Name.String()
}

func (s *sink) newBinding(t *table.Table) (*binding, error) {
	b := &binding{source: t}
	key, err := s.keyOf(b)
	if err != nil {
		return nil, err
	}
	respell := map[string]func(string) string{"UPPERCASE": strings.ToUpper, "LOWERCASE": strings.ToLower, "ORIGINAL": strings.Clone}[s.Case]
	names := t.ColumnNames()
	for i := range names {
		names[i] = respell(names[i])
	}
	name := s.pool.Resolve(database.Expand(s.Database, t), "")
	if s.Table != "" {
		name = s.pool.Resolve(name.Database, s.Table)
		name = table.Name{Database: database.Expand(name.Database, t), Schema: database.Expand(name.Schema, t), Table: database.Expand(name.Table, t)}
	} else if name.Table = t.Name.Table; s.pool.System == database.PostgreSQL {
		name.Schema = t.Name.Schema
	}
	if name.Table = respell(s.Prefix + name.Table + s.Suffix); s.pool.System == database.MySQL {
		name.Database = cmp.Or(name.Database, t.Name.Database)
	}
	if s.Query != "" {
		if name, names, err = s.readQuery(b); err != nil {
			return nil, err
		}
	}
	if s.pool.System == database.MySQL && name.Database == "" && b.custom == nil {
		return nil, s.At("database").Errorf("table %s has no database to go to", t.Name).Suggest("name one in url, or add database")
	}
	b.want = t.Project(t.All(), names)
	b.want.Name, b.want.PrimaryKey = name, table.Key{}
	for _, column := range key {
		b.want.PrimaryKey.Columns = append(b.want.PrimaryKey.Columns, table.KeyColumn{Name: names[column]})
		b.want.Columns[column].NotNull = true
	}
	return b, nil
}

func (s *sink) keyOf(b *binding) ([]int, error) {
	t, written := b.source, s.Keys
	if i := slices.IndexFunc(s.rules, func(rule keyRule) bool {
		matched, _ := rule.tables.Match(t.Name.Table)
		return matched
	}); i >= 0 {
		written = s.rules[i].names
	}
	names := database.WrittenKey(strings.Join(written, ","), t)
	if b.keyWritten = len(names) > 0; !b.keyWritten {
		names = t.PrimaryKey.Names()
	}
	return sdk.Columns(t, names, s.At("primary_keys"))
}

var (
	plainInsert = regexp.MustCompile("(?is)^\\s*insert\\s+into\\s+([\\w$.`\"]+)\\s*(?:\\(([^()]*)\\)\\s*|\\s)values?\\s*\\((?:\\s*\\?\\s*,)*\\s*\\?\\s*\\)$")
	// These find an INSERT of MySQL that takes several rows.
	insertHead = regexp.MustCompile(`(?is)^(\s*(?:insert|replace)\b[^']*\bvalues?\s*)(\(.*)$`)
	insertTail = regexp.MustCompile(`(?is)^([^'"]*?\))(\s*(?:as\s+\w+\s+)?on\s+duplicate\s+key\s+update\b.*)?$`)
	notOneRow  = regexp.MustCompile(`(?i)\b(duplicate|select)\b`)
	ignores    = regexp.MustCompile(`(?i)^\s*(insert|update)\s+ignore\b`)
)

// readQuery takes a plain INSERT for its table and columns, so that it gets the bulk paths and checks.
func (s *sink) readQuery(b *binding) (name table.Name, columns []string, err error) {
	t := b.source
	query, err := database.ExpandSQL(s.Query, t, s.At("query"))
	if err != nil {
		return name, nil, err
	}
	parts := database.CutAtMarks(query, s.pool.System)
	if len(parts)-1 != len(t.Columns) {
		return name, nil, s.At("query").Errorf("the query has %d ? marks, and table %s has %d columns (%s)", len(parts)-1, t.Name, len(t.Columns),
			strings.Join(t.ColumnNames(), ", ")).Suggest("write one ? for each column, in order, or choose the columns with a transform")
	}
	if match := plainInsert.FindStringSubmatch(strings.Join(parts, "?")); match != nil {
		if s.pool.System == database.PostgreSQL && !strings.Contains(match[1], `"`) {
			match[1] = strings.ToLower(match[1])
		}
		for column := range strings.SplitSeq(match[2], ",") {
			columns = append(columns, strings.Trim(column, "`\" \t\r\n"))
		}
		if b.byPosition = match[2] == ""; b.byPosition {
			columns = t.ColumnNames()
		}
		if len(columns) == len(t.Columns) {
			return s.pool.Resolve("", match[1]), columns, nil
		}
	}
	b.custom = &database.Statement{Around: parts, Alone: true, Lenient: ignores.MatchString(query)}
	last := len(parts) - 1
	head, tail := insertHead.FindStringSubmatch(parts[0]), insertTail.FindStringSubmatch(parts[last])
	if s.pool.System == database.MySQL && head != nil && tail != nil && !notOneRow.MatchString(strings.Join(parts[:last], "")+tail[1]) {
		b.custom.Head, parts[0], parts[last], b.custom.Tail, b.custom.Between, b.custom.Alone = head[1], head[2], tail[1], tail[2], ",", false
	}
	return table.Name{}, t.ColumnNames(), nil
}
