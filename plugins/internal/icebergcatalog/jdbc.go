package icebergcatalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"nexus/plugins/internal/database"
	"nexus/plugins/internal/jdbc"
	"nexus/sdk"
)

// sqlCatalog keeps each location in a row of the tables that Iceberg's JdbcCatalog defines.
type sqlCatalog struct {
	*jdbc.Pool
	name, warehouse string
	// exists is set once the catalog's own tables have been seen.
	exists atomic.Bool
}

var catalogTables = []string{
	`CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (catalog_name VARCHAR(255) NOT NULL, namespace VARCHAR(255) NOT NULL,
	property_key VARCHAR(255), property_value VARCHAR(1000), PRIMARY KEY (catalog_name, namespace, property_key))`,
	`CREATE TABLE IF NOT EXISTS iceberg_tables (catalog_name VARCHAR(255) NOT NULL, table_namespace VARCHAR(255) NOT NULL,
	table_name VARCHAR(255) NOT NULL, metadata_location VARCHAR(1000), previous_metadata_location VARCHAR(1000), iceberg_type VARCHAR(5),
	PRIMARY KEY (catalog_name, table_namespace, table_name))`,
}

// pool connects nowhere yet. Properties that start with jdbc. are the driver's.
func (o *Options) pool(env sdk.Env) (*jdbc.Pool, error) {
	login := database.Login{URL: o.Config["uri"], User: o.Config["jdbc.user"], Password: sdk.Secret(o.Config["jdbc.password"]), Properties: map[string]string{}}
	for key, value := range o.Config {
		if name, forDriver := strings.CutPrefix(key, "jdbc."); forDriver && name != "user" && name != "password" && name != "schema-version" {
			login.Properties[name] = value
		}
	}
	at, warn := o.At(configOption), env.Warn
	env.Warn = func(p *sdk.Problem) { warn(at.Warnf("%s", p.Message)) }
	pool, err := jdbc.NewPool(&jdbc.Options{Login: login}, env, sdk.SinkRole)
	if p, ok := errors.AsType[*sdk.Problem](err); ok {
		return nil, at.Errorf("uri: %s", p.Message).Suggest("%s", p.Suggestion)
	}
	return pool, err
}

// fill puts values in place of the question marks.
func fill(conn database.Conn, statement string, values ...string) string {
	parts := strings.Split(statement, "?")
	for i, value := range values {
		parts[i] += conn.Syntax().String(value)
	}
	return strings.Join(parts, "")
}

// with lends a connection. Reading work is left out while the catalog has no tables of its own.
func (c *sqlCatalog) with(ctx context.Context, writes bool, work func(database.Conn) error) error {
	err := c.With(ctx, jdbc.Use{Writes: writes}, func(conn database.Conn) error {
		if !c.exists.Load() {
			found, err := conn.Describe(ctx, c.Resolve("", "iceberg_tables"))
			if err != nil || found == nil && !writes {
				return err
			}
			for _, statement := range catalogTables {
				if found == nil && err == nil {
					err = conn.Exec(ctx, statement)
				}
			}
			if err != nil {
				return err
			}
			c.exists.Store(true)
		}
		return work(conn)
	})
	if database.Failed(err, database.Rejected) {
		return sdk.Permanent(fmt.Errorf("the catalog at %s: %w", c.Endpoint, err))
	}
	return err
}

func (c *sqlCatalog) column(ctx context.Context, query string, values ...string) (texts []string, err error) {
	err = c.with(ctx, false, func(conn database.Conn) error {
		rows, err := conn.Texts(ctx, fill(conn, query, values...))
		for _, row := range rows {
			texts = append(texts, row[0])
		}
		return err
	})
	return texts, err
}

const (
	whereTable     = " WHERE catalog_name = ? AND table_namespace = ? AND table_name = ?"
	selectLocation = "SELECT metadata_location FROM iceberg_tables" + whereTable
)

func (c *sqlCatalog) key(id table.Identifier) []string {
	return []string{c.name, nameOf(catalog.NamespaceFromIdent(id)), catalog.TableNameFromIdent(id)}
}

func (c *sqlCatalog) current(ctx context.Context, id table.Identifier) (string, error) {
	found, err := c.column(ctx, selectLocation, c.key(id)...)
	if err != nil || len(found) == 0 {
		return "", cmp.Or(err, fmt.Errorf("%w in the catalog named %q", noSuchTable(id), c.name))
	}
	return found[0], nil
}

func (c *sqlCatalog) folderFor(_ context.Context, id table.Identifier) (string, error) {
	if c.warehouse == "" {
		return "", sdk.Permanent(errors.New("a JDBC catalog needs a warehouse for new tables; add it to " + configOption))
	}
	return c.warehouse + "/" + strings.Join(id, "/"), nil
}

func (c *sqlCatalog) publish(ctx context.Context, v *version) (string, error) {
	return v.publishBy(func(location string) error {
		err := c.with(ctx, true, func(conn database.Conn) error {
			key := c.key(v.id)
			if v.old == nil {
				return conn.Exec(ctx, fill(conn, "INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location) VALUES (?, ?, ?, ?)", append(key, location)...))
			}
			update := fill(conn, "UPDATE iceberg_tables SET metadata_location = ?, previous_metadata_location = ?", location, v.oldLocation()) +
				fill(conn, whereTable+" AND metadata_location = ?", append(key, v.oldLocation())...)
			for _, statement := range []string{"BEGIN", update} {
				if err := conn.Exec(ctx, statement); err != nil {
					return err
				}
			}
			rows, err := conn.Texts(ctx, fill(conn, selectLocation, key...))
			if err != nil || len(rows) == 0 || rows[0][0] != location {
				return cmp.Or(err, errOvertaken)
			}
			return conn.Exec(ctx, "COMMIT")
		})
		if database.Failed(err, database.Duplicate) {
			return errOvertaken
		}
		return err
	})
}

func (c *sqlCatalog) tableNames(ctx context.Context, namespace table.Identifier) ([]string, error) {
	return c.column(ctx, "SELECT table_name FROM iceberg_tables WHERE catalog_name = ? AND table_namespace = ? ORDER BY 1", c.name, nameOf(namespace))
}

// DropTable leaves the files.
func (c *sqlCatalog) DropTable(ctx context.Context, id table.Identifier) error {
	if _, err := c.current(ctx, id); err != nil {
		return err
	}
	return c.with(ctx, true, func(conn database.Conn) error {
		return conn.Exec(ctx, fill(conn, "DELETE FROM iceberg_tables"+whereTable, c.key(id)...))
	})
}

func (c *sqlCatalog) CreateNamespace(ctx context.Context, namespace table.Identifier, _ iceberg.Properties) error {
	err := c.with(ctx, true, func(conn database.Conn) error {
		return conn.Exec(ctx, fill(conn, "INSERT INTO iceberg_namespace_properties (catalog_name, namespace, property_key, property_value) VALUES (?, ?, 'exists', 'true')", c.name, nameOf(namespace)))
	})
	if database.Failed(err, database.Duplicate) {
		return namespaceExists(namespace)
	}
	return err
}

func (c *sqlCatalog) CheckNamespaceExists(ctx context.Context, namespace table.Identifier) (bool, error) {
	found, err := c.column(ctx, "SELECT catalog_name FROM iceberg_namespace_properties WHERE catalog_name = ? AND namespace = ? "+
		"UNION SELECT catalog_name FROM iceberg_tables WHERE catalog_name = ? AND table_namespace = ?", c.name, nameOf(namespace), c.name, nameOf(namespace))
	return len(found) > 0, err
}
