package icebergcatalog

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"path"
	"strconv"
	"strings"
	"sync"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"
	"github.com/zeebo/xxh3"

	"nexus/sdk"
	"nexus/storage"
)

// registry keeps the location of each table's metadata.
type registry interface {
	// current fails with catalog.ErrNoSuchTable.
	current(context.Context, table.Identifier) (location string, err error)
	// publish makes new metadata current if the table is still at the old, or else fails with errOvertaken.
	publish(context.Context, *version) (location string, err error)
	// folderFor returns where the files of a new table go.
	folderFor(context.Context, table.Identifier) (string, error)
	tableNames(ctx context.Context, namespace table.Identifier) ([]string, error)
	DropTable(context.Context, table.Identifier) error
	CreateNamespace(ctx context.Context, namespace table.Identifier, properties iceberg.Properties) error
	CheckNamespaceExists(ctx context.Context, namespace table.Identifier) (bool, error)
	io.Closer
}

var (
	errOvertaken = fmt.Errorf("another writer was first: %w", table.ErrCommitFailed)
	errOtherKind = errors.New("is not an Iceberg table")
)

// version is new metadata for a table. For a new table, old is nil.
type version struct {
	id       table.Identifier
	old      *table.Table
	metadata table.Metadata
	files    fileIO
	// encoded is the file that encode made, unless it is compressed.
	encoded []byte
}

func nameOf(id table.Identifier) string { return strings.Join(id, ".") }

func noSuchTable(id table.Identifier) error {
	return fmt.Errorf("%w: %s", catalog.ErrNoSuchTable, nameOf(id))
}

func noSuchNamespace(namespace table.Identifier) error {
	return fmt.Errorf("%w: %s", catalog.ErrNoSuchNamespace, nameOf(namespace))
}

func namespaceExists(namespace table.Identifier) error {
	return fmt.Errorf("%w: %s", catalog.ErrNamespaceAlreadyExists, nameOf(namespace))
}

func (v *version) oldLocation() string {
	if v.old == nil {
		return ""
	}
	return v.old.MetadataLocation()
}

// encode returns the metadata file, and how its name ends.
func (v *version) encode() (data []byte, suffix string, err error) {
	if data, err = json.Marshal(v.metadata); err != nil {
		return nil, "", err
	}
	switch codec := v.metadata.Properties().Get(table.MetadataCompressionKey, "none"); strings.ToLower(codec) {
	case "none":
		v.encoded = data
		return data, plainSuffix, nil
	case "gzip":
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, err = w.Write(data)
		err = errors.Join(err, w.Close())
		return packed.Bytes(), gzipSuffix, err
	default:
		return nil, "", sdk.Permanent(fmt.Errorf("%s is %q; choose from none, gzip", table.MetadataCompressionKey, codec))
	}
}

const plainSuffix, gzipSuffix = ".metadata.json", ".gz.metadata.json"

// publishBy writes the metadata under a name of its own, and has swap point to it.
func (v *version) publishBy(swap func(location string) error) (string, error) {
	data, suffix, err := v.encode()
	if err != nil {
		return "", err
	}
	number := 0
	digits, _, _ := strings.Cut(path.Base(v.oldLocation()), "-")
	if before, err := strconv.Atoi(digits); err == nil {
		number = before + 1
	}
	folder := v.metadata.Properties().Get(table.WriteMetadataPathKey, strings.TrimSuffix(v.metadata.Location(), "/")+"/metadata")
	location := fmt.Sprintf("%s/%05d-%s%s", strings.TrimSuffix(folder, "/"), number, uuid.NewString(), suffix)
	system, parsed, err := v.files.at(location)
	if err == nil {
		err = storage.WriteFrom(v.files.ctx, system, parsed.Path, bytes.NewReader(data))
	}
	if err != nil {
		return "", err
	}
	if err = swap(location); errors.Is(err, errOvertaken) {
		_ = v.files.Remove(location) // tidiness only
	}
	return location, err
}

// registered is the Tables of a registry.
type registered struct {
	registry
	store *storage.Storage
	// parsed has the newest parsedMetadata of each table. A long history takes far longer to parse than to read.
	parsed sync.Map
}

type parsedMetadata struct {
	content  xxh3.Uint128
	metadata table.Metadata
}

func (c *registered) LoadTable(ctx context.Context, id table.Identifier) (*table.Table, error) {
	location, err := c.current(ctx, id)
	if err != nil {
		return nil, err
	}
	data, err := fileIO{ctx, c.store.At}.ReadFile(location)
	content := xxh3.Hash128(data)
	if last, ok := c.parsed.Load(nameOf(id)); ok && err == nil && last.(parsedMetadata).content == content {
		return table.New(id, last.(parsedMetadata).metadata, location, filesAt(c.store.At), c), nil
	}
	t, err := table.NewFromLocation(ctx, id, location, filesAt(c.store.At), c)
	if err != nil {
		return nil, fmt.Errorf("cannot read the metadata of the table %s: %w", nameOf(id), err)
	}
	c.parsed.Store(nameOf(id), parsedMetadata{content, t.Metadata()})
	return t, nil
}

func (c *registered) CheckTableExists(ctx context.Context, id table.Identifier) (bool, error) {
	_, err := c.current(ctx, id)
	if errors.Is(err, catalog.ErrNoSuchTable) {
		return false, nil
	}
	return err == nil, err
}

func (c *registered) CreateTable(ctx context.Context, id table.Identifier, schema *iceberg.Schema, options ...catalog.CreateTableOpt) (*table.Table, error) {
	taken := fmt.Errorf("%w: %s", catalog.ErrTableAlreadyExists, nameOf(id))
	if exists, err := c.CheckTableExists(ctx, id); err != nil {
		return nil, err
	} else if exists {
		return nil, taken
	}
	if err := checkNames(id); err != nil {
		return nil, err
	}
	wanted := catalog.NewCreateTableCfg()
	for _, option := range options {
		option(&wanted)
	}
	var err error
	if wanted.Location == "" {
		if wanted.Location, err = c.folderFor(ctx, id); err != nil {
			return nil, err
		}
	}
	metadata, err := table.NewMetadata(schema, wanted.PartitionSpec, wanted.SortOrder, wanted.Location, wanted.Properties)
	if err != nil {
		return nil, err
	}
	location, err := c.publish(ctx, &version{id: id, metadata: metadata, files: fileIO{ctx, c.store.At}})
	if errors.Is(err, errOvertaken) {
		return nil, taken
	} else if err != nil {
		return nil, err
	}
	return table.New(id, metadata, location, filesAt(c.store.At), c), nil
}

// checkNames refuses a name that would not stay one folder of a path.
func checkNames(id table.Identifier) error {
	for _, name := range id {
		if name == "" || name == "." || name == ".." || strings.ContainsAny(name, "/\\\x00") {
			return sdk.Permanent(fmt.Errorf("%q cannot be the name of a table or a namespace; rename it", name))
		}
	}
	return nil
}

func (c *registered) CommitTable(ctx context.Context, id table.Identifier, requirements []table.Requirement, updates []table.Update) (table.Metadata, string, error) {
	old, err := c.LoadTable(ctx, id)
	if err != nil {
		return nil, "", err
	}
	for _, requirement := range requirements {
		if err := requirement.Validate(old.Metadata()); err != nil {
			return nil, "", fmt.Errorf("%w: %w", errOvertaken, err)
		}
	}
	metadata, err := table.UpdateTableMetadata(old.Metadata(), updates, old.MetadataLocation())
	if err != nil {
		return nil, "", err
	}
	next := &version{id: id, old: old, metadata: metadata, files: fileIO{ctx, c.store.At}}
	location, err := c.publish(ctx, next)
	if err != nil {
		return nil, "", fmt.Errorf("cannot commit to the table %s: %w", nameOf(id), err)
	}
	c.parsed.Store(nameOf(id), parsedMetadata{xxh3.Hash128(next.encoded), metadata})
	return metadata, location, nil
}

func (c *registered) ListTables(ctx context.Context, namespace table.Identifier) iter.Seq2[table.Identifier, error] {
	return func(yield func(table.Identifier, error) bool) {
		names, err := c.tableNames(ctx, namespace)
		if err != nil {
			yield(nil, err)
		}
		for _, name := range names {
			id := append(namespace[:len(namespace):len(namespace)], name)
			if exists, err := c.CheckTableExists(ctx, id); (exists || err != nil && !errors.Is(err, errOtherKind)) && !yield(id, err) {
				return
			}
		}
	}
}
