package iceberg

import (
	"slices"
	"time"

	"nexus/plugins/internal/icebergcatalog"
	"nexus/sdk"
)

// Options are the options of the Iceberg source.
type Options struct {
	Catalog icebergcatalog.Options `inline:"true"`
	TableOptions
	Tables        []TableOptions `option:"table_list" summary:"true" doc:"Several tables, each a block of the options from namespace to here. What a block leaves out, it takes from the plugin's."`
	CaseSensitive bool           `option:"case_sensitive" doc:"Match the columns of schema by their exact names."`
	Interval      time.Duration  `option:"increment.scan-interval" default:"2000" unit:"ms" min:"1" tuning:"true" doc:"How often a stream looks for new snapshots."`

	_ struct{} `refused:"where_clause" doc:"write query = \"select * from t where ...\""`
}

// TableOptions say what is read of one table.
type TableOptions struct {
	sdk.Written
	Namespace string      `option:"namespace" default:"default" doc:"The table's namespace, or database."`
	Table     string      `option:"table" doc:"The table."`
	Schema    *sdk.Schema `option:"schema" summary:"true" doc:"The columns to read, in order. Values are converted exactly to its types."`
	Query     string      `option:"query" doc:"A SELECT from the table, as for the Sql transform."`
	Ref       string      `option:"branch" alias:"tag" doc:"A branch or tag to read in place of main."`

	Snapshot  int64  `option:"use_snapshot_id" alias:"useSnapshotId" doc:"BATCH: read the table as it was at this snapshot."`
	AsOf      int64  `option:"use_snapshot_timestamp" alias:"useSnapshotTimestamp" doc:"BATCH: read it as it was at this time, in milliseconds since 1970."`
	Start     int64  `option:"start_snapshot_id" alias:"startSnapshotId" doc:"BATCH: read what came after this snapshot. FROM_SNAPSHOT_ID: start with it."`
	StartTime int64  `option:"start_snapshot_timestamp" alias:"startSnapshotTimestamp" doc:"BATCH and FROM_SNAPSHOT_TIMESTAMP: read the snapshots from this time on."`
	End       int64  `option:"end_snapshot_id" alias:"endSnapshotId" doc:"BATCH: the last snapshot to read."`
	Strategy  string `option:"stream_scan_strategy" alias:"streamScanStrategy" default:"FROM_LATEST_SNAPSHOT" enum:"TABLE_SCAN_THEN_INCREMENTAL,FROM_LATEST_SNAPSHOT,FROM_EARLIEST_SNAPSHOT,FROM_SNAPSHOT_ID,FROM_SNAPSHOT_TIMESTAMP" doc:"STREAMING: read all rows first, or start with what that snapshot added."`
	Changelog bool   `option:"changelog" doc:"Emit the rows that a snapshot deletes or overwrites as deletes. Otherwise such a snapshot stops the job."`
}

const (
	scanFirst, fromLatest = "TABLE_SCAN_THEN_INCREMENTAL", "FROM_LATEST_SNAPSHOT"
	fromID, fromTime      = "FROM_SNAPSHOT_ID", "FROM_SNAPSHOT_TIMESTAMP"

	snapshotOption, asOfOption              = "use_snapshot_id", "use_snapshot_timestamp"
	startOption, startTimeOption, endOption = "start_snapshot_id", "start_snapshot_timestamp", "end_snapshot_id"
	strategyOption                          = "stream_scan_strategy"
)

func (o *TableOptions) check(env sdk.Env) (problems sdk.Problems) {
	if o.Table == "" {
		problems = append(problems, o.At("table").Errorf("Iceberg needs a table").Suggest("add table, or table_list"))
	}
	for _, option := range []string{"table", "comment", "constraintKeys"} {
		if o.Schema != nil && o.Schema.Has(option) {
			env.Warn(o.Schema.At(option).Warnf("%q has no effect: the catalog describes the table", option))
		}
	}
	written := func(options ...string) []string {
		return slices.DeleteFunc(options, func(option string) bool { return !o.Has(option) })
	}
	for _, rivals := range [][]string{written(snapshotOption, asOfOption, startOption, startTimeOption), written(snapshotOption, asOfOption, endOption)} {
		if len(rivals) > 1 {
			return append(problems, o.At(rivals[1]).Errorf("%s and %s each say which snapshots to read", rivals[0], rivals[1]).Suggest("remove one"))
		}
	}
	if !env.Streaming {
		if o.Has(strategyOption) {
			env.Warn(o.At(strategyOption).Warnf("%q has no effect in a BATCH job", strategyOption))
		}
		return problems
	}
	for _, option := range written(snapshotOption, asOfOption, endOption) {
		problems = append(problems, o.At(option).Errorf("%s is for a BATCH job", option).Suggest("remove it, or set job.mode = BATCH"))
	}
	for strategy, option := range map[string]string{fromID: startOption, fromTime: startTimeOption} {
		if o.Strategy == strategy && !o.Has(option) {
			problems = append(problems, o.At(strategyOption).Errorf("%s needs %s", strategy, option).Suggest("add it"))
		} else if o.Strategy != strategy && o.Has(option) {
			problems = append(problems, o.At(option).Errorf("a stream starts there only with %s = %s", strategyOption, strategy).Suggest("add that"))
		}
	}
	return problems
}
