package main

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"nexus/internal/duckdb"
)

// manyTables is orders, dealt out to the tables of the MySQL database "many".
type manyTables struct {
	*sites
	data  dataset
	count int
	made  bool
}

func (s *sites) manyTablesScenarios() (scenarios []scenario) {
	const rowsPerTable = 20
	m := &manyTables{sites: s, count: max(s.rows/5000, 2)}
	m.data = ordersInOneFile(m.count * rowsPerTable)
	for _, to := range []struct {
		*site
		contenders func() []contender
	}{{s.parquet, m.toParquet}, {s.iceberg, m.toIceberg}, {s.postgres, m.toPostgres}, {s.secondMySQL, m.toMySQL}} {
		scenarios = append(scenarios, scenario{"1,000 tables: MySQL to " + to.name, m.data.rows, func() ([]contender, error) {
			if err := cmp.Or(route{s, m.data, s.mySQL, to.site}.open(), m.create()); err != nil {
				return nil, err
			}
			return to.contenders(), nil
		}})
	}
	return scenarios
}

func (m *manyTables) names(prefix string) (names []string) {
	for n := range m.count {
		names = append(names, fmt.Sprint(prefix, "t", n))
	}
	return names
}

// deal makes the tables from one that a server has, on two connections.
func (m *manyTables) deal(db *database, namespace string) timed {
	return inProcess(2, func(which int) (err error) {
		names, each := m.names(namespace+"."), m.data.rows/m.count
		for n := which; n < m.count && err == nil; n += 2 {
			err = db.run("CREATE TABLE "+names[n]+db.columns(m.data),
				fmt.Sprintf("INSERT INTO %s SELECT * FROM %s WHERE id >= %d AND id < %d", names[n], m.data.table(), n*each, (n+1)*each))
		}
		return err
	})
}

func (m *manyTables) create() error {
	if m.made {
		return nil
	}
	err := m.mySQLServer().run("CREATE DATABASE many")
	if err == nil {
		_, err = m.deal(&m.mySQLServer().database, "many")()
	}
	m.made = err == nil
	return err
}

// copiers read through MySQL-CDC, and perhaps through Jdbc too.
func (m *manyTables) copiers(jdbcToo bool, prepared func(timed) timed, sink string, digest func() (string, error)) []contender {
	login := m.mySQLServer().login
	contenders := m.nexus("nexus run, MySQL-CDC", prepared, always(job("MySQL-CDC { "+login+", database-names = [many] }", sink)), m.checker(digest))
	if !jdbcToo {
		return contenders
	}
	list := "[{ table_path = " + strings.Join(m.names("many."), " }, { table_path = ") + " }]"
	return append(contenders, m.nexus("nexus run, Jdbc", prepared, always(job("Jdbc { "+login+", table_list = "+list+" }", sink)), m.checker(digest))...)
}

func (m *manyTables) checker(digest func() (string, error)) func() error {
	return func() error {
		want, wantErr := m.digestOf(m.data)
		got, err := digest()
		return sameDigest(got, want, wantErr, err)
	}
}

// inFolders checks that the output has a folder of Parquet files for each table, and returns their digest.
func (m *manyTables) inFolders(pattern string) func() (string, error) {
	return func() (string, error) {
		folders := filepath.Join(m.output(), pattern)
		got, err := duckdb.Query("SELECT count(DISTINCT parse_dirpath(filename)) FROM " + m.data.scan("parquet", folders))
		if err != nil || got.Rows[0][0] != fmt.Sprint(m.count) {
			return "", cmp.Or(err, fmt.Errorf("there are not %d tables", m.count))
		}
		return m.data.digest("parquet", folders)
	}
}

func (m *manyTables) toParquet() []contender {
	return m.copiers(true, asItIs, fmt.Sprintf("LocalFile { path = %q, file_format_type = parquet }", m.output()+"/${table_name}"), m.inFolders("*"))
}

func (m *manyTables) toIceberg() []contender {
	return m.copiers(false, asItIs, lake(m.output()).block(`"${table_name}"`, ""), m.inFolders("shop/*/data"))
}

// toDatabase has each run fill a namespace of its own, since dropping the tables would take as long as making them.
func (m *manyTables) toDatabase(target *site, db *database, create, place string) []contender {
	runs := 0
	namespace := func() string { return fmt.Sprint("many", runs) }
	afresh := after(func() error {
		runs++
		return db.run(create + namespace())
	})
	check := m.checker(func() (string, error) { return db.digestOfTables(m.data, m.names(namespace()+".")...) })
	copying := func() (cost, error) {
		return m.commandLine(job("MySQL-CDC { "+m.mySQLServer().login+", database-names = [many] }", "Jdbc { "+db.login+", generate_sink_sql = true, "+fmt.Sprintf(place, namespace())+" }"))
	}
	fill := after(route{m.sites, m.data, target, target}.open)
	return []contender{
		{"nexus run, MySQL-CDC", afresh(copying), check},
		{"CREATE and INSERT on two connections", fill(afresh(func() (cost, error) { return m.deal(db, namespace())() })), check},
	}
}

func (m *manyTables) toPostgres() []contender {
	return m.toDatabase(m.postgres, &m.postgres.store.(*postgres).database, "CREATE SCHEMA ", `table = "%s.${table_name}"`)
}

func (m *manyTables) toMySQL() []contender {
	return m.toDatabase(m.secondMySQL, &m.secondMySQL.store.(*mySQL).database, "CREATE DATABASE ", `database = %s, table = "${table_name}"`)
}
