package jdbc

import (
	"nexus/plugins/internal/database"
	"nexus/plugins/internal/jdbc"
	"nexus/sdk"
)

// Options are the options of the Jdbc sink.
type Options struct {
	sdk.Written
	Connection jdbc.Options `inline:"true"`
	Query      string       `option:"query" placeholders:"tables" doc:"A statement with a ? for each column, in place of a generated one."`
	Generate   bool         `option:"generate_sink_sql" doc:"Write to database and table by column names. That is also what happens whenever there is no query."`
	Database   string       `option:"database" placeholders:"tables" doc:"The target's database. By default the URL's, or else the source's."`
	Table      string       `option:"table" placeholders:"tables" doc:"The target, in PostgreSQL also as schema.table. By default the source table's name."`
	Prefix     string       `option:"tablePrefix" doc:"Goes before that name."`
	Suffix     string       `option:"tableSuffix" doc:"Goes after it."`
	Keys       []string     `option:"primary_keys" placeholders:"tables" doc:"The columns by which rows are updated and deleted. By default the source's key."`
	PerTable   *struct {
		Keys *sdk.Value `option:"primary_keys" doc:"A block of \"pattern for a table's name\" = [columns]. The first that matches replaces primary_keys."`
	} `option:"multi_table_config" doc:"Settings for some of the tables."`
	Case    string `option:"field_ide" default:"ORIGINAL" enum:"ORIGINAL,UPPERCASE,LOWERCASE" doc:"The letter case of the target's table and column names."`
	Upsert  bool   `option:"enable_upsert" default:"true" doc:"With false, rows that are no changelog are inserted, and a key that is there already is an error."`
	Exactly bool   `option:"is_exactly_once" default:"true" doc:"With false, rows without a key are written at once, and a resume may repeat some."`
	SkipBad bool   `option:"skip_refused_rows" doc:"Skip and count rows that the target cannot hold."`

	database.SaveModes
	Indexes bool `option:"create_index" default:"true" doc:"Give a created table the source's indexes besides its key."`

	BatchSize int `option:"batch_size" tuning:"true" doc:"No effect: rows are written as they come."`

	_ struct{} `inert:"batch_interval_ms,use_copy_statement,auto_commit" doc:"rows are written as they come, by the fastest way that is exact"`
	_ struct{} `inert:"max_retries,max_commit_attempts" doc:"a write is repeated for three times connection_check_timeout_sec"`
	_ struct{} `inert:"xa_data_source_class_name,transaction_timeout_sec" doc:"exactly once needs no XA"`
	_ struct{} `inert:"support_upsert_by_query_primary_key_exist,is_primary_key_updated,support_upsert_by_insert_only" doc:"upserts and changes of a key always work"`
	_ struct{} `inert:"oracle_insert_mode" doc:"it is for Oracle"`
	_ struct{} `refused:"table_options" doc:"create the table yourself"`
	_ struct{} `refused:"use_kerberos,kerberos_principal,kerberos_keytab_path,krb5_path" doc:"log in with username and password"`
}

// keyRule is one entry of multi_table_config.primary_keys.
type keyRule struct {
	tables sdk.Pattern
	names  []string
}

func (o *Options) check(env sdk.Env) (rules []keyRule, _ error) {
	var problems sdk.Problems
	if o.Query == "" && !o.Generate && o.Table == "" {
		problems = append(problems, o.At("table").Errorf("Jdbc needs a target").Suggest("add table, generate_sink_sql = true, or a query"))
	}
	problems.Add(o.At("data_save_mode"), o.CheckModes(o.Written, env))
	if o.BatchSize != 0 {
		env.Warn(o.At("batch_size").Warnf(`"batch_size" has no effect: rows are written as they come`))
	}
	for _, option := range []string{"table", "tablePrefix", "tableSuffix", "field_ide", "schema_save_mode", "create_index"} {
		if o.Query != "" && o.Has(option) {
			env.Warn(o.At(option).Warnf("%q has no effect beside a query", option))
		}
	}
	if o.PerTable != nil && o.PerTable.Keys != nil {
		for _, f := range o.PerTable.Keys.Fields {
			rule := keyRule{names: []string{f.Value.Text}}
			for _, item := range f.Value.Items {
				rule.names = append(rule.names, item.Text)
			}
			problems.Add(f.Pos, rule.tables.UnmarshalText([]byte(f.Key)))
			rules = append(rules, rule)
		}
	}
	return rules, problems.Err()
}
