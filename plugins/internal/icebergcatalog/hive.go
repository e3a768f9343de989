package icebergcatalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"
	hms "github.com/beltran/gohive/hive_metastore"

	"nexus/plugins/internal/metastore"
	"nexus/sdk"
	"nexus/storage"
)

const (
	locationKey = "metadata_location"
	// With these set to false, in the table or in Hadoop's properties, writers take no lock.
	tableLockKey, lockKey = "engine.hive.lock-enabled", "iceberg.engine.hive.lock-enabled"
)

// hive keeps each location in a parameter of the metastore's table.
type hive struct {
	*metastore.Client
	warehouse  string
	properties storage.Properties
}

func databaseOf(namespace table.Identifier) (string, error) {
	if len(namespace) != 1 {
		return "", sdk.Permanent(fmt.Errorf("%q is not the name of a Hive database, which has one part", nameOf(namespace)))
	}
	return namespace[0], nil
}

func (h *hive) entry(ctx context.Context, id table.Identifier) (*hms.Table, error) {
	database, err := databaseOf(catalog.NamespaceFromIdent(id))
	if err != nil {
		return nil, err
	}
	entry, err := h.Table(ctx, database, catalog.TableNameFromIdent(id))
	switch {
	case err != nil:
		return nil, err
	case entry == nil:
		return nil, noSuchTable(id)
	case !strings.EqualFold(entry.Parameters["table_type"], "iceberg") || entry.Parameters[locationKey] == "":
		return nil, sdk.Permanent(fmt.Errorf("%s %w; name another table", nameOf(id), errOtherKind))
	}
	return entry, nil
}

func (h *hive) current(ctx context.Context, id table.Identifier) (string, error) {
	entry, err := h.entry(ctx, id)
	if err != nil {
		return "", err
	}
	return entry.Parameters[locationKey], nil
}

func (h *hive) folderFor(ctx context.Context, id table.Identifier) (string, error) {
	database, err := h.Database(ctx, id[0])
	if err != nil {
		return "", err
	}
	if database == nil {
		return "", noSuchNamespace(id[:1])
	}
	return strings.TrimSuffix(cmp.Or(database.LocationUri, h.warehouse+"/"+id[0]+".db"), "/") + "/" + id[1], nil
}

func (h *hive) publish(ctx context.Context, v *version) (string, error) {
	return v.publishBy(func(location string) error {
		if v.old == nil {
			return h.create(ctx, v, location)
		}
		if strings.EqualFold(v.metadata.Properties().Get(tableLockKey, h.properties.First(lockKey)), "false") {
			return h.alter(ctx, v, location, nil)
		}
		return h.Locked(ctx, v.id[0], v.id[1], func(stillHeld metastore.Call) error { return h.alter(ctx, v, location, stillHeld) })
	})
}

func (h *hive) create(ctx context.Context, v *version, location string) error {
	entry := newHiveTable(v, h.User())
	describe(entry, v, location)
	err := h.Once(ctx, func(calls metastore.Calls) error { return calls.CreateTable(ctx, entry) })
	if _, exists := errors.AsType[*hms.AlreadyExistsException](err); exists {
		return errOvertaken
	}
	return err
}

// alter without a lock has the metastore compare the old location. That takes Hive 2.3.10 or 4, and
// fails on some of its databases.
func (h *hive) alter(ctx context.Context, v *version, location string, stillHeld metastore.Call) error {
	entry, err := h.entry(ctx, v.id)
	if err != nil {
		return err
	}
	if entry.Parameters[locationKey] != v.oldLocation() {
		return errOvertaken
	}
	describe(entry, v, location)
	err = h.Once(ctx, func(calls metastore.Calls) error {
		conditions := map[string]string{"DO_NOT_UPDATE_STATS": "true"}
		if stillHeld == nil {
			conditions["expected_parameter_key"], conditions["expected_parameter_value"] = locationKey, v.oldLocation()
		} else if err := stillHeld(calls); err != nil {
			return err
		}
		return calls.AlterTableWithEnvironmentContext(ctx, entry.DbName, entry.TableName, entry, &hms.EnvironmentContext{Properties: conditions})
	})
	if err != nil && strings.Contains(err.Error(), "The table has been modified") {
		// Not errOvertaken: the metastore repeats a call after a database error, and may have lost to itself.
		return fmt.Errorf("the table changed during the commit: %w", err)
	}
	return err
}

func (h *hive) tableNames(ctx context.Context, namespace table.Identifier) (names []string, err error) {
	if exists, err := h.CheckNamespaceExists(ctx, namespace); err != nil || !exists {
		return nil, cmp.Or(err, noSuchNamespace(namespace))
	}
	err = h.Ask(ctx, func(calls metastore.Calls) (err error) {
		names, err = calls.GetAllTables(ctx, namespace[0])
		return err
	})
	return names, err
}

// DropTable leaves the files.
func (h *hive) DropTable(ctx context.Context, id table.Identifier) error {
	if _, err := h.entry(ctx, id); err != nil {
		return err
	}
	return h.Once(ctx, func(calls metastore.Calls) error { return calls.DropTable(ctx, id[0], id[1], false) })
}

func (h *hive) CreateNamespace(ctx context.Context, namespace table.Identifier, properties iceberg.Properties) error {
	name, err := databaseOf(namespace)
	if err != nil {
		return err
	}
	database := &hms.Database{Name: name, Parameters: properties, OwnerName: new(h.User()), OwnerType: new(hms.PrincipalType_USER)}
	if h.warehouse != "" {
		database.LocationUri = h.warehouse + "/" + name + ".db"
	} else if err := h.Ask(ctx, func(calls metastore.Calls) error { // Thrift cannot leave the location out
		root, err := calls.GetDatabase(ctx, "default")
		if err == nil {
			database.LocationUri = strings.TrimSuffix(root.LocationUri, "/") + "/" + name + ".db"
		}
		return err
	}); err != nil {
		return err
	}
	err = h.Ask(ctx, func(calls metastore.Calls) error { return calls.CreateDatabase(ctx, database) })
	if _, exists := errors.AsType[*hms.AlreadyExistsException](err); exists {
		return namespaceExists(namespace)
	}
	return err
}

func (h *hive) CheckNamespaceExists(ctx context.Context, namespace table.Identifier) (bool, error) {
	name, err := databaseOf(namespace)
	if err != nil {
		return false, err
	}
	database, err := h.Database(ctx, name)
	return database != nil, err
}
