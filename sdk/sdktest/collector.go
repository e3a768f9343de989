package sdktest

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"nexus/sdk"
	"nexus/table"
)

// Lines spells each row as its kind and its values, by Arrow's own formatting: `+I 1|pear|(null)`.
func Lines(b table.Batch) []string {
	lines := make([]string, b.Len())
	for row := range lines {
		values := make([]string, b.Rows.NumCols())
		for c := range values {
			values[c] = b.Rows.Column(c).ValueStr(row)
		}
		lines[row] = b.Kind(row).Symbol() + " " + strings.Join(values, "|")
	}
	return lines
}

// Collector is a sink that keeps rows in memory, exactly once. Its zero value is ready.
type Collector struct {
	mu        sync.Mutex
	rows      map[string][]string
	tables    map[string]*table.Table
	committed map[sdk.Epoch]bool
}

// CollectOptions are the options of Collector's plugin.
type CollectOptions struct {
	Key []string `option:"key" doc:"The columns to route by."`
}

// Plugin returns the sink "Collect".
func (c *Collector) Plugin() sdk.Plugin {
	return sdk.NewSink("Collect", "Keeps rows in memory.", func(o CollectOptions, _ sdk.Env) (sdk.Sink, error) {
		return collecting{c, o}, nil
	})
}

// Rows returns the committed rows of all tables as Lines spells them: by table, in order of arrival.
func (c *Collector) Rows() (all []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(c.rows)) {
		all = append(all, c.rows[name]...)
	}
	return all
}

// Tables returns the latest version of each table, by name.
func (c *Collector) Tables() map[string]*table.Table {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.tables)
}

type collecting struct {
	*Collector
	CollectOptions
}

func (c collecting) Bind(_ context.Context, t *table.Table) (sdk.Route, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tables == nil {
		c.tables, c.rows, c.committed = map[string]*table.Table{}, map[string][]string{}, map[sdk.Epoch]bool{}
	}
	c.tables[t.Name.String()] = t
	key, err := sdk.Columns(t, c.Key, sdk.Pos{})
	return sdk.Route{Key: key}, err
}

func (c collecting) Begin(context.Context, sdk.WriterID) (sdk.Writer, error) { return staged{}, nil }

func (c collecting) Commit(_ context.Context, epoch sdk.Epoch, receipts [][]byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, receipt := range receipts {
		var rows staged
		if err := json.Unmarshal(receipt, &rows); err != nil || c.committed[epoch] {
			return err
		}
		for name, lines := range rows {
			for _, line := range lines {
				c.rows[name] = append(c.rows[name], string(line))
			}
		}
	}
	if c.committed != nil {
		c.committed[epoch] = true
	}
	return nil
}

func (collecting) Discard(context.Context, sdk.Leftovers) error { return nil }

// staged is a writer whose receipt is its rows.
type staged map[string][][]byte

func (s staged) Write(_ context.Context, b table.Batch) error {
	if !b.Rows.Schema().Equal(b.Table.Arrow()) || b.Kinds != nil && len(b.Kinds) != b.Len() {
		return sdk.Permanent(fmt.Errorf("a batch of %s does not fit its table", b.Table.Name))
	}
	name := b.Table.Name.String()
	for _, line := range Lines(b) {
		s[name] = append(s[name], []byte(line))
	}
	return nil
}

func (s staged) Prepare(context.Context) ([]byte, error) { return json.Marshal(s) }
func (staged) Close() error                              { return nil }
