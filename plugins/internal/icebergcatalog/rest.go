package icebergcatalog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/catalog/rest"
	iceio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"

	"nexus/sdk"
	"nexus/storage"
)

const restPatience = 2 * time.Minute

var restKeys = []string{
	"uri", "token", "credential", "scope", "audience", "resource", "prefix", "oauth2-server-uri", "header.*",
	"rest.sigv4-enabled", "rest.signing-region", "rest.signing-name",
}

// restCatalog is iceberg-go's client, with a time limit, and with files in our storage.
type restCatalog struct {
	client  catalog.Catalog
	address string
	store   *storage.Storage

	mu sync.Mutex
	// vended has, for each bucket, the storage with the settings that the server last gave for it.
	vended map[string]*storage.Storage
}

// catalogKey finds the restCatalog in a context, since iceberg-go's list of storages is global.
type catalogKey struct{}

var registerStorage = sync.OnceFunc(func() {
	for _, scheme := range storage.Schemes() {
		iceio.Unregister(scheme)
		iceio.Register(scheme, func(ctx context.Context, location *url.URL, properties map[string]string) (iceio.IO, error) {
			c, ok := ctx.Value(catalogKey{}).(*restCatalog)
			if !ok {
				return iceio.LocalFS{}, nil
			}
			return fileIO{ctx, c.storageFor(location.Host, properties).At}, nil
		})
	}
})

func openREST(ctx context.Context, o *Options, store *storage.Storage) (*restCatalog, error) {
	registerStorage()
	c := &restCatalog{address: secretsInURI.ReplaceAllString(o.Config["uri"], ""), store: store, vended: map[string]*storage.Storage{}}
	properties := maps.Clone(o.Config)
	properties["type"] = restKind
	return c, c.call(ctx, func(ctx context.Context) (err error) {
		c.client, err = catalog.Load(ctx, "nexus job", properties) // a name that takes nothing from ~/.iceberg-go.yaml
		return err
	})
}

// storageFor returns the storage for a table's settings, in which the server may have put an endpoint or keys.
func (c *restCatalog) storageFor(bucket string, given map[string]string) *storage.Storage {
	properties := maps.Clone(c.store.Properties)
	for key, value := range given {
		if strings.HasPrefix(key, "s3.") || key == "client.region" {
			properties[key] = value
		}
	}
	if maps.Equal(properties, c.store.Properties) {
		return c.store
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if last := c.vended[bucket]; last == nil || !maps.Equal(properties, last.Properties) {
		c.vended[bucket] = storage.New(properties, c.store.Login.Options) // the old one's idle connections time out
	}
	return c.vended[bucket]
}

func (c *restCatalog) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.client.(io.Closer).Close()
	for _, store := range c.vended {
		err = errors.Join(err, store.Close())
	}
	return err
}

func (c *restCatalog) call(ctx context.Context, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, restPatience)
	defer cancel()
	err := request(ctx)
	if err == nil {
		return nil
	}
	switch err = fmt.Errorf("the REST catalog at %s: %w", c.address, err); {
	case errors.Is(err, rest.ErrUnauthorized), errors.Is(err, rest.ErrForbidden), errors.Is(err, rest.ErrOAuthError):
		return sdk.Permanent(fmt.Errorf("%w; check its token or credential, and what that may do", err))
	case errors.Is(err, rest.ErrBadRequest):
		return sdk.Permanent(err)
	}
	return err
}

// adopt gives a table our storage. That is asked for anew with each file, because vended keys expire.
func (c *restCatalog) adopt(t *table.Table) *table.Table {
	at := func(ctx context.Context, location storage.Location) (storage.FS, error) {
		if location.Kind() != storage.S3 {
			return c.store.At(ctx, location)
		}
		files, err := t.FS(context.WithValue(ctx, catalogKey{}, c))
		if err != nil {
			return nil, err
		}
		return files.(fileIO).open(ctx, location)
	}
	return table.New(t.Identifier(), t.Metadata(), t.MetadataLocation(), filesAt(at), c)
}

func (c *restCatalog) LoadTable(ctx context.Context, id table.Identifier) (t *table.Table, err error) {
	if err := c.call(ctx, func(ctx context.Context) (err error) { t, err = c.client.LoadTable(ctx, id); return err }); err != nil {
		return nil, err
	}
	return c.adopt(t), nil
}

func (c *restCatalog) CreateTable(ctx context.Context, id table.Identifier, schema *iceberg.Schema, options ...catalog.CreateTableOpt) (t *table.Table, err error) {
	if err := c.call(ctx, func(ctx context.Context) (err error) {
		t, err = c.client.CreateTable(ctx, id, schema, options...)
		return err
	}); err != nil {
		return nil, err
	}
	return c.adopt(t), nil
}

func (c *restCatalog) CommitTable(ctx context.Context, id table.Identifier, requirements []table.Requirement, updates []table.Update) (metadata table.Metadata, location string, err error) {
	if requirements == nil {
		requirements = []table.Requirement{} // a server may refuse null
	}
	err = c.call(ctx, func(ctx context.Context) (err error) {
		metadata, location, err = c.client.CommitTable(ctx, id, requirements, updates)
		return err
	})
	return metadata, location, err
}

func (c *restCatalog) DropTable(ctx context.Context, id table.Identifier) error {
	return c.call(ctx, func(ctx context.Context) error { return c.client.DropTable(ctx, id) })
}

func (c *restCatalog) CheckTableExists(ctx context.Context, id table.Identifier) (exists bool, err error) {
	err = c.call(ctx, func(ctx context.Context) (err error) { exists, err = c.client.CheckTableExists(ctx, id); return err })
	return exists, err
}

func (c *restCatalog) CheckNamespaceExists(ctx context.Context, namespace table.Identifier) (exists bool, err error) {
	err = c.call(ctx, func(ctx context.Context) (err error) {
		exists, err = c.client.CheckNamespaceExists(ctx, namespace)
		return err
	})
	return exists, err
}

func (c *restCatalog) CreateNamespace(ctx context.Context, namespace table.Identifier, properties iceberg.Properties) error {
	if properties == nil {
		properties = iceberg.Properties{}
	}
	return c.call(ctx, func(ctx context.Context) error { return c.client.CreateNamespace(ctx, namespace, properties) })
}

func (c *restCatalog) ListTables(ctx context.Context, namespace table.Identifier) iter.Seq2[table.Identifier, error] {
	return func(yield func(table.Identifier, error) bool) {
		var all []table.Identifier
		if err := c.call(ctx, func(ctx context.Context) error {
			for id, err := range c.client.ListTables(ctx, namespace) {
				if all = append(all, id); err != nil {
					return err
				}
			}
			return nil
		}); err != nil {
			yield(nil, err)
			return
		}
		for _, id := range all {
			if !yield(id, nil) {
				return
			}
		}
	}
}
