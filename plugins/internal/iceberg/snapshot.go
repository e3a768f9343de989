package iceberg

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"
	"github.com/google/uuid"
)

// Small manifests are merged when there are this many alike, so that commits and scans stay quick.
const mergeCount, smallManifestBytes = 32, 1 << 20

// producer writes the manifests of one snapshot.
type producer struct {
	*Version
	change *Change
	schema *ice.Schema
	parent *icetable.Snapshot
	id     int64

	written []string
	counts  map[string]int64
}

// manifestKind is what the files of one manifest share.
type manifestKind struct {
	spec    int32
	content ice.ManifestContent
}

func (p *producer) produce() (*icetable.Snapshot, error) {
	p.counts = map[string]int64{}
	manifests, err := p.addFiles()
	if err != nil {
		return nil, err
	}
	carried, err := p.carryOver()
	if err != nil {
		return nil, err
	}
	s := &icetable.Snapshot{
		SnapshotID: p.id, TimestampMs: max(time.Now().UnixMilli(), p.Meta.LastUpdatedMillis()), SchemaID: &p.schema.ID, Summary: p.summary(),
		ManifestList: p.location("metadata", fmt.Sprintf("snap-%d-%s.avro", p.id, uuid.New())),
	}
	if p.parent != nil {
		s.ParentSnapshotID = &p.parent.SnapshotID
	}
	if p.Meta.Version() > 1 {
		s.SequenceNumber = p.Meta.LastSequenceNumber() + 1
	}
	manifests = append(manifests, carried...)
	if p.Meta.Version() > 2 {
		s.FirstRowID, s.AddedRows = new(p.Meta.NextRowID()), new(int64)
		for _, m := range manifests {
			if m.ManifestContent() == ice.ManifestContentData && m.FirstRowID() == nil {
				*s.AddedRows += m.AddedRows() + m.ExistingRows()
			}
		}
	}
	var list bytes.Buffer
	if err := ice.WriteManifestList(p.Meta.Version(), &list, p.id, s.ParentSnapshotID, &s.SequenceNumber, valueOr(s.FirstRowID, 0), manifests); err != nil {
		return nil, err
	}
	return s, p.save(s.ManifestList, list.Bytes())
}

func (p *producer) save(path string, content []byte) error {
	p.written = append(p.written, path)
	out, err := p.create(path)
	if err != nil {
		return err
	}
	_, err = out.Write(content)
	return errors.Join(err, out.Close())
}

func (p *producer) writeManifest(kind manifestKind, fill func(*ice.ManifestWriter) error) (ice.ManifestFile, error) {
	spec, err := p.spec(int(kind.spec))
	if err != nil {
		return nil, err
	}
	var content bytes.Buffer
	w, err := ice.NewManifestWriter(p.Meta.Version(), &content, spec, p.schema, p.id, ice.WithManifestWriterContent(kind.content))
	if err != nil {
		return nil, err
	}
	if err := errors.Join(fill(w), w.Close()); err != nil {
		return nil, err
	}
	path := p.location("metadata", uuid.NewString()+"-m0.avro")
	if err := p.save(path, content.Bytes()); err != nil {
		return nil, err
	}
	m, err := w.ToManifestFile(path, int64(content.Len()))
	if err != nil {
		return nil, err
	}
	return withEmptyBounds(m), nil
}

// withEmptyBounds mends a new manifest's bounds that are the empty string. iceberg-go would write them
// as missing, which readers take to mean that all partitions are NULL.
func withEmptyBounds(m ice.ManifestFile) ice.ManifestFile {
	summaries := m.Partitions()
	for _, s := range summaries {
		for _, bound := range []*[]byte{s.LowerBound, s.UpperBound} {
			if bound != nil && *bound == nil {
				*bound = []byte{}
			}
		}
	}
	return ice.NewManifestFile(m.Version(), m.FilePath(), m.Length(), m.PartitionSpecID(), m.SnapshotID()).
		Content(m.ManifestContent()).SequenceNum(m.SequenceNum(), m.MinSequenceNum()).Partitions(summaries).
		AddedFiles(m.AddedDataFiles()).ExistingFiles(m.ExistingDataFiles()).DeletedFiles(m.DeletedDataFiles()).
		AddedRows(m.AddedRows()).ExistingRows(m.ExistingRows()).DeletedRows(m.DeletedRows()).Build()
}

func (p *producer) addFiles() (manifests []ice.ManifestFile, _ error) {
	byKind := map[manifestKind][]ice.DataFile{}
	for _, f := range p.change.Add {
		kind := manifestKind{f.SpecID(), ice.ManifestContentData}
		if f.ContentType() != ice.EntryContentData {
			kind.content = ice.ManifestContentDeletes
		}
		byKind[kind] = append(byKind[kind], f)
		p.count("added", f.ContentType(), f.Count(), f.FileSizeBytes())
	}
	for kind, files := range byKind {
		m, err := p.writeManifest(kind, func(w *ice.ManifestWriter) error {
			for _, f := range files {
				if err := w.Add(ice.NewManifestEntry(ice.EntryStatusADDED, &p.id, nil, nil, f)); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		manifests = append(manifests, m)
	}
	return manifests, nil
}

// carryOver returns the parent's manifests, with those rewritten that lose files or are merged.
func (p *producer) carryOver() (manifests []ice.ManifestFile, _ error) {
	before, err := p.Manifests(p.parent)
	if err != nil {
		return nil, err
	}
	removed, losing := map[string]bool{}, map[string]bool{}
	for _, f := range p.change.Remove {
		removed[f.ID()], losing[f.manifest] = true, true
		p.count("removed", f.Content, f.Rows, f.Bytes)
	}
	small := map[manifestKind][]ice.ManifestFile{}
	var rewrites [][]ice.ManifestFile
	for _, m := range before {
		switch kind := (manifestKind{m.PartitionSpecID(), m.ManifestContent()}); {
		case !m.HasAddedFiles() && !m.HasExistingFiles():
		case m.Length() < smallManifestBytes:
			small[kind] = append(small[kind], m)
		case losing[m.FilePath()]:
			rewrites = append(rewrites, []ice.ManifestFile{m})
		default:
			manifests = append(manifests, m)
		}
	}
	merging := p.Meta.Properties().GetBool("commit.manifest-merge.enabled", true)
	for _, alike := range small {
		var joined []ice.ManifestFile
		for _, m := range alike {
			if losing[m.FilePath()] || merging && len(alike) >= mergeCount {
				joined = append(joined, m)
			} else {
				manifests = append(manifests, m)
			}
		}
		rewrites = slices.AppendSeq(rewrites, slices.Chunk(joined, 2*mergeCount))
	}
	for _, sources := range rewrites {
		m, err := p.rewrite(sources, removed)
		if err != nil {
			return nil, err
		}
		manifests = append(manifests, m)
	}
	// Newest first, as other writers have it.
	slices.SortStableFunc(manifests, func(a, b ice.ManifestFile) int { return cmp.Compare(b.MinSequenceNum(), a.MinSequenceNum()) })
	return manifests, nil
}

func (p *producer) rewrite(sources []ice.ManifestFile, removed map[string]bool) (ice.ManifestFile, error) {
	return p.writeManifest(manifestKind{sources[0].PartitionSpecID(), sources[0].ManifestContent()}, func(w *ice.ManifestWriter) error {
		for _, m := range sources {
			for entry, err := range m.Entries(p.io, true) {
				if err == nil && removed[newFile(entry.DataFile(), nil).ID()] {
					err = w.Delete(entry)
				} else if err == nil {
					err = w.Existing(entry)
				}
				if err != nil {
					return fmt.Errorf("the manifest %s: %w", m.FilePath(), err)
				}
			}
		}
		return nil
	})
}

// count adds a file that is "added" or "removed" to the summary.
func (p *producer) count(how string, content ice.ManifestEntryContent, rows, size int64) {
	p.counts[how+"-files-size"] += size
	if content == ice.EntryContentData {
		if how == "removed" {
			how = "deleted"
		}
		p.counts[how+"-data-files"]++
		p.counts[how+"-records"] += rows
		return
	}
	kind := "-position"
	if content == ice.EntryContentEqDeletes {
		kind = "-equality"
	}
	p.counts[how+"-delete-files"]++
	p.counts[how+kind+"-delete-files"]++
	p.counts[how+kind+"-deletes"] += rows
}

func (p *producer) summary() *icetable.Summary {
	s := &icetable.Summary{Operation: p.operation(), Properties: ice.Properties{"engine-name": "nexus"}}
	if maps.Copy(s.Properties, p.change.Summary); p.change.Upkeep {
		s.Properties[upkeepKey] = "true"
	}
	for name, n := range p.counts {
		s.Properties[name] = strconv.FormatInt(n, 10)
	}
	for _, name := range []string{"records", "data-files", "delete-files", "files-size", "position-deletes", "equality-deletes"} {
		before := "0"
		if p.parent != nil {
			before = valueOr(p.parent.Summary, icetable.Summary{}).Properties["total-"+name]
		}
		if n, err := strconv.ParseInt(before, 10, 64); err == nil {
			s.Properties["total-"+name] = strconv.FormatInt(n+p.counts["added-"+name]-p.counts["removed-"+name]-p.counts["deleted-"+name], 10)
		}
	}
	return s
}

func (p *producer) operation() icetable.Operation {
	switch {
	// A compaction elsewhere may count on the equality deletes that go. It checks for new position deletes,
	// but not in snapshots that call themselves a replace.
	case p.change.Upkeep && p.counts["removed-equality-delete-files"] == 0:
		return icetable.OpReplace
	case len(p.change.Remove) == 0 && p.counts["added-delete-files"] == 0:
		return icetable.OpAppend
	case p.counts["added-data-files"] == 0:
		return icetable.OpDelete
	}
	return icetable.OpOverwrite
}
