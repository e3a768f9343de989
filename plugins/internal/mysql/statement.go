package mysql

import (
	"fmt"
	"strings"

	"nexus/table"
)

// Verb is what a statement does.
type Verb uint8

// The verbs. Harmless statements change neither the rows nor the layout of any table.
const (
	Harmless Verb = iota
	Create
	Alter
	Rename
	Drop
	DropDatabase
	// SetDatabase creates or alters a database.
	SetDatabase
	Truncate
	// Write is a statement that may change rows.
	Write
)

// Statement is what Parse understood. It reads only what decides a table's layout, and steps over
// the rest, so that it follows both MySQL and MariaDB.
type Statement struct {
	Verb Verb
	// Tables are those that it acts on. For Write they are all that it might name; for Rename, the
	// old and the new names in turn; and for an Alter that renames, the two names.
	Tables []table.Name
	// Layout or Like is what Create makes. Tentative is IF NOT EXISTS.
	Layout    *Layout
	Like      table.Name
	Tentative bool
	// Empties and Fills say that an Alter removes or brings rows without a trace in the binlog.
	Empties, Fills bool
	// Careful says that an Alter would have failed before it changed a value that did not fit, and
	// Recomputes that it defines a generated column.
	Careful, Recomputes bool
	// Err says that the details of a Create or an Alter were not understood.
	Err error

	edits edits
}

type parser struct {
	lexer
	Statement
}

func (p *parser) fail(what string) {
	if p.Err == nil {
		p.Err = fmt.Errorf("expected %s before %q", what, p.text)
	}
}

// Parse reads a statement that a server has run.
func Parse(sql string, context Context) *Statement {
	p := &parser{lexer: lexer{Context: context, rest: sql}}
	p.take()
	if p.eat("SET STATEMENT") {
		for p.kind != endToken && !p.eat("FOR") {
			p.skip()
		}
	}
	switch {
	case p.eat("CREATE"):
		p.create()
	case p.eat("ALTER"):
		p.database()
		p.eat("ONLINE")
		if ignores := p.eat("IGNORE"); p.eat("TABLE") {
			p.Empties, p.Careful = ignores, p.Strict && !ignores
			p.alter()
		}
	case p.eatAny("RENAME TABLE", "RENAME TABLES"):
		p.eat("IF EXISTS")
		for more := true; more; more = p.eat(",") {
			from := p.tableName()
			p.skipWait()
			p.eat("TO")
			p.Verb, p.Tables = Rename, append(p.Tables, from, p.tableName())
		}
	case p.eat("DROP"):
		p.drop()
	case p.eat("TRUNCATE"):
		p.eat("TABLE")
		p.Verb, p.Tables = Truncate, []table.Name{p.tableName()}
	case p.at("INSERT", "UPDATE", "DELETE", "REPLACE", "LOAD", "WITH", "SELECT", "DO", "CALL"):
		p.write()
	}
	return &p.Statement
}

func (p *parser) name() string {
	if p.kind != wordToken && p.kind != nameToken {
		p.fail("a name")
		return ""
	}
	return strings.Clone(p.take().text)
}

func (p *parser) tableName() table.Name {
	name := table.Name{Database: p.Database, Table: p.name()}
	if p.eat(".") {
		name = table.Name{Database: name.Table, Table: p.name()}
	}
	if p.Fold {
		return FoldName(name)
	}
	return name
}

func (p *parser) skipWait() {
	if p.eat("NOWAIT"); p.eat("WAIT") {
		p.take()
	}
}

func (p *parser) write() {
	seen := map[table.Name]bool{}
	for p.Verb = Write; p.kind != endToken; {
		if p.kind != wordToken && p.kind != nameToken {
			p.take()
		} else if name := p.tableName(); !seen[name] {
			seen[name], p.Tables = true, append(p.Tables, name)
		}
	}
	p.Err = nil
}

func (p *parser) drop() {
	switch {
	case p.eatAny("TABLE", "TABLES"):
		p.eat("IF EXISTS")
		for more := true; more; more = p.eat(",") {
			p.Verb, p.Tables = Drop, append(p.Tables, p.tableName())
		}
	case p.eatAny("DATABASE", "SCHEMA"):
		p.eat("IF EXISTS")
		p.Verb, p.Tables = DropDatabase, []table.Name{{Database: p.tableName().Table}}
	case p.eat("INDEX"):
		p.eat("IF EXISTS")
		p.edits.dropIndexes = []string{p.name()}
		p.eat("ON")
		p.Verb, p.Tables = Alter, []table.Name{p.tableName()}
	}
}

// database reads the rest of a CREATE or ALTER DATABASE, if the statement is one.
func (p *parser) database() {
	if !p.eatAny("DATABASE", "SCHEMA") {
		return
	}
	p.Verb, p.Tentative, p.Tables = SetDatabase, p.eat("IF NOT EXISTS"), []table.Name{{Database: p.Database}}
	if !p.at("DEFAULT", "CHARACTER", "CHARSET", "COLLATE") {
		p.Tables[0].Database = p.tableName().Table
	}
	for p.kind != endToken {
		p.option()
	}
}

// Encoding returns the default that a SetDatabase names, if any.
func (s *Statement) Encoding() Encoding { return s.edits.encoding }

func (p *parser) create() {
	p.eat("OR REPLACE")
	p.database()
	index := Index{Unique: p.eat("UNIQUE"), Odd: p.eatAny("FULLTEXT", "SPATIAL", "VECTOR")}
	if p.eat("INDEX") {
		p.eat("IF NOT EXISTS")
		for index.Name = p.name(); p.kind != endToken && !p.eat("ON"); {
			p.skip()
		}
		p.Verb, p.Tables = Alter, []table.Name{p.tableName()}
		p.indexColumns(index)
		return
	}
	if !p.eat("TABLE") {
		return
	}
	p.Verb, p.Tentative = Create, p.eat("IF NOT EXISTS")
	p.Tables = []table.Name{p.tableName()}
	if p.eatAny("LIKE", "( LIKE") {
		p.Like = p.tableName()
		return
	}
	if !p.at("(") || p.eat("( SELECT") {
		p.fail("columns")
		return
	}
	for p.take(); p.Err == nil; {
		if p.element(); !p.eat(",") {
			break
		}
	}
	if !p.eat(")") {
		p.fail("a bracket")
	}
	for p.kind != endToken && !p.at("PARTITION") {
		if p.at("SELECT") {
			p.fail("no query, as with binlog_format = ROW")
		}
		p.option()
	}
	if p.Err == nil {
		p.Layout, p.Err = p.Apply(&Layout{Name: p.Tables[0]})
	}
}

// option reads one table option, or else steps over something.
func (p *parser) option() {
	value := func() string {
		p.eat("=")
		return p.take().text
	}
	switch e := &p.edits; {
	case p.encoding(&e.encoding):
	case p.eat("ENGINE"):
		e.engine = strings.ToLower(value())
	case p.eat("COMMENT"):
		e.comment = new(value())
	case p.eat("WITH SYSTEM VERSIONING"):
		e.versioned = true
	default:
		p.skip()
	}
}

func (p *parser) encoding(e *Encoding) bool {
	value := func() string {
		p.eat("=")
		return NewEncoding(strings.ToLower(p.take().text), "").Charset
	}
	switch {
	case p.eatAny("CHARACTER SET", "CHAR SET", "CHARSET"):
		e.Charset = value()
	case p.eat("COLLATE"):
		e.Collation = value()
		if charset, _, _ := strings.Cut(e.Collation, "_"); !strings.HasPrefix(charset, "uca") && charset != "default" {
			e.Charset = charset
		} else {
			e.Collation = "" // MariaDB completes such a name with the character set
		}
	default:
		return false
	}
	return true
}

// element reads a column, an index or a constraint of CREATE TABLE or ADD.
func (p *parser) element() {
	defer p.skipClause()
	var index Index
	if p.eat("CONSTRAINT") && !p.at("PRIMARY", "UNIQUE", "FOREIGN", "CHECK") {
		p.eat("IF NOT EXISTS")
		index.Name = p.name()
	}
	switch {
	case p.eat("PRIMARY KEY"):
		index.Name, index.Unique = Primary, true
	case p.eat("UNIQUE"):
		index.Unique = true
	case p.eatAny("FULLTEXT", "SPATIAL", "VECTOR KEY", "VECTOR INDEX"):
		index.Odd = true
	case p.at("KEY", "INDEX"):
	case p.at("FOREIGN"):
		p.references()
		return
	case p.at("CHECK"), p.eat("PERIOD FOR"):
		return
	default:
		p.column("")
		return
	}
	p.eatAny("KEY", "INDEX")
	if p.eat("IF NOT EXISTS"); !p.at("(", "USING") {
		if name := p.name(); index.Name != Primary {
			index.Name = name
		}
	}
	p.indexColumns(index)
}

func (p *parser) references() {
	for !p.atClauseEnd() {
		if p.eatAny("CASCADE", "SET NULL") {
			p.edits.cascades = true
		} else {
			p.skip()
		}
	}
}

func (p *parser) indexColumns(index Index) {
	for !p.atClauseEnd() && !p.at("(") {
		p.take()
	}
	for more := p.eat("("); more; more = p.eat(",") {
		if !p.at("(") {
			index.Columns = append(index.Columns, table.KeyColumn{Name: p.name(), Descending: p.at("DESC")})
		}
		index.Odd = index.Odd || p.at("(", "WITHOUT")
		p.skipClause()
	}
	if !p.eat(")") {
		p.fail("the columns of an index")
	}
	index.Odd = index.Odd || p.eat("USING HASH") && p.MariaDB && index.Unique
	p.edits.addIndexes = append(p.edits.addIndexes, index)
}
