package localfile

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"nexus/plugins/internal/files"
	"nexus/plugins/internal/format"
	"nexus/sdk"
	"nexus/table"
)

// fileTable is one table of the source, with its files.
type fileTable struct {
	*TableOptions
	*opener
	env   sdk.Env
	where *files.Place

	files         []*file
	byPath        map[string]*file
	partitionKeys []string
	// size is the bytes of all files.
	size      int64
	estimated sync.Once
	// stored are the columns that the files hold. table is what is emitted: those of read_columns,
	// then the partition keys. It is nil if there is neither a schema nor a row to infer one from.
	stored []table.Column
	table  *table.Table
	noted  sync.Map
}

func (t *fileTable) name() string { return t.Schema.TableName(t.env.Output).String() }

// note logs something about the files once, however many of them it is true of.
func (t *fileTable) note(topic, message string) {
	if _, repeated := t.noted.LoadOrStore(topic, true); !repeated {
		t.env.Log.Warn(message)
	}
}

func (t *fileTable) describe(ctx context.Context) (err error) {
	switch {
	case t.Schema.HasColumns():
		if t.stored, err = t.Schema.Declared(); err != nil {
			return err
		}
	case t.wholeLines():
		t.stored = []table.Column{{Name: "content", Type: table.Of(table.String)}}
	}
	if t.env.Offline {
		return t.describeOffline(ctx)
	}
	if err := t.connect(ctx); err != nil {
		return err
	}
	if t.files, t.partitionKeys, err = t.list(); err != nil {
		return err
	}
	t.byPath, t.size = make(map[string]*file, len(t.files)), 0
	for _, f := range t.files {
		t.byPath[f.path], t.size = f, t.size+f.Size
	}
	if t.Format == parquetFormat {
		err = t.readFooters(ctx)
	} else if t.stored == nil {
		t.stored, err = t.infer(ctx)
	}
	if err != nil {
		return err
	}
	if len(t.files) == 0 || len(t.stored) == 0 {
		t.env.Warn(t.At("path").Warnf("%s holds no data to read", t.Path).Suggest("check path and file_filter_pattern"))
	}
	if len(t.stored) == 0 {
		t.files = nil
		return nil
	}
	if err := t.build(); err != nil {
		return err
	}
	var rows int64
	for _, f := range t.files {
		for _, group := range f.rowGroups {
			rows += group.Rows
		}
	}
	if rows > 0 {
		t.env.Meters.Estimate(t.table.Name, rows)
	}
	return nil
}

func (t *fileTable) connect(ctx context.Context) (err error) {
	t.opener = &opener{ctx: context.WithoutCancel(ctx)}
	t.system, err = t.where.Connect(ctx)
	return err
}

// describeOffline opens no file. It lists them if it can, because partition folders add columns.
func (t *fileTable) describeOffline(ctx context.Context) error {
	if t.stored == nil {
		return sdk.ErrOffline
	}
	if t.Partitions {
		err := sdk.ErrOffline
		if !t.where.Remote() && t.connect(ctx) == nil {
			_, t.partitionKeys, err = t.list()
		}
		if err != nil && filepath.Ext(t.Path) == "" { // for --connect to report
			return sdk.ErrOffline
		}
	}
	return t.build()
}

func (t *fileTable) build() error {
	columns := slices.Clone(t.stored)
	for _, key := range t.partitionKeys {
		if !slices.ContainsFunc(columns, func(c table.Column) bool { return c.Name == key }) {
			columns = append(columns, table.Column{Name: key, Type: table.Of(table.String)})
		}
	}
	whole, err := t.Schema.Build(t.env.Output, columns)
	if t.table = whole; err != nil {
		return err
	}
	if t.ReadColumns != nil {
		chosen, err := sdk.Columns(whole, t.ReadColumns, t.At("read_columns"))
		if err != nil {
			return err
		}
		for i := len(t.stored); i < len(columns); i++ {
			if !slices.Contains(chosen, i) {
				chosen = append(chosen, i)
			}
		}
		t.table = whole.Project(chosen, nil)
	}
	if t.Format == csvFormat || t.Format == textFormat {
		if _, err := format.NewDelimitedDecoder(t.writtenDialect(), format.InOrder(len(t.table.Columns)), table.NewRows(t.table)); err != nil {
			return t.At("schema").Errorf("%v", err)
		}
	}
	return nil
}

// withPartition fills the columns that a file's folders give and the file itself does not.
func (t *fileTable) withPartition(b table.Batch, f *file) (table.Batch, error) {
	if len(f.partition) == 0 {
		return b, nil
	}
	arrays := slices.Clone(b.Rows.Columns())
	for key, value := range f.partition {
		c := t.table.Index(key)
		if c < 0 || arrays[c].NullN() < b.Len() {
			continue
		}
		var err error
		if arrays[c], err = repeated(value, t.table.Columns[c].Type, b.Len()); err != nil {
			return b, fmt.Errorf("%s: the folder of column %q: %w", f.path, key, err)
		}
	}
	filled := table.NewBatch(t.table, arrays, b.Len())
	filled.Meta = b.Meta
	return filled, nil
}

func repeated(text string, t table.Type, count int) (arrow.Array, error) {
	one := table.NewBuilder(table.Of(table.Bytes))
	one.String(text)
	value, _, err := format.Cast(new(table.View(one.Type, one.Finish())), t)
	if err != nil {
		return nil, err
	}
	b, v := table.NewBuilder(t), table.View(t, value)
	for range count {
		b.Copy(&v, 0)
	}
	return b.Finish(), nil
}

// match returns where each column is among a file's names, or -1. A name that no column has exactly
// may differ in case and separators.
func match(columns []table.Column, names []string) ([]int, error) {
	exact, loose := map[string][]int{}, map[string][]int{}
	wanted := make(map[string]bool, len(columns))
	for _, c := range columns {
		wanted[c.Name] = true
	}
	for i, name := range names {
		if exact[name] = append(exact[name], i); !wanted[name] {
			loose[sdk.Fold(name)] = append(loose[sdk.Fold(name)], i)
		}
	}
	places := make([]int, len(columns))
	for i, c := range columns {
		found := exact[c.Name]
		if found == nil {
			found = loose[sdk.Fold(c.Name)]
			delete(loose, sdk.Fold(c.Name))
		}
		if len(found) > 1 {
			return nil, fmt.Errorf("two columns could be %q; rename one", c.Name)
		}
		places[i] = append(found, -1)[0]
	}
	return places, nil
}
