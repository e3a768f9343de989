package iceberg

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	iceio "github.com/apache/iceberg-go/io"
	icetable "github.com/apache/iceberg-go/table"

	"nexus/table"
)

// MainBranch is the branch that a table has unless another is named.
const MainBranch = icetable.MainBranch

// Catalog is what a Table needs of its catalog.
type Catalog interface {
	LoadTable(context.Context, icetable.Identifier) (*icetable.Table, error)
	CommitTable(context.Context, icetable.Identifier, []icetable.Requirement, []icetable.Update) (icetable.Metadata, string, error)
}

// Table is one table of a catalog, and what has been read of its files, which never change.
type Table struct {
	// Name has the namespace, with its dots, as Database.
	Name    table.Name
	catalog Catalog

	// committing keeps this process's commits from racing each other.
	committing sync.Mutex
	manifests  manifestCache
	positions  positionCache
}

// NewTable connects nowhere.
func NewTable(c Catalog, name table.Name) *Table { return &Table{Name: name, catalog: c} }

// Namespace splits a namespace into its levels.
func Namespace(name string) icetable.Identifier { return strings.Split(name, ".") }

// Identifier is the table's name for a catalog.
func (t *Table) Identifier() icetable.Identifier {
	return append(Namespace(t.Name.Database), t.Name.Table)
}

// IsMissing reports whether an error says that there is no such table.
func IsMissing(err error) bool {
	return errors.Is(err, catalog.ErrNoSuchTable) || errors.Is(err, catalog.ErrNoSuchNamespace)
}

// Version is a table as it was when it was loaded. Its files are reached until the context of Load or With ends.
type Version struct {
	*Table
	Loaded *icetable.Table
	Meta   icetable.Metadata
	// Creating, if set, is told of each data or delete file before it exists.
	Creating func(name table.Name, path string) error

	ctx context.Context
	io  iceio.WriteFileIO
}

// Load reads the table's newest metadata.
func (t *Table) Load(ctx context.Context) (*Version, error) {
	loaded, err := t.catalog.LoadTable(ctx, t.Identifier())
	if err != nil {
		return nil, fmt.Errorf("cannot load table %s: %w", t.Name, err)
	}
	return (&Version{Table: t, Loaded: loaded, Meta: loaded.Metadata()}).With(ctx)
}

// With returns the same version under another context.
func (v *Version) With(ctx context.Context) (*Version, error) {
	files, err := v.Loaded.FS(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the files of table %s: %w", v.Name, err)
	}
	return &Version{Table: v.Table, Loaded: v.Loaded, Meta: v.Meta, ctx: ctx, io: files.(iceio.WriteFileIO)}, nil
}

// Remove deletes files that no snapshot has. One that stays only takes space, so failures are not reported.
func (v *Version) Remove(paths ...string) {
	_ = inParallel(len(paths), func(i int) error {
		_ = v.io.Remove(paths[i])
		return nil
	})
}

// Head returns the snapshot on which a commit to a branch builds, or nil. A new branch starts from main.
func (v *Version) Head(branch string) *icetable.Snapshot {
	if head := v.Meta.SnapshotByName(branch); head != nil {
		return head
	}
	return v.Meta.CurrentSnapshot()
}

// Ref returns a branch or tag, or nil.
func (v *Version) Ref(name string) *icetable.SnapshotRef {
	for other, ref := range v.Meta.Refs() {
		if other == name {
			return &ref
		}
	}
	return nil
}

// Schema returns the schema with an ID, or else the current one.
func (v *Version) Schema(id *int) *ice.Schema {
	for _, schema := range v.Meta.Schemas() {
		if id != nil && schema.ID == *id {
			return schema
		}
	}
	return v.Meta.CurrentSchema()
}

// fields finds columns by ID in the newest schema that has them, so also after they were dropped.
func (v *Version) fields(ids []int) ([]ice.NestedField, error) {
	schemas := append(slices.Clone(v.Meta.Schemas()), v.Meta.CurrentSchema())
	fields := make([]ice.NestedField, len(ids))
	for i, id := range ids {
		for _, schema := range slices.Backward(schemas) {
			all := schema.Fields()
			if at := slices.IndexFunc(all, func(f ice.NestedField) bool { return f.ID == id }); at >= 0 {
				fields[i] = all[at]
				break
			}
		}
		if fields[i].Type == nil {
			return nil, fmt.Errorf("table %s deletes rows by field %d, which is inside a column or unknown; compact it with the program that wrote it", v.Name, id)
		}
	}
	return fields, nil
}

// spec returns a partition spec as manifests are written with it.
func (v *Version) spec(id int) (ice.PartitionSpec, error) {
	if spec := v.Meta.PartitionSpecByID(id); spec != nil {
		return forAvro(*spec), nil
	}
	return ice.PartitionSpec{}, fmt.Errorf("table %s has no partition spec %d", v.Name, id)
}

// location returns the path of a new file in the folder "data" or "metadata".
func (v *Version) location(folder, name string) string {
	usual := strings.TrimSuffix(v.Meta.Location(), "/") + "/" + folder
	return strings.TrimSuffix(v.Meta.Properties().Get("write."+folder+".path", usual), "/") + "/" + name
}
