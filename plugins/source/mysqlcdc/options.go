package mysqlcdc

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"nexus/plugins/internal/database"
	"nexus/plugins/internal/scalar"
	"nexus/sdk"
)

// Options are the options of the MySQL-CDC source.
type Options struct {
	database.Login
	TableNames      []string      `option:"table-names" doc:"The tables, each as database.table."`
	TablePattern    sdk.Pattern   `option:"table-pattern" doc:"In place of table-names, a pattern for database.table. New tables that match are followed too."`
	Databases       []string      `option:"database-names" doc:"Only tables of these databases; by itself, all of their tables."`
	DatabasePattern sdk.Pattern   `option:"database-pattern" doc:"The same as a pattern."`
	TableConfigs    []TableConfig `option:"table-names-config" doc:"Keys for tables that have none."`

	Startup       string `option:"startup.mode" default:"initial" enum:"initial,earliest,latest,specific,timestamp,snapshot-only" doc:"initial copies the tables and then follows them. The next four only follow the binlog, from that place. snapshot-only only copies."`
	StartupTime   int64  `option:"startup.timestamp" min:"0" doc:"For timestamp, milliseconds since 1970."`
	StartupFile   string `option:"startup.specific-offset.file" doc:"For specific, the binlog file."`
	StartupOffset int64  `option:"startup.specific-offset.pos" min:"0" doc:"The position in it at which a transaction begins."`
	StartupGTIDs  string `option:"startup.specific-offset.gtid-set" doc:"For specific, in place of a file: the transactions to leave out."`
	Stop          string `option:"stop.mode" default:"never" enum:"never,latest,specific,timestamp" doc:"Where to stop, once the tables are copied. In a BATCH job, never means latest."`
	StopTime      int64  `option:"stop.timestamp" min:"0" doc:"For timestamp, milliseconds since 1970."`
	StopFile      string `option:"stop.specific-offset.file" doc:"For specific, the binlog file."`
	StopOffset    int64  `option:"stop.specific-offset.pos" min:"0" doc:"The position in it."`

	FollowsSchema bool     `option:"schema-changes.enabled" default:"true" doc:"Pass changes of columns on to the sinks."`
	Destructive   bool     `option:"schema-changes.destructive" doc:"Also drop a target's column or table, or empty it, when the source's is."`
	Include       []string `option:"schema-changes.include" doc:"Pass on only these: add.column, drop.column, modify.column, change.column, or update.columns for all four."`
	Exclude       []string `option:"schema-changes.exclude" doc:"Pass on all but these."`

	ServerID       string        `option:"server-id" tuning:"true" doc:"The id under which the job reads the binlog, or a range of which it takes the first. By default a random one."`
	Zone           string        `option:"server-time-zone" doc:"The server's zone. No value depends on it; one that is not the server's is reported."`
	Narrow         bool          `option:"int_type_narrowing" doc:"Read tinyint(1) as a boolean. A value other than 0 or 1 is then an error."`
	ExactlyOnce    bool          `option:"exactly_once" default:"true" doc:"The copy and the binlog always join exactly."`
	ChunkRows      int           `option:"snapshot.split.size" min:"1" tuning:"true" doc:"The most rows in one chunk of a copy. By default a chunk has about 4 MB."`
	Connections    int           `option:"connection.pool.size" min:"1" tuning:"true" doc:"The most chunks that are read at once. By default the parallelism, but unless that is written, at most 4."`
	ConnectTimeout time.Duration `option:"connect.timeout.ms" default:"30000" min:"1" tuning:"true" doc:"How long one try to connect may take."`
	ConnectRetries int           `option:"connect.max-retries" default:"3" min:"0" tuning:"true" doc:"A job that has run before waits for the server this many times connect.timeout.ms."`
	Format         string        `option:"format" default:"DEFAULT" enum:"DEFAULT" doc:"Rows as columns. For Debezium's JSON, set the format of the sink."`
	Debezium       *sdk.Value    `option:"debezium" doc:"Of Debezium's settings, include.schema.changes and database.ssl.mode are read."`

	_ struct{} `inert:"snapshot.fetch.size,chunk-key.*,sample-sharding.threshold,inverse-sampling.rate,split.*,enable_concurrent_read" doc:"chunks are streamed, and cut by the whole key"`
	_ struct{} `inert:"incremental.parallelism" doc:"a binlog has one reader"`
	_ struct{} `refused:"startup.specific-offset.skip-events,startup.specific-offset.skip-rows" doc:"start where a transaction begins"`
}

// TableConfig is one entry of table-names-config.
type TableConfig struct {
	sdk.Written
	Table string   `option:"table" required:"true" doc:"The table, as database.table."`
	Key   []string `option:"primaryKeys" doc:"Columns that tell its rows apart, which sinks take as its key."`

	_ struct{} `inert:"snapshotSplitColumn" doc:"chunks are cut by the whole key"`
}

const (
	initial, earliest, latest, specific, timestamp, snapshotOnly = "initial", "earliest", "latest", "specific", "timestamp", "snapshot-only"

	addColumn, dropColumn, modifyColumn, changeColumn, allColumns = "add.column", "drop.column", "modify.column", "change.column", "update.columns"
)

func (o *Options) copies() bool { return o.Startup == initial || o.Startup == snapshotOnly }

// follows reports whether a kind of schema change goes on to the sinks.
func (o *Options) follows(change string) bool {
	names := func(list []string) bool { return slices.Contains(list, change) || slices.Contains(list, allColumns) }
	return o.FollowsSchema && (len(o.Include) == 0 || names(o.Include)) && !names(o.Exclude)
}

func (o *Options) check(env sdk.Env) error {
	var problems sdk.Problems
	o.readDebezium(env)
	for mode, written := range map[string]string{"startup": o.Startup, "stop": o.Stop} {
		byGTIDs := mode == "startup" && o.Has("startup.specific-offset.gtid-set")
		for option, needs := range map[string]string{".timestamp": timestamp, ".specific-offset.file": specific, ".specific-offset.pos": specific, ".specific-offset.gtid-set": specific} {
			optional := needs == specific && (byGTIDs || strings.HasSuffix(option, "gtid-set"))
			if option = mode + option; written == needs && !o.Has(option) && !optional {
				problems = append(problems, o.At(mode+".mode").Errorf("%s.mode = %s needs %s", mode, needs, option).Suggest("add it"))
			} else if written != needs && o.Has(option) {
				env.Warn(o.At(option).Warnf("%q has no effect without %s.mode = %s", option, mode, needs))
			}
		}
	}
	for option, millis := range map[string]int64{"startup.timestamp": o.StartupTime, "stop.timestamp": o.StopTime} {
		if millis > 1e9 && millis < 1e11 {
			problems = append(problems, o.At(option).Errorf("%d looks like seconds", millis).Suggest("write milliseconds"))
		}
	}
	kinds := []string{addColumn, dropColumn, modifyColumn, changeColumn, allColumns}
	for option, list := range map[string][]string{"schema-changes.include": o.Include, "schema-changes.exclude": o.Exclude} {
		for _, kind := range list {
			if !slices.Contains(kinds, kind) {
				problems = append(problems, o.At(option).Errorf("there is no schema change %q", kind).Among(kind, kinds))
			}
		}
	}
	if o.Destructive && !o.FollowsSchema {
		env.Warn(o.At("schema-changes.destructive").Warnf(`"schema-changes.destructive" has no effect while schema changes are off`))
		o.Destructive = false
	}
	if !o.ExactlyOnce {
		env.Warn(o.At("exactly_once").Warnf(`"exactly_once = false" has no effect: the copy and the binlog always join exactly`))
	}
	if _, err := scalar.ParseZone(o.Zone); err != nil && o.Has("server-time-zone") {
		problems = append(problems, o.At("server-time-zone").Errorf("%v", err))
	}
	return problems.Sorted().Err()
}

func (o *Options) readDebezium(env sdk.Env) {
	if o.Debezium == nil {
		return
	}
	for _, f := range o.Debezium.Fields {
		switch f.Key {
		case "include.schema.changes":
			if !o.Has("schema-changes.enabled") {
				o.FollowsSchema = strings.EqualFold(f.Value.Text, "true")
			}
		case "database.ssl.mode":
			properties := map[string]string{"sslMode": f.Value.Text}
			maps.Copy(properties, o.Properties)
			o.Properties = properties
		default:
			env.Warn(f.Pos.Warnf("%q has no effect: Nexus does not run Debezium", f.Key))
		}
	}
}

func (o *Options) serverID() (uint32, error) {
	if o.ServerID == "" {
		return 1<<30 + rand.Uint32N(1<<30), nil // far above those that people choose
	}
	first, _, _ := strings.Cut(o.ServerID, "-")
	id, err := strconv.ParseUint(strings.TrimSpace(first), 10, 32)
	if err != nil || id == 0 {
		return 0, o.At("server-id").Errorf("%q is no server id", o.ServerID).Suggest("write a number above 0, or a range such as 5400-5408")
	}
	return uint32(id), nil
}
