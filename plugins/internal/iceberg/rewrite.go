package iceberg

import (
	ice "github.com/apache/iceberg-go"

	"nexus/table"
)

// rewrite is data files of one partition, and the files that take their live rows, in order.
type rewrite struct {
	from []*File
	dead []Positions
	to   []ice.DataFile
}

// run reads the current schema, and writes the given one. reshape may be nil if they are the same.
func (r *rewrite) run(v *Version, schema *ice.Schema, settings Settings, reshape func(table.Batch) (table.Batch, error)) error {
	p, err := NewProjection(v.Name, v.Meta.CurrentSchema().Fields())
	if err != nil {
		return err
	}
	layout, err := NewLayout(v.Name, schema.Fields(), settings)
	if err != nil {
		return err
	}
	out := &stream{version: v, layout: layout, partition: r.from[0].Partition}
	defer out.abandon()
	var fitter *Fitter
	write := func(b table.Batch) (err error) {
		if reshape != nil {
			b, err = reshape(b)
		}
		if err == nil && fitter == nil {
			fitter, err = layout.NewFitter(b.Table, Names{CaseSensitive: true})
		}
		if err == nil {
			b, err = fitter.fitAll(b)
		}
		if err != nil {
			return err
		}
		return out.write(b)
	}
	for i, f := range r.from {
		if r.dead[i].Count() == f.Rows {
			continue
		}
		if err := v.Read(f, p, Whole, func(rows Rows) error { return write(rows.Pick(r.dead[i], false)) }); err != nil {
			return err
		}
	}
	err = out.close()
	r.to = out.files
	return err
}

// moveDeletes adds to dead the new places of the rows that later deletes take from the old files.
func (r *rewrite) moveDeletes(v *Version, later *Deletes, dead deadRows) error {
	var to []*File
	for _, f := range r.to {
		to = append(to, newFile(f, nil))
	}
	var position int64 // of the next live row, in to[0]
	for i, f := range r.from {
		gone, err := later.Dead(v, f)
		if err != nil {
			return err
		}
		if gone == nil {
			position += f.Rows - r.dead[i].Count()
			continue
		}
		for row := range f.Rows {
			if r.dead[i].Has(row) {
				continue
			}
			for position >= to[0].Rows {
				position, to = position-to[0].Rows, to[1:]
			}
			if gone.Has(row) {
				dead[to[0]] = append(dead[to[0]], position)
			}
			position++
		}
	}
	return nil
}

// RewriteAll returns a change that puts a branch's rows into new files of another schema. reshape gets
// batches of the current schema, and returns batches whose columns are named as in the new one.
func (v *Version) RewriteAll(branch string, schema *ice.Schema, settings Settings, reshape func(table.Batch) (table.Batch, error)) (*Change, error) {
	live, err := v.Live(v.Head(branch))
	if err != nil {
		return nil, err
	}
	change, deletes := &Change{Schema: schema, Remove: live}, v.NewDeletes(live)
	for _, files := range byPartition(Select(live, (*File).IsData)) {
		job := rewrite{from: files, dead: make([]Positions, len(files))}
		for i := 0; i < len(files) && err == nil; i++ {
			job.dead[i], err = deletes.Dead(v, files[i])
		}
		if err == nil {
			err = job.run(v, schema, settings, reshape)
		}
		if change.Add = append(change.Add, job.to...); err != nil {
			v.Remove(PathsOf(change.Add)...)
			return nil, err
		}
	}
	change.Scratch = PathsOf(change.Add)
	return change, nil
}
