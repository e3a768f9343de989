package jdbc

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"nexus/plugins/internal/database"
	"nexus/plugins/internal/jdbc"
	"nexus/table"
)

// plan is how the rows of a binding get into the target as it is now.
type plan struct {
	*binding
	actual *database.Table
	use    jdbc.Use
	// fits and fields describe the columns that are written.
	fits   []fit
	fields []database.Field
	// matched says that a unique index has just the key, and guarded that there are others.
	matched, guarded bool
	// exactKeys says that the target takes keys for the same which the source tells apart.
	exactKeys bool
	// loadPause counts the writes that skip the bulk path because it has just met rows that were there.
	loadPause atomic.Int32

	once                   sync.Once
	insert, upsert, delete *database.Statement
}

func (s *sink) planOf(ctx context.Context, b *binding) (*plan, error) {
	s.mu.Lock()
	p := s.plans[b]
	s.mu.Unlock()
	if p != nil {
		return p, nil
	}
	p, err := s.lookUpPlan(ctx, b)
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.plans[b] = p
	}
	return p, err
}

func (s *sink) lookUpPlan(ctx context.Context, b *binding) (*plan, error) {
	if b.custom != nil {
		return s.newPlan(b, nil)
	}
	actual, err := s.describe(ctx, b.want.Name, true)
	if err != nil {
		return nil, err
	}
	if actual == nil {
		return nil, s.missingTable(b)
	}
	return s.newPlan(b, actual)
}

// newPlan takes a nil table for a custom statement.
func (s *sink) newPlan(b *binding, actual *database.Table) (*plan, error) {
	p := &plan{binding: b, actual: actual, use: jdbc.Use{Database: b.want.Name.Database, Writes: true, Patient: true}}
	if actual != nil {
		if actual.NoRollback && !b.upserts && s.Exactly {
			return nil, s.At("table").Errorf("%s has no transactions, so a resume could repeat rows", actual.Name).
				Suggest("make it an InnoDB table, give it a key, or set is_exactly_once = false")
		}
		if b.byPosition && len(actual.Columns) < len(b.want.Columns) {
			return nil, s.At("query").Errorf("%s has only %d columns", actual.Name, len(actual.Columns)).Suggest("name the columns in the query")
		}
	}
	key := b.key()
	var keyNames []string
	for i, c := range b.want.Columns {
		to, traits := table.Column{}, database.Traits{Loose: true}
		if at := i; actual != nil {
			if !b.byPosition {
				at = actual.Find(c.Name)
			}
			if at < 0 {
				return nil, s.At("table").Errorf("%s has no column %q for table %s", actual.Name, c.Name, b.source.Name).
					Suggest("add it there, or leave it out with a transform; the target has %s", strings.Join(table.New("", actual.Columns...).ColumnNames(), ", "))
			}
			to, traits = actual.Columns[at], actual.Traits[at]
		}
		inKey := b.upserts && slices.Contains(key, i)
		if inKey {
			keyNames = append(keyNames, to.Name)
			p.exactKeys = p.exactKeys || traits.Folds && tellsCaseApart(b.source, i)
		}
		f := s.newFit(b.source.Columns[i], to, traits, inKey)
		f.column, f.generated = i, traits.Generated
		p.fits, p.use.UTC = append(p.fits, f), p.use.UTC || f.result.ID == table.TimestampTZ
		p.fields = append(p.fields, database.Field{Column: i, Type: f.result, To: to})
	}
	if b.upserts {
		p.matched, p.guarded = uniqueness(actual, keyNames)
		if p.guarded = p.guarded || p.exactKeys; !p.matched {
			s.env.Warn(s.At("primary_keys").Warnf("%s has no unique index on %s, so each row is deleted and inserted, which is slow; add one",
				actual.Name, strings.Join(keyNames, ", ")))
		}
	}
	return p, nil
}

// tellsCaseApart reports whether a column of a database's key may hold both "a" and "A".
func tellsCaseApart(t *table.Table, column int) bool {
	native := t.Columns[column].Native
	exact := native.System != database.MySQL || strings.HasSuffix(native.Collation, "_bin") || strings.HasSuffix(native.Collation, "_cs")
	return native.System != "" && exact && slices.Contains(t.PrimaryKey.Names(), t.Columns[column].Name)
}

func (p *plan) fieldsWhere(keep func(fit) bool) (fields []database.Field, names []string) {
	for i, f := range p.fits {
		if keep(f) {
			fields, names = append(fields, p.fields[i]), append(names, p.fields[i].To.Name)
		}
	}
	return fields, names
}

func tuple(fields int) []string {
	return slices.Concat([]string{"("}, slices.Repeat([]string{","}, fields-1), []string{")"})
}

// prepare spells the statements.
func (p *plan) prepare(syntax *database.Syntax) {
	// A longer list makes MySQL and MariaDB give up on the index.
	const mostKeys = 900
	if p.custom != nil {
		p.insert = new(*p.custom)
		p.insert.Fields = p.fields
		return
	}
	path := syntax.Path(p.actual.Name)
	written, names := p.fieldsWhere(func(f fit) bool { return !f.generated })
	p.insert = &database.Statement{
		Head: fmt.Sprintf("INSERT INTO %s (%s)%s VALUES ", path, syntax.List(names), syntax.Overriding), Around: tuple(len(written)), Fields: written, Between: ",",
	}
	if !p.upserts {
		steady, _ := p.fieldsWhere(func(f fit) bool { return !f.generated && !p.source.Columns[f.column].Volatile })
		p.delete = deleteOne(syntax, path, steady)
		return
	}
	key, keyNames := p.fieldsWhere(func(f fit) bool { return f.inKey })
	p.delete = &database.Statement{
		Head: fmt.Sprintf("DELETE FROM %s WHERE (%s) IN (", path, syntax.List(keyNames)), Around: tuple(len(key)), Fields: key, Between: ",", Tail: ")", MostRows: mostKeys,
	}
	_, updated := p.fieldsWhere(func(f fit) bool { return !f.generated && (!f.inKey || f.result.ID == table.String) })
	p.upsert = new(*p.insert)
	p.upsert.Tail = syntax.Upsert(database.Upsert{Table: p.actual, Key: keyNames, Columns: updated, Guarded: p.guarded, ExactKeys: p.exactKeys})
}

// deleteOne deletes one row that has all the values.
func deleteOne(syntax *database.Syntax, path string, fields []database.Field) *database.Statement {
	s := &database.Statement{Head: "DELETE FROM " + path + " WHERE ", Around: []string{""}, Fields: fields, Tail: " LIMIT 1", Alone: true}
	if syntax.RowID != "" {
		s.Head += fmt.Sprintf("(%s) IN (SELECT %[1]s FROM %s WHERE ", syntax.RowID, path)
		s.Tail += ")"
	}
	for i, f := range fields {
		before, after := syntax.Exactly(f.To)
		if s.Around[i] += before; i < len(fields)-1 {
			after += " AND "
		}
		s.Around = append(s.Around, after)
	}
	return s
}
