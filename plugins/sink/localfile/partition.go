package localfile

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"nexus/plugins/internal/files"
	"nexus/plugins/internal/scalar"
	"nexus/sdk"
	"nexus/table"
)

// maxNameLength is what common file systems allow for one part of a path.
const maxNameLength = 255

// partitioner names the subfolder of a row.
type partitioner struct {
	columns    []int
	keys       []string
	printers   []scalar.Printer
	expression string
}

func newPartitioner(t *table.Table, o *Options) (*partitioner, error) {
	if len(o.PartitionBy) == 0 {
		return nil, nil
	}
	columns, err := sdk.Columns(t, o.PartitionBy, o.At("partition_by"))
	if err != nil {
		return nil, err
	}
	p := &partitioner{columns: columns, expression: o.PartitionPath}
	for i, c := range columns {
		column := t.Columns[c]
		if column.Type.Nested() {
			return nil, o.At("partition_by").Errorf("column %q is %s, which cannot name a folder", column.Name, column.Type).Suggest("choose a plain column")
		}
		p.keys = append(p.keys, string(files.AppendEscaped(nil, []byte(column.Name))))
		p.printers = append(p.printers, scalar.NewPrinter(column.Type, scalar.Style{}))
		if o.PartitionPath == "" {
			p.expression += fmt.Sprintf("${k%d}=${v%d}/", i, i)
		} else if !o.KeepPartition && !strings.Contains(p.expression, fmt.Sprintf("${v%d}", i)) {
			return nil, o.At("partition_dir_expression").Errorf("column %q would be in neither the folders nor the files", column.Name).
				Suggest("add ${v%d}, or set is_partition_field_write_in_file = true", i)
		}
	}
	if trial := p.expand(p.keys); strings.Contains(trial, "${") || !filepath.IsLocal(trial) {
		return nil, o.At("partition_dir_expression").Errorf("%q is not a subfolder made of the partition columns", p.expression).
			Suggest("use ${k0} to ${k%d} and ${v0} to ${v%[1]d}", len(columns)-1)
	}
	return p, nil
}

func (p *partitioner) expand(values []string) string {
	return sdk.Expand(p.expression, func(name string) (string, bool) {
		i, err := strconv.Atoi(name[1:])
		switch {
		case err != nil || i >= len(values):
			return "", false
		case name[0] == 'k':
			return p.keys[i], true
		}
		return values[i], true
	})
}

// folder returns the subfolder of one row.
func (p *partitioner) folder(keys table.Keys, row int) (string, error) {
	values := make([]string, len(keys))
	for i := range keys {
		if values[i] = files.NullPartition; !keys[i].IsNull(row) {
			values[i] = string(files.AppendEscaped(nil, p.printers[i](nil, &keys[i], row)))
		}
	}
	folder := p.expand(values)
	for name := range strings.SplitSeq(folder, "/") {
		if len(name) > maxNameLength {
			return "", fmt.Errorf("the partition %s is too long for a folder's name; partition by another column", scalar.Quote([]byte(name)))
		}
	}
	return filepath.Join(".", folder), nil
}
