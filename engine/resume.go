package engine

import (
	"fmt"
	"maps"
	"slices"

	"nexus/engine/checkpoint"
	"nexus/sdk"
	"nexus/table"
)

// reconcile fits a saved record to the job as it is now. It refuses an edit after which rows would
// be lost or doubled. dropped names what the job no longer has.
func (p *pipeline) reconcile(record *checkpoint.Record) (dropped []string, err error) {
	if err := p.checkEdits(record); err != nil {
		return nil, sdk.Stale(err)
	}
	sources, sinks := map[string]*checkpoint.Source{}, map[string]*checkpoint.Sink{}
	for _, s := range p.sources {
		if sources[s.id] = record.Sources[s.id]; sources[s.id] == nil {
			sources[s.id] = &checkpoint.Source{Target: s.target}
		}
		sources[s.id].Tables = s.tables()
	}
	for _, s := range p.sinks {
		if sinks[s.id] = record.Sinks[s.id]; sinks[s.id] == nil {
			sinks[s.id] = &checkpoint.Sink{Target: s.target}
		}
	}
	dropped = append(missingFrom(sources, record.Sources), missingFrom(sinks, record.Sinks)...)
	record.Sources, record.Sinks = sources, sinks
	return dropped, nil
}

func missingFrom[V any](now, before map[string]*V) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(before)), func(id string) bool { return now[id] != nil })
}

func (p *pipeline) checkEdits(record *checkpoint.Record) error {
	known := map[string]map[table.Name]bool{}
	added := ""
	for _, s := range p.sources {
		saved := record.Sources[s.id]
		if saved == nil {
			added = s.target
			continue
		}
		if saved.Target != s.target {
			return fmt.Errorf("the source %q read %s, and now reads %s", s.id, saved.Target, s.target)
		}
		known[s.id] = map[table.Name]bool{}
		for _, t := range saved.Tables {
			known[s.id][t.Name] = true
		}
	}
	for id, saved := range record.Sources {
		if known[id] == nil && added != "" {
			return fmt.Errorf("the source %q (%s) is gone, and %s is new, so rows could arrive twice", id, saved.Target, added)
		}
	}
	for id, saved := range record.Sinks {
		if len(saved.Receipts) > 0 && !slices.ContainsFunc(p.sinks, func(s *stage) bool { return s.id == id }) {
			return fmt.Errorf("the sink %s is gone from the job, with rows that it has not published", id)
		}
	}
	for _, in := range p.inputs() {
		saved := record.Sinks[in.sink.id]
		if !known[in.source.id][in.sourceTable] || record.Sources[in.source.id].Rows[in.sourceTable.String()].Moved == 0 && record.Epoch > 0 {
			continue
		}
		if saved == nil || saved.Inputs[in.key].Table == nil {
			return fmt.Errorf("the sink %s would miss the rows of table %s that were read before it was added", in.sink.id, in.table.Name)
		}
		if before := saved.Inputs[in.key].Target; before != in.route.Target {
			return fmt.Errorf("the sink %s sent table %s to %s, and now sends it to %s", in.sink.id, in.table.Name, before, in.route.Target)
		}
	}
	return nil
}
