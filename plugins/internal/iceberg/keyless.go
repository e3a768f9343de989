package iceberg

import (
	"slices"

	ice "github.com/apache/iceberg-go"

	"nexus/table"
)

// In a table without a key, equal rows are interchangeable. So its log has only the rows that were
// taken away, whole, and each of those deletes any one row like it.

// subtraction is a chunk of such rows, and how many of each are still to be found.
type subtraction struct {
	rows    keySet
	wanted  []int
	batches []table.Batch
	bytes   int
}

// subtract follows the log of a table without a key. It returns how many rows matched none.
func (s *superseding) subtract(log *StagedLog) (unmatched int, _ error) {
	p, err := s.keyProjection(log.Key)
	if err != nil {
		return 0, err
	}
	var chunk subtraction
	endChunk := func() error {
		err := s.takeAway(&chunk, p)
		for _, n := range chunk.wanted {
			unmatched += n
		}
		chunk = subtraction{}
		return err
	}
	err = s.Read(log.file(), p, Whole, func(r Rows) error {
		keys := r.Keys(p.Table.All())
		for row := range r.Len() {
			if number := chunk.rows.add(keys, row); number == len(chunk.wanted) {
				chunk.wanted = append(chunk.wanted, 1)
			} else {
				chunk.wanted[number]++
			}
		}
		if chunk.batches, chunk.bytes = append(chunk.batches, r.Batch), chunk.bytes+r.Size(); chunk.bytes+chunk.rows.size() > cacheBytes {
			return endChunk()
		}
		return nil
	})
	if err == nil {
		err = endChunk()
	}
	return unmatched, err
}

func (s *superseding) takeAway(chunk *subtraction, p *Projection) error {
	filter, left := s.NewFilter(covering(chunk.batches), p.Fields), chunk.rows.count()
	deletes := s.NewDeletes(s.live)
	for _, f := range slices.Concat(s.staged, s.live) {
		if left == 0 || f.Content != ice.EntryContentData || !filter.Allows(f) {
			continue
		}
		var dead Positions
		var err error
		if f.manifest != "" { // earlier commits have deleted nothing from a staged file
			dead, err = deletes.Dead(s.Version, f)
		}
		if err != nil {
			return err
		}
		for _, position := range s.dead[f] {
			dead.add(position)
		}
		err = s.probe(f, p, f.Rows, &chunk.rows, func(position int64, number int) {
			if chunk.wanted[number] == 0 || dead.Has(position) {
				return
			}
			s.dead[f] = append(s.dead[f], position)
			if chunk.wanted[number]--; chunk.wanted[number] == 0 {
				left--
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}
