package clickhouse

import (
	"fmt"
	"slices"
	"strings"

	"nexus/plugins/internal/clickhouse"
	"nexus/plugins/internal/database"
	"nexus/sdk"
	"nexus/table"
)

// window is how many inserts a created table remembers. Only the few that were under way are ever repeated.
const window = 1000

func define(server *clickhouse.Server, c table.Column) string {
	definition := clickhouse.Quote(c.Name) + " " + server.Declare(c)
	if c.Comment != "" {
		definition += " COMMENT " + clickhouse.Literal(c.Comment)
	}
	return definition
}

// create spells the CREATE TABLE of a binding.
func (s *sink) create(server *clickhouse.Server, b *binding) (string, error) {
	if s.Template != "" {
		return s.fillTemplate(server, b)
	}
	var columns []string
	for _, c := range b.want.Columns {
		if columns = append(columns, define(server, c)); b.upserts && (c.Name == clickhouse.VersionColumn || c.Name == clickhouse.DeletedColumn) {
			return "", s.At("table").Errorf("table %s has a column %s, and Nexus needs that name", b.source.Name, c.Name).Suggest("rename it with FieldRename")
		}
	}
	engine, order, settings := "MergeTree()", "tuple()", ""
	if key := b.want.PrimaryKey.Names(); len(key) > 0 {
		order = "(" + clickhouse.List(clickhouse.Quote, key) + ")"
	}
	if b.upserts {
		columns = append(columns, clickhouse.VersionColumn+" UInt64", clickhouse.DeletedColumn+" UInt8")
		if engine = "ReplacingMergeTree(" + clickhouse.VersionColumn + ")"; server.Since(23, 2) {
			engine = "ReplacingMergeTree(" + clickhouse.VersionColumn + ", " + clickhouse.DeletedColumn + ")"
		}
	} else if server.Deduplicates() {
		settings = fmt.Sprint(" SETTINGS non_replicated_deduplication_window = ", window)
	}
	if b.want.Comment != "" && server.Since(21, 6) {
		settings += " COMMENT " + clickhouse.Literal(b.want.Comment)
	}
	return fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s) ENGINE = %s ORDER BY %s%s", clickhouse.Path(b.want.Name), strings.Join(columns, ", "), engine, order, settings), nil
}

// fillTemplate gives a bare name in the list of columns its type, and puts the columns that are not listed for ${rowtype_fields}.
func (s *sink) fillTemplate(server *clickhouse.Server, b *binding) (string, error) {
	const others = "${rowtype_fields}"
	if _, err := database.ExpandSQL("${table_full_name}", b.want, s.At("save_mode_create_template")); err != nil {
		return "", err
	}
	comment := clickhouse.Literal(b.want.Comment)
	values := map[string]string{
		"database": b.want.Name.Database, "table": b.want.Name.Table, "table_name": b.want.Name.Table, "comment": comment[1 : len(comment)-1],
		"rowtype_primary_key": clickhouse.List(clickhouse.Quote, b.want.PrimaryKey.Names()),
		"rowtype_unique_key":  clickhouse.List(clickhouse.Quote, slices.Concat(b.want.UniqueKeys()...)),
	}
	sql := sdk.Expand(strings.TrimRight(s.Template, "; \t\r\n"), func(name string) (string, bool) { return values[name], name != "rowtype_fields" })
	head, rest, hasColumns := strings.Cut(sql, "(")
	if !hasColumns || !strings.Contains(s.Template, others) && strings.Contains(strings.ToUpper(head), " AS ") {
		return sql, nil
	}
	written, tail := clickhouse.CutList(rest)
	var columns []string
	listed := map[string]bool{}
	for _, item := range written {
		name, declared := clickhouse.CutName(item + " ")
		if i := b.want.Index(name); i >= 0 && declared == "" {
			item = define(server, b.want.Columns[i])
		}
		if item != "" && (!listed[name] || declared != "") {
			columns, listed[name] = append(columns, item), true
		}
	}
	if at := slices.Index(columns, others); at >= 0 {
		var definitions []string
		for _, c := range b.want.Columns {
			if !listed[c.Name] {
				definitions = append(definitions, define(server, c))
			}
		}
		columns = slices.Replace(columns, at, at+1, definitions...)
	}
	return head + "(" + strings.Join(columns, ", ") + tail, nil
}
