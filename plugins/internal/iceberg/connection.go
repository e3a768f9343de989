package iceberg

import (
	"cmp"
	"context"
	"sync"

	icetable "github.com/apache/iceberg-go/table"

	"nexus/plugins/internal/icebergcatalog"
	"nexus/sdk"
)

// Connection is a catalog that is opened when it is first needed.
type Connection struct {
	Options icebergcatalog.Options
	// Fence is checked before each commit, which holds only for a version that was loaded earlier.
	Fence sdk.Fence

	mu      sync.Mutex
	catalog *icebergcatalog.Catalog
}

// Open returns the catalog.
func (c *Connection) Open(ctx context.Context) (_ *icebergcatalog.Catalog, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.catalog == nil {
		c.catalog, err = c.Options.Open(ctx)
	}
	return c.catalog, err
}

// LoadTable implements Catalog.
func (c *Connection) LoadTable(ctx context.Context, id icetable.Identifier) (*icetable.Table, error) {
	catalog, err := c.Open(ctx)
	if err != nil {
		return nil, err
	}
	return catalog.LoadTable(ctx, id)
}

// CommitTable implements Catalog.
func (c *Connection) CommitTable(ctx context.Context, id icetable.Identifier, needs []icetable.Requirement, updates []icetable.Update) (icetable.Metadata, string, error) {
	catalog, err := c.Open(ctx)
	if err := cmp.Or(err, c.Fence.Check()); err != nil {
		return nil, "", err
	}
	return catalog.CommitTable(ctx, id, needs, updates)
}

// TableNames lists the tables of a namespace.
func (c *Connection) TableNames(ctx context.Context, namespace string) (names []string, _ error) {
	catalog, err := c.Open(ctx)
	if err != nil {
		return nil, err
	}
	for id, err := range catalog.ListTables(ctx, Namespace(namespace)) {
		if err != nil {
			return nil, err
		}
		names = append(names, id[len(id)-1])
	}
	return names, nil
}

// Close ends the connections, if there are any.
func (c *Connection) Close() error {
	if c.catalog == nil {
		return nil
	}
	return c.catalog.Close()
}
