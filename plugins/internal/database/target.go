package database

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"nexus/sdk"
	"nexus/table"
)

// SaveModes are SeaTunnel's options for what a first start does to a target.
type SaveModes struct {
	SchemaMode string `option:"schema_save_mode" default:"CREATE_SCHEMA_WHEN_NOT_EXIST" enum:"CREATE_SCHEMA_WHEN_NOT_EXIST,RECREATE_SCHEMA,ERROR_WHEN_SCHEMA_NOT_EXIST,IGNORE" doc:"What a first start does about the table."`
	DataMode   string `option:"data_save_mode" default:"APPEND_DATA" enum:"APPEND_DATA,DROP_DATA,CUSTOM_PROCESSING,ERROR_WHEN_DATA_EXISTS" doc:"What a first start does about its rows."`
	CustomSQL  string `option:"custom_sql" placeholders:"tables" doc:"For CUSTOM_PROCESSING, a statement to run first."`
}

// The values of the save modes.
const (
	CreateMissing    = "CREATE_SCHEMA_WHEN_NOT_EXIST"
	Recreate         = "RECREATE_SCHEMA"
	IgnoreSchema     = "IGNORE"
	DropData         = "DROP_DATA"
	CustomProcessing = "CUSTOM_PROCESSING"
	NeedEmpty        = "ERROR_WHEN_DATA_EXISTS"
)

// CheckModes reports a custom_sql that is missing or unused.
func (m *SaveModes) CheckModes(written sdk.Written, env sdk.Env) error {
	if custom := m.DataMode == CustomProcessing; custom && m.CustomSQL == "" {
		return written.At("data_save_mode").Errorf("CUSTOM_PROCESSING needs custom_sql").Suggest("add it")
	} else if !custom && m.CustomSQL != "" {
		env.Warn(written.At("custom_sql").Warnf(`"custom_sql" has no effect without data_save_mode = CUSTOM_PROCESSING`))
	}
	return nil
}

// Creates reports whether a missing table is made.
func (m *SaveModes) Creates() bool { return m.SchemaMode == CreateMissing || m.SchemaMode == Recreate }

// Expand fills in the table placeholders.
func Expand(text string, t *table.Table) string {
	return sdk.Expand(text, func(name string) (string, bool) { return sdk.Placeholder(t, name) })
}

// ExpandSQL keeps a name that comes from a source from ending the quotes around it. at is the option's place.
func ExpandSQL(sql string, t *table.Table, at sdk.Pos) (_ string, err error) {
	return sdk.Expand(sql, func(name string) (string, bool) {
		value, ok := sdk.Placeholder(t, name)
		if ok && !plainNames.MatchString(value) {
			err = at.Errorf("${%s} stands for %q, which is not safe inside SQL", name, value).Suggest("write the name out, or use table")
		}
		return value, ok
	}), err
}

var plainNames = regexp.MustCompile(`^[\p{L}\p{N}_$.,]*$`)

// WrittenKey returns the columns that an option lists, in any letter case, or by the names that they once had.
func WrittenKey(written string, t *table.Table) (names []string) {
	for name := range strings.FieldsFuncSeq(Expand(written, t), func(r rune) bool { return r == ',' }) {
		if i := (&Table{Definition: t.Definition}).Find(strings.TrimSpace(name)); i >= 0 {
			name = t.Columns[i].Name
		} else if i := slices.IndexFunc(t.Columns, func(c table.Column) bool { return c.ID == name }); i >= 0 {
			name = t.Columns[i].Name
		}
		names = append(names, name)
	}
	return names
}

// ErrSharedTarget is for a table that is emptied or dropped, when others feed its target too.
var ErrSharedTarget = errors.New("the table was emptied or dropped, and its target has the rows of other tables too; " +
	"set schema-changes.destructive = false, and run with --fresh")
