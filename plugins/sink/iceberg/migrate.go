package iceberg

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	icetable "github.com/apache/iceberg-go/table"

	"nexus/plugins/internal/iceberg"
	"nexus/sdk"
	"nexus/table"
)

// migration makes one target fit one change.
type migration struct {
	*sink
	sdk.Change
	*binding
}

func (s *sink) Migrate(ctx context.Context, change sdk.Change) error {
	m := migration{s, change, s.bindingOf(change.To)}
	if err := m.run(ctx); err != nil || change.To.Dropped {
		return err
	}
	m.target.planning.Lock()
	m.target.destination = nil
	m.target.planning.Unlock()
	_, _, err := s.planOf(ctx, m.binding)
	return err
}

func (m migration) emptied() bool { return m.From != nil && m.From.Generation != m.To.Generation }

func (m migration) drops() bool { return m.To.Dropped || m.NewTarget && m.SchemaMode == recreate }

// existing loads the target, which is nil if it is to be created.
func (m migration) existing(ctx context.Context) (*iceberg.Version, error) {
	switch v, err := m.target.Load(ctx); {
	case !iceberg.IsMissing(err):
		return v, err
	case !m.creates() && !m.To.Dropped:
		return nil, m.At("schema_save_mode").Errorf("there is no table %s", m.target.Name).Suggest("create it, or choose %s", createMissing)
	}
	return nil, nil
}

func (m migration) run(ctx context.Context) error {
	if (m.emptied() || m.To.Dropped) && (m.Shared || !m.env.Streaming) {
		return sdk.Permanent(fmt.Errorf("table %s was emptied or dropped, which %s can follow only in a STREAMING job, and without the rows of other tables; "+
			"set schema-changes.destructive = false, and run with --fresh", m.To.Name, m.target.Name))
	}
	v, err := m.existing(ctx)
	if err != nil {
		return err
	}
	tables, err := m.catalog.Open(ctx)
	if err == nil && v != nil && m.drops() {
		v, err = nil, tables.DropTable(ctx, m.target.Identifier())
	}
	if err != nil || m.To.Dropped {
		return err
	}
	if v == nil {
		if v, err = m.create(ctx); err != nil {
			return fmt.Errorf("cannot create table %s: %w", m.target.Name, err)
		}
	}
	if m.NewTarget {
		if err := tables.CheckWritable(ctx, v.Loaded); err != nil {
			return err
		}
	}
	if _, err := m.review(v); err != nil {
		return err
	}
	if m.emptied() {
		if _, err := m.target.Commit(ctx, m.Branch, m.removeAll); err != nil {
			return err
		}
	}
	if _, err := m.target.Commit(ctx, m.Branch, m.alter); err != nil {
		return err
	}
	if m.upserts && m.key != nil && m.deleteMode() != iceberg.ByPosition {
		return m.target.AllowGlobalDeletes(ctx, m.Branch)
	}
	return nil
}

func (m migration) removeAll(v *iceberg.Version) (*iceberg.Change, error) {
	live, err := v.Live(v.Head(m.Branch))
	if len(live) == 0 {
		return nil, err
	}
	return &iceberg.Change{Remove: live}, err
}

// design returns what a created table has.
func (m migration) design() (*ice.Schema, ice.PartitionSpec, ice.Properties, error) {
	schema, _ := m.newSchema(m.binding) // Bind has reported any error
	spec, err := m.names().NewSpec(m.partitions, schema)
	if err != nil {
		err = m.At(partitionsOption).Errorf("table %s: %v", m.To.Name, err)
	}
	properties := ice.Properties{icetable.PropertyFormatVersion: "2", iceberg.CodecProperty: "zstd", icetable.MetadataDeleteAfterCommitEnabledKey: "true"}
	if m.To.Comment != "" {
		properties["comment"] = m.To.Comment
	}
	maps.Copy(properties, m.CreateProperties)
	return schema, spec, properties, cmp.Or(err, m.checkFormat(properties[icetable.PropertyFormatVersion]))
}

func (m migration) checkFormat(version string) error {
	if m.upserts && version != "2" {
		return m.At("table").Errorf("table %s has format version %s, and Nexus upserts only version 2", m.target.Name, version).
			Suggest("write to a table with format-version = 2")
	}
	return nil
}

func (m migration) create(ctx context.Context) (*iceberg.Version, error) {
	schema, spec, properties, err := m.design()
	if err != nil {
		return nil, err
	}
	tables, err := m.catalog.Open(ctx)
	if err != nil {
		return nil, err
	}
	levels := iceberg.Namespace(m.target.Name.Database)
	for n := range levels {
		exists, err := tables.CheckNamespaceExists(ctx, levels[:n+1])
		if err == nil && !exists {
			err = tables.CreateNamespace(ctx, levels[:n+1], nil)
		}
		if err != nil && !errors.Is(err, catalog.ErrNamespaceAlreadyExists) {
			return nil, err
		}
	}
	_, failure := tables.CreateTable(ctx, m.target.Identifier(), schema, catalog.WithPartitionSpec(&spec), catalog.WithProperties(properties))
	v, err := m.target.Load(ctx) // another job may have been first
	if err != nil {
		return nil, cmp.Or(failure, err)
	}
	return v, nil
}

// review refuses a table that the rows cannot go to, and returns how it must be altered.
func (m migration) review(v *iceberg.Version) (*evolution, error) {
	if err := m.checkFormat(fmt.Sprint(v.Meta.Version())); err != nil {
		return nil, err
	}
	if ref := v.Ref(m.Branch); ref != nil && ref.SnapshotRefType != icetable.BranchRef {
		return nil, m.At("iceberg.table.commit-branch").Errorf("%q is a tag of table %s", m.Branch, v.Name).Suggest("name a branch")
	}
	if m.NewTarget {
		if err := m.reviewData(v); err != nil {
			return nil, err
		}
	}
	if m.isAltered(v) {
		return &evolution{}, nil
	}
	settings, err := m.settingsOf(v)
	if err != nil {
		return nil, err
	}
	e, err := m.evolve(v.Meta, m.Change, m.key)
	var layout *iceberg.Layout
	if err == nil {
		layout, err = iceberg.NewLayout(v.Name, e.fields, settings)
	}
	if err == nil {
		_, err = layout.NewFitter(m.To, m.names())
	}
	if err == nil && e.rewrites() && !m.env.Streaming {
		err = errors.New("the change needs the rows so far rewritten, which only a STREAMING job does")
	}
	if err != nil {
		return nil, m.misfit(m.binding, err)
	}
	return e, nil
}

func (m migration) reviewData(v *iceberg.Version) error {
	spec := v.Meta.PartitionSpec()
	if wanted, err := m.names().NewSpec(m.partitions, v.Meta.CurrentSchema()); m.partitions != nil && (err != nil || !sameFields(wanted, spec)) {
		m.env.Warn(m.At(partitionsOption).Warnf("table %s exists with other partitions, and keeps them", v.Name))
	}
	if m.DataMode != needEmpty && (!m.Overwrite || m.DataMode == dropData) {
		return nil
	}
	manifests, err := v.Manifests(v.Head(m.Branch))
	for _, manifest := range manifests {
		switch {
		case manifest.ManifestContent() != ice.ManifestContentData || !manifest.HasAddedFiles() && !manifest.HasExistingFiles():
		case m.DataMode == needEmpty:
			return m.At("data_save_mode").Errorf("%s already has rows", v.Name).Suggest("empty it, or choose APPEND_DATA or DROP_DATA")
		case int(manifest.PartitionSpecID()) != spec.ID() && !spec.IsUnpartitioned():
			return m.otherPartitions(v)
		}
	}
	return err
}

func (s *sink) otherPartitions(v *iceberg.Version) error {
	return s.At("overwrite").Errorf("table %s has files in an earlier partitioning, whose rows an overwrite by partition would leave", v.Name).
		Suggest("rewrite them with Spark, or replace the whole table with data_save_mode = DROP_DATA")
}

func sameFields(a, b ice.PartitionSpec) bool {
	describe := func(spec ice.PartitionSpec) (fields []string) {
		for _, f := range spec.Fields() {
			fields = append(fields, fmt.Sprint(f.SourceID(), f.Transform))
		}
		return fields
	}
	return slices.Equal(describe(a), describe(b))
}

// stamp is saved with a new schema, because renaming twice could swap two columns back.
func (m migration) stamp() (property, value string) {
	versions, _ := json.Marshal([][]table.Column{m.From.Columns, m.To.Columns}) // they were saved as JSON before
	return markProperty(m.Owner) + alteredSuffix, digest(versions)
}

func (m migration) isAltered(v *iceberg.Version) bool {
	if m.From == nil {
		return false
	}
	property, value := m.stamp()
	return v.Meta.Properties()[property] == value
}

func (m migration) alter(v *iceberg.Version) (*iceberg.Change, error) {
	e, err := m.review(v)
	if err != nil || m.isAltered(v) || e.schema == nil && m.From == nil {
		return nil, err
	}
	for _, step := range e.steps {
		m.env.Log.Info(fmt.Sprintf("table %s: %s", v.Name, step.Text))
	}
	change := &iceberg.Change{Schema: e.schema}
	if e.rewrites() {
		m.env.Log.Info(fmt.Sprintf("rewriting table %s, so that its rows have the values that they have in %s", v.Name, m.To.Name))
		settings, _ := m.settingsOf(v) // review has reported any error
		if change, err = v.RewriteAll(m.Branch, e.schema, settings, e.reshaper()); err != nil {
			return nil, err
		}
	}
	if change.Set = map[string]string{}; e.orphans != nil {
		change.Set[orphansProperty] = strings.Join(e.orphans, ",")
	}
	if m.From != nil {
		property, value := m.stamp()
		change.Set[property] = value
	}
	return change, nil
}
