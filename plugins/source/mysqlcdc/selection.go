package mysqlcdc

import (
	"regexp"
	"slices"
	"strings"

	"nexus/plugins/internal/database"
	"nexus/plugins/internal/mysql"
	"nexus/sdk"
	"nexus/table"
)

// selection says which tables the job captures.
type selection struct {
	*Options
	names    []table.Name
	patterns []sdk.Pattern
}

func newSelection(o *Options, defaultDatabase string) (*selection, error) {
	s := &selection{Options: o}
	byDatabase := o.Has("database-names") || o.Has("database-pattern")
	switch {
	case o.Has("table-names") && o.Has("table-pattern"):
		return nil, o.At("table-pattern").Errorf("table-names and table-pattern exclude each other").Suggest("keep one")
	case o.Has("table-pattern"), len(o.TableNames) == 0 && byDatabase:
		s.patterns = append(s.patterns, o.TablePattern)
	case len(o.TableNames) == 0:
		return nil, o.At("table-names").Errorf("MySQL-CDC needs tables").Suggest(`add table-names = ["database.table"], table-pattern or database-names`)
	}
	if len(o.Databases) == 1 {
		defaultDatabase = o.Databases[0]
	}
	var problems sdk.Problems
	for _, written := range o.TableNames {
		var pattern sdk.Pattern
		switch outer, inner, qualified := strings.Cut(strings.ReplaceAll(written, "`", ""), "."); {
		case strings.ContainsAny(written, `*+?[|\`) && pattern.UnmarshalText([]byte(written)) == nil: // as Debezium reads it
			s.patterns = append(s.patterns, pattern)
		case qualified:
			s.names = append(s.names, table.Name{Database: outer, Table: inner})
		case defaultDatabase != "":
			s.names = append(s.names, table.Name{Database: defaultDatabase, Table: outer})
		default:
			problems = append(problems, o.At("table-names").Errorf("%q names no database", written).Suggest("write database.table"))
		}
	}
	return s, problems.Err()
}

// fold suits the written names to a server whose names have no letter case.
func (s *selection) fold() {
	for i, name := range s.names {
		s.names[i] = mysql.FoldName(name)
	}
}

// matches reports whether the options name a table.
func (s *selection) matches(name table.Name) bool {
	if slices.Contains(s.names, name) {
		return true
	}
	// A name is too short for a pattern to time out on it.
	match := func(p sdk.Pattern, text string) bool {
		matched, _ := p.Match(text)
		return matched
	}
	return !mysql.IsSystem(name.Database) && name.Table != database.CommitsTable &&
		(len(s.Databases) == 0 || slices.Contains(s.Databases, name.Database)) && match(s.DatabasePattern, name.Database) &&
		slices.ContainsFunc(s.patterns, func(p sdk.Pattern) bool { return match(p, name.String()) })
}

var shadowName = regexp.MustCompile(`^(_+)(.+?)(_\d{14})?_(gho|ghc|del|new|old)$`)

// shadowed returns the table for which gh-ost or pt-online-schema-change has made another.
func (s *selection) shadowed(name table.Name, exists func(table.Name) bool) (base table.Name, ok bool) {
	if parts := shadowName.FindStringSubmatch(name.Table); parts != nil && !slices.Contains(s.names, name) {
		for underscores := range len(parts[1]) {
			if base := (table.Name{Database: name.Database, Table: parts[1][:underscores] + parts[2]}); exists(base) {
				return base, true
			}
		}
	}
	return base, false
}

// declaredKey returns a table's entry of table-names-config, if it names a key.
func (s *selection) declaredKey(name table.Name) *TableConfig {
	for i, config := range s.TableConfigs {
		if strings.EqualFold(config.Table, name.String()) && len(config.Key) > 0 {
			return &s.TableConfigs[i]
		}
	}
	return nil
}
