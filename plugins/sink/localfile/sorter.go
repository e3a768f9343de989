package localfile

import (
	"nexus/sdk"
	"nexus/table"
)

// maxSorted is how many bytes of rows wait to be dealt to their partitions. With thousands of
// partitions, dealing each batch alone would give each a row or two at a time.
const maxSorted = 4 << 20

// sorter gathers the rows of one table by partition.
type sorter struct {
	*binding
	batches    []table.Batch
	partitions []*sortedPartition
	byKey      map[string]*sortedPartition
}

type sortedPartition struct {
	folder string
	rows   []table.Place
}

func (s *sorter) add(b table.Batch, rejecter sdk.Rejecter) error {
	keys := b.Keys(s.partitioner.columns)
	var key []byte
	for row := range b.Len() {
		key = keys.Append(key[:0], row)
		p := s.byKey[string(key)]
		if p == nil {
			folder, err := s.partitioner.folder(keys, row)
			if err != nil {
				if err := rejecter.Reject(sdk.BadRowOf(b, row, err)); err != nil {
					return err
				}
				continue
			}
			p = &sortedPartition{folder: folder}
			s.byKey[string(key)], s.partitions = p, append(s.partitions, p)
		}
		p.rows = append(p.rows, table.Place{Batch: int32(len(s.batches)), Row: int32(row)})
	}
	s.batches = append(s.batches, b.Project(s.table, s.columns))
	return nil
}

// deal hands each partition's rows to its file.
func (s *sorter) deal(to func(fileKey, table.Batch) error) error {
	pile := table.NewPile(s.batches)
	for _, p := range s.partitions {
		if len(p.rows) == 0 {
			continue
		}
		if err := to(fileKey{s.output, p.folder}, pile.Take(p.rows)); err != nil {
			return err
		}
		p.rows = nil
	}
	s.batches = nil
	return nil
}
