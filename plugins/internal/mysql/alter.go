package mysql

import (
	"cmp"
	"slices"

	"nexus/table"
)

func (p *parser) alter() {
	p.eat("IF EXISTS")
	p.Verb, p.Tables = Alter, []table.Name{p.tableName()}
	p.skipWait()
	for more := true; more && p.Err == nil; more = p.eat(",") {
		p.alterClause()
		for !p.atClauseEnd() && !p.at("PARTITION") {
			p.option()
		}
		p.skipClause()
	}
}

func (p *parser) alterClause() {
	e := &p.edits
	columnName := func() string {
		p.eat("COLUMN")
		p.eat("IF EXISTS")
		return p.name()
	}
	switch {
	case p.eatAny("DROP PARTITION", "TRUNCATE PARTITION", "DISCARD", "CONVERT PARTITION"):
		p.Empties, p.rest = true, ""
	case p.eatAny("EXCHANGE PARTITION", "IMPORT", "CONVERT TABLE"):
		p.Empties, p.Fills, p.rest = true, true, ""
	case p.eatAny("ADD PARTITION", "REORGANIZE PARTITION", "COALESCE PARTITION", "ORDER BY"):
		p.rest = ""
	case p.eat("ADD SYSTEM VERSIONING"):
		e.versioned = true
	case p.eat("ADD"):
		p.eat("COLUMN")
		e.tolerant = p.eat("IF NOT EXISTS") || e.tolerant
		if !p.eat("(") {
			p.element()
			return
		}
		for more := true; more && p.Err == nil; more = p.eat(",") {
			p.element()
		}
		p.eat(")")
	case p.eat("DROP PRIMARY KEY"):
		e.dropIndexes = append(e.dropIndexes, Primary)
	case p.eatAny("DROP INDEX", "DROP KEY", "DROP CONSTRAINT"):
		e.dropIndexes = append(e.dropIndexes, columnName())
	case p.eatAny("DROP FOREIGN KEY", "DROP CHECK", "DROP PERIOD FOR", "DROP SYSTEM VERSIONING", "ALTER INDEX", "ALTER KEY", "ALTER CHECK", "ALTER CONSTRAINT"):
		p.skipClause()
	case p.eat("DROP"):
		e.tolerant = e.tolerant || p.MariaDB
		e.dropColumns = append(e.dropColumns, columnName())
	case p.eat("CHANGE"):
		p.column(columnName())
	case p.eat("MODIFY"):
		p.eat("COLUMN")
		p.eat("IF EXISTS")
		p.column(p.text)
	case p.eat("RENAME COLUMN"):
		from := columnName()
		p.eat("TO")
		e.columns = append(e.columns, columnEdit{old: from, Column: Column{Name: p.name()}})
	case p.eatAny("RENAME INDEX", "RENAME KEY"):
		from := columnName()
		p.eat("TO")
		e.renameIndexes = append(e.renameIndexes, [2]string{from, p.name()})
	case p.eat("RENAME"):
		p.eatAny("TO", "AS")
		p.Tables = append(p.Tables[:1], p.tableName())
	case p.eat("ALTER"):
		edit := Column{Name: columnName()}
		if p.eat("SET DEFAULT") {
			p.defaultValue(&edit)
		} else if !p.eat("DROP DEFAULT") {
			return
		}
		e.defaults = append(e.defaults, edit)
	case p.eat("CONVERT TO"):
		for e.converts = true; p.encoding(&e.encoding); {
			e.encoding.Charset = cmp.Or(e.encoding.Charset, "default")
		}
	}
}

// Reshapes reports whether the statement may change how the rows of a table are laid out or named.
func (s *Statement) Reshapes() bool {
	e := &s.edits
	return slices.Contains([]Verb{Create, Rename, Drop, DropDatabase}, s.Verb) ||
		s.Verb == Alter && (s.Err != nil || len(s.Tables) > 1 || len(e.columns)+len(e.dropColumns) > 0 || e.converts)
}
