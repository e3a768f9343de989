package parquetfile

import (
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

var errLevels = errors.New("the parts of a nested value do not agree")

// nestedColumn puts a list, a map or a row together from the levels of its leaves, as in the Dremel paper.
type nestedColumn struct {
	as    arrow.DataType
	level file.LevelInfo
	parts []*nestedColumn

	// A leaf has the levels of the last read. Past their ends are those repetitions of the next that are decoded already.
	leaf                     *flatColumn
	definitions, repetitions []uint32
	ahead                    int
}

// nested returns nil for a column that needs arrow-go's reader.
func (r *Reader) nested(group int, field pqarrow.SchemaField) (_ *nestedColumn, err error) {
	c := &nestedColumn{as: field.Field.Type, level: field.LevelInfo}
	if len(field.Children) == 0 {
		if c.leaf, err = r.flat(group, field); c.leaf == nil {
			return nil, err
		}
		return c, nil
	}
	if id := c.as.ID(); id != arrow.LIST && id != arrow.MAP && id != arrow.STRUCT {
		return nil, nil
	}
	for _, child := range field.Children {
		part, err := r.nested(group, child)
		if part == nil {
			return nil, err
		}
		c.parts = append(c.parts, part)
	}
	return c, nil
}

func (c *nestedColumn) close() {
	if c.leaf != nil {
		c.leaf.close()
	}
	for _, part := range c.parts {
		part.close()
	}
}

func (c *nestedColumn) read(rows int) (arrow.Array, error) {
	data, err := c.assemble(rows)
	if err != nil {
		return nil, err
	}
	return array.MakeFromData(data), nil
}

func (c *nestedColumn) assemble(rows int) (_ arrow.ArrayData, err error) {
	if c.leaf != nil {
		if err := c.readLeaf(rows); err != nil {
			return nil, err
		}
		valid, places, _ := c.places(c, c.level.DefLevel, false)
		return c.leaf.finish(valid, places, rows), nil
	}
	parts := make([]arrow.ArrayData, len(c.parts))
	for i, part := range c.parts {
		if parts[i], err = part.assemble(rows); err != nil {
			return nil, err
		}
	}
	first, isList, present := c, c.as.ID() != arrow.STRUCT, c.level.DefLevel
	for first.leaf == nil {
		first = first.parts[0]
	}
	if isList {
		present-- // its own level is that of a list with elements
	}
	valid, places, offsets := c.places(first, present, isList)
	buffers, length := []*memory.Buffer{memory.NewBufferBytes(valid)}, places
	if isList {
		buffers, length = append(buffers, memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(offsets))), int(offsets[places])
	}
	if slices.ContainsFunc(parts, func(part arrow.ArrayData) bool { return part.Len() != length }) {
		return nil, errLevels
	}
	return array.NewData(c.as, places, buffers, parts, places-bitutil.CountSetBits(valid, 0, places), 0), nil
}

// places goes through a leaf's levels for those that start a value of c, which is NULL below the level present.
func (c *nestedColumn) places(leaf *nestedColumn, present int16, isList bool) (valid []byte, count int, offsets []int32) {
	atLeast := func(level uint32, least int16) int { return int(uint32(int32(least)-1-int32(level)) >> 31) }
	starts, elements := c.level.RepLevel+1, int32(0)
	valid = make([]byte, bitmapBytes(len(leaf.definitions)+1))
	if isList {
		starts, offsets = c.level.RepLevel, make([]int32, len(leaf.definitions)+1)
	}
	for i, definition := range leaf.definitions {
		repetition := leaf.repetitions[i]
		isNew := atLeast(definition, c.level.RepeatedAncestorDefLevel) &^ atLeast(repetition, starts)
		valid[uint(count)/8] |= byte(isNew&atLeast(definition, present)) << (uint(count) % 8)
		if count += isNew; isList {
			elements += int32(atLeast(definition, c.level.DefLevel) &^ atLeast(repetition, starts+1))
			offsets[count] = elements
		}
	}
	if isList {
		offsets = offsets[:count+1]
	}
	return valid[:bitmapBytes(count)], count, offsets
}

// readLeaf reads levels and values up to the start of the row after some.
func (c *nestedColumn) readLeaf(rows int) error {
	const block = 1024
	leaf, end := c.leaf, len(c.repetitions)
	c.repetitions = append(c.repetitions[:0], c.repetitions[end:end+c.ahead]...)[:0]
	c.definitions = c.definitions[:0]
	for leaf.begin(rows); leaf.left > 0 || leaf.later > 0 || rows > 0; {
		if leaf.left <= 0 {
			if err := leaf.nextPage(); err != nil {
				return err
			}
			continue
		}
		start := len(c.repetitions)
		if c.ahead == 0 {
			c.ahead = min(block, leaf.left)
			if c.repetitions = slices.Grow(c.repetitions, c.ahead); leaf.mostRepeated > 0 {
				leaf.repetitions.read(c.repetitions[start : start+c.ahead])
			}
		}
		n := 0
		for _, repetition := range c.repetitions[start : start+c.ahead] {
			if rows -= int((repetition - 1) >> 31); rows < 0 {
				break
			}
			n++
		}
		c.repetitions, c.definitions = c.repetitions[:start+n], slices.Grow(c.definitions, n)[:start+n]
		if c.ahead, leaf.left = c.ahead-n, leaf.left-n; leaf.mostDefinition > 0 {
			leaf.definitions.read(c.definitions[start:])
		}
		count := 0
		for i, definition := range c.definitions[start:] {
			if definition > uint32(leaf.mostDefinition) || c.repetitions[start+i] > uint32(leaf.mostRepeated) {
				return errLevels
			}
			count += int((uint32(leaf.mostDefinition) - 1 - definition) >> 31)
		}
		if err := leaf.appendValues(count); err != nil || rows < 0 {
			return err
		}
		if len(c.definitions) > maxBatchBytes/8 {
			return errBatchSize
		}
	}
	return nil
}
