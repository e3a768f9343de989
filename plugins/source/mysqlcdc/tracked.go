package mysqlcdc

import (
	"encoding/json"
	"fmt"
	"sort"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"nexus/plugins/internal/binlog"
	"nexus/plugins/internal/format"
	"nexus/sdk"
	"nexus/table"
)

// tracked is one version of a captured table.
type tracked struct {
	memo
	// stored has the layout's columns, and shown those that the sinks know.
	stored, shown *table.Table
	decoder       *binlog.Decoder
	// spans place the rows in the decoder.
	spans []span
	// inTransaction counts the rows of the current transaction, and repeated those of them that are
	// still to be dropped because an earlier attempt emitted them.
	inTransaction, repeated int
	lastChange              time.Time
}

func (s *source) track(shown *table.Table) (*tracked, error) {
	t := &tracked{shown: shown}
	if err := json.Unmarshal(shown.Memo, &t.memo); err != nil || t.Layout == nil {
		return nil, sdk.Stale(fmt.Errorf("the saved table %s is not one of MySQL-CDC", shown.Name))
	}
	t.stored = &table.Table{Definition: t.Layout.Definition(s.Narrow)}
	t.decoder = s.server.NewDecoder(t.Layout, t.stored)
	return t, nil
}

// show turns stored rows into those that the sinks know. They differ where a schema change was not passed on.
func (t *tracked) show(b table.Batch) (table.Batch, error) {
	arrays := make([]arrow.Array, len(t.shown.Columns))
	for i, c := range t.shown.Columns {
		from := i
		if i >= len(t.stored.Columns) || t.stored.Columns[i].Identity() != c.Identity() {
			from = findColumn(t.stored.Columns, c.Identity())
		}
		switch {
		case from < 0:
			arrays[i] = array.MakeArrayOfNull(memory.DefaultAllocator, c.Type.Arrow(), b.Len())
		case t.stored.Columns[from].Type.Equal(c.Type):
			arrays[i] = b.Rows.Column(from)
		default:
			cast, row, err := format.Cast(b.Vector(from), c.Type)
			if err != nil {
				return b, sdk.BadRowOf(b, row, fmt.Errorf("column %s has a new type, and the sinks were not told: %w; "+
					"set schema-changes.enabled = true, and run with --fresh", c.Name, err))
			}
			arrays[i] = cast
		}
	}
	b.Table, b.Rows = t.shown, table.NewBatch(t.shown, arrays, b.Len()).Rows
	return b, nil
}

var metadata = []table.Column{
	{Name: "EventTime", Type: table.Of(table.BigInt)}, {Name: "SourceTimestamp", Type: table.Of(table.BigInt)}, {Name: "Delay", Type: table.Of(table.BigInt)},
	{Name: "BinlogFile", Type: table.Of(table.String)}, {Name: "BinlogPos", Type: table.Of(table.BigInt)}, {Name: "Gtid", Type: table.Of(table.String)},
}

// span is the rows of one event, which end before the row end.
type span struct {
	end            int
	file           string
	offset, second int64
	transaction    fmt.Stringer
}

// origins is the table.Meta of a batch. Copied rows have no spans.
type origins struct {
	table table.Name
	spans []span
	read  time.Time
}

func (o origins) spanOf(row int) *span {
	return &o.spans[sort.Search(len(o.spans), func(i int) bool { return o.spans[i].end > row })]
}

func (o origins) Origin(row int) string {
	if o.spans == nil {
		return "a row of " + o.table.String()
	}
	return fmt.Sprintf("a change of %s at %s:%d", o.table, o.spanOf(row).file, o.spanOf(row).offset)
}

func (o origins) AppendMetadata(to *table.Builder, key string, row int) {
	s, millis := &span{}, o.read.UnixMilli()
	if o.spans != nil {
		s = o.spanOf(row)
		millis = s.second * 1000
	}
	switch {
	case key == "EventTime", key == "SourceTimestamp":
		to.Int(millis)
	case key == "Delay":
		to.Int(max(o.read.UnixMilli()-millis, 0))
	case o.spans == nil, key == "Gtid" && s.transaction.String() == "":
		to.Null()
	case key == "BinlogFile":
		to.String(s.file)
	case key == "BinlogPos":
		to.Int(s.offset)
	default:
		to.String(s.transaction.String())
	}
}
