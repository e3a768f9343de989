// Package icebergcatalog opens an Iceberg catalog from SeaTunnel's options, with its files on the
// local disk, S3 or HDFS.
//
// The Hadoop, Hive and JDBC catalogs only keep the location of each table's metadata, and share one
// commit here. Those of iceberg-go block after a kill, lack Kerberos, and do not sync their files.
package icebergcatalog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"log/slog"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"nexus/plugins/internal/metastore"
	"nexus/sdk"
	"nexus/storage"
)

// Tables is the part of catalog.Catalog that Nexus uses, with the same errors. A commit that lost a
// race wraps table.ErrCommitFailed; after any other error, it may have been applied.
type Tables interface {
	table.CatalogIO
	CreateTable(context.Context, table.Identifier, *iceberg.Schema, ...catalog.CreateTableOpt) (*table.Table, error)
	DropTable(context.Context, table.Identifier) error
	CheckTableExists(context.Context, table.Identifier) (bool, error)
	ListTables(ctx context.Context, namespace table.Identifier) iter.Seq2[table.Identifier, error]
	CreateNamespace(ctx context.Context, namespace table.Identifier, properties iceberg.Properties) error
	CheckNamespaceExists(ctx context.Context, namespace table.Identifier) (bool, error)
	io.Closer
}

// Catalog is an open catalog, safe for concurrent use. A file that one of its tables creates is
// durable once it is closed.
type Catalog struct {
	Tables
	kind  string
	store *storage.Storage
}

// Open connects to the catalog.
func (o *Options) Open(ctx context.Context) (*Catalog, error) {
	properties, err := o.properties()
	if err != nil {
		return nil, err
	}
	c := &Catalog{kind: o.kind(), store: storage.New(properties, o.Kerberos)}
	if c.Tables, err = o.connect(ctx, c.store); err != nil {
		return nil, errors.Join(err, c.store.Close())
	}
	return c, nil
}

func (o *Options) connect(ctx context.Context, store *storage.Storage) (_ Tables, err error) {
	c := &registered{store: store}
	switch o.kind() {
	case restKind:
		return openREST(ctx, o, store)
	case hadoopKind:
		c.registry, err = openHadoop(ctx, o.warehouse(), store)
	case jdbcKind:
		rows := &sqlCatalog{name: o.Name, warehouse: o.warehouse()}
		rows.Pool, err = o.pool(sdk.Env{Warn: func(*sdk.Problem) {}, Log: slog.New(slog.DiscardHandler)}) // Check has warned
		c.registry = rows
	default:
		entries := &hive{warehouse: o.warehouse(), properties: store.Properties}
		entries.Client, err = metastore.Dial(ctx, store.Properties, store.Login)
		c.registry = entries
	}
	return c, err
}

// Close ends the connections.
func (c *Catalog) Close() error { return errors.Join(c.Tables.Close(), c.store.Close()) }

// CheckWritable fails if a table's folders do not take new files.
func (c *Catalog) CheckWritable(ctx context.Context, t *table.Table) error {
	files, err := t.FS(ctx)
	if err != nil {
		return err
	}
	for _, folder := range []string{
		t.Properties().Get(table.WriteDataPathKey, t.Location()+"/data"), t.Properties().Get(table.WriteMetadataPathKey, t.Location()+"/metadata"),
	} {
		system, location, err := files.(fileIO).at(folder)
		if bucket, isBucket := system.(*storage.Bucket); isBucket && c.kind == hadoopKind {
			err = bucket.CheckConditionalWrites(ctx, location.Path)
		} else if err == nil {
			err = storage.CheckWritable(ctx, system, location.Path)
		}
		if err != nil {
			return fmt.Errorf("cannot write to the table %s: %w", nameOf(t.Identifier()), err)
		}
	}
	return nil
}
