// Package mysqlcdc is the MySQL-CDC source.
//
// One split follows the binlog from the start. Meanwhile it copies each table in the order of its
// key, in chunks that other connections read ahead. A change to a key that has been copied is
// emitted; a change to a later key is folded into its chunk, which is emitted once the binlog has
// passed the moment at which it was read. So at every mark, the sinks hold exactly the copied part of
// each table as it was at the marked position.
package mysqlcdc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"nexus/plugins/internal/binlog"
	"nexus/plugins/internal/database"
	"nexus/plugins/internal/mysql"
	"nexus/sdk"
	"nexus/table"
)

// Plugin is the MySQL-CDC source.
var Plugin = sdk.NewSource("MySQL-CDC", "Copies MySQL or MariaDB tables, and then follows their changes.", open)

// work is all that the source must know besides its tables.
type work struct {
	At binlog.Position `json:"at"`
	// Partial is what was done of transactions after At, by GTID.
	Partial map[string]*partial `json:"partial,omitempty"`
	// Copies are done in order.
	Copies []*copyJob `json:"copies,omitempty"`
	Joins  []join     `json:"joins,omitempty"`
	// Shadows are the tables of online schema changes.
	Shadows []*mysql.Layout `json:"shadows,omitempty"`
	// Encodings are the defaults of databases, for the tables that will be created in them.
	Encodings map[string]mysql.Encoding `json:"encodings,omitempty"`
	// Announce are new versions of tables that the sinks have yet to hear of.
	Announce []*table.Table `json:"announce,omitempty"`
}

type partial struct {
	// Rows counts those that were emitted, by table.
	Rows map[string]int `json:"rows,omitempty"`
	// Applied says that the transaction's schema change is in the tables.
	Applied bool `json:"applied,omitempty"`
}

// copyJob is a table that is still to be read.
type copyJob struct {
	Table table.Name `json:"table"`
	// After is the last key that has been read.
	After database.Bound `json:"after,omitempty"`
	// Refresh says that the sinks have the rows, but that a schema change gave them other values.
	Refresh bool `json:"refresh,omitempty"`
}

// join is a table whose layout is known from a position on, and which is followed from there.
type join struct {
	Layout *mysql.Layout   `json:"layout"`
	At     binlog.Position `json:"at"`
	Copy   bool            `json:"copy,omitempty"`
}

type source struct {
	*selection
	env      sdk.Env
	endpoint *database.Endpoint
	serverID uint32

	server *binlog.Server
	tables []*table.Table
	// first is the work of a job that has no state.
	first work
}

func open(o Options, env sdk.Env) (sdk.Source[work], error) {
	checked := o.check(env)
	serverID, idErr := o.serverID()
	endpoint, err := o.Endpoint(env.Warn)
	if err == nil && endpoint.System != database.MySQL {
		err = o.At("url").Errorf("MySQL-CDC cannot read %s", endpoint.System).Suggest("write a jdbc:mysql: URL, or use the Jdbc source")
	}
	if err != nil {
		return nil, errors.Join(checked, idErr, err)
	}
	if o.Has("connect.timeout.ms") {
		endpoint.ConnectTimeout = o.ConnectTimeout
	}
	selected, err := newSelection(&o, endpoint.Database)
	return &source{selection: selected, env: env, endpoint: endpoint, serverID: serverID}, errors.Join(checked, idErr, err)
}

func (s *source) Close() error {
	if s.server != nil {
		s.server.Close()
	}
	return nil
}

func (s *source) Endpoints() (endpoints []string) {
	for _, t := range s.tables {
		endpoints = append(endpoints, s.endpoint.Endpoint(t.Name))
	}
	return endpoints
}

func (s *source) dial(ctx context.Context) (*mysql.Conn, error) {
	conn, err := mysql.Dial(ctx, s.endpoint)
	if err != nil {
		return nil, err
	}
	const year = "31536000"
	if err = conn.UseUTC(ctx); err == nil {
		err = conn.Exec(ctx, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ")
	}
	if err == nil {
		err = conn.Exec(ctx, "SET wait_timeout = "+year)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func (s *source) Tables(ctx context.Context, saved []*table.Table) ([]*table.Table, error) {
	if s.env.Offline {
		return nil, sdk.ErrOffline
	}
	patience := database.Patience{Log: s.env.Log}
	if s.env.Resumed {
		patience.Limit = time.Duration(s.ConnectRetries) * s.endpoint.ConnectTimeout
	}
	err := patience.Try(ctx, func() error {
		conn, err := s.dial(ctx)
		if err != nil {
			return err
		}
		if s.server, err = binlog.Inspect(ctx, conn); err == nil {
			err = s.check(ctx, saved)
		}
		if err != nil {
			conn.Close()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if saved == nil {
		err := s.start(ctx)
		return s.tables, s.explain(err, false)
	}
	s.tables = slices.DeleteFunc(slices.Clone(saved), func(t *table.Table) bool {
		left := !s.matches(t.Name)
		if left {
			s.env.Log.Info(fmt.Sprintf("%s is no longer among the job's tables, so its state is dropped", t.Name))
		}
		return left
	})
	return s.tables, nil
}

func (s *source) Plan(ctx context.Context, progress sdk.Progress[work]) (sdk.Plan[work], error) {
	plan := sdk.Plan[work]{Done: true}
	if progress.First {
		plan.Add = []sdk.Split[work]{{ID: "binlog", Work: s.first, Endless: true}}
	}
	for _, split := range progress.Open {
		if err := s.server.Check(ctx, split.Work.At); err != nil {
			return plan, s.explain(err, true)
		}
	}
	return plan, nil
}

// Forget has the table copied again. It is still followed, so the sinks that upsert miss no delete meanwhile.
func (s *source) Forget(saved *table.Table, progress *sdk.Progress[work]) error {
	var m memo
	if err := json.Unmarshal(saved.Memo, &m); err != nil {
		return err
	}
	if len(progress.Open) == 0 || m.Gone {
		return fmt.Errorf("%s is no longer followed; reset the whole job", saved.Name)
	}
	w := &progress.Open[0].Work
	if slices.ContainsFunc(w.Announce, func(t *table.Table) bool { return t.Name == saved.Name }) {
		return fmt.Errorf("a change of %s is on its way to the sinks; run the job until its next checkpoint first", saved.Name)
	}
	w.Copies = append(slices.DeleteFunc(w.Copies, func(job *copyJob) bool { return job.Table == saved.Name }), &copyJob{Table: saved.Name})
	return nil
}

func (s *source) Read(ctx context.Context, w work, out sdk.Emitter[work]) error {
	f, err := newFollower(s, w, out)
	if err == nil {
		err = f.run(ctx)
	}
	return s.explain(err, true)
}

// explain adds the way out to an error about the binlog.
func (s *source) explain(err error, running bool) error {
	const again = "run with --fresh to take a new snapshot, with data_save_mode = DROP_DATA on the sinks so that deleted rows go too"
	_, purged := errors.AsType[*binlog.PurgedError](err)
	_, foreign := errors.AsType[binlog.ForeignError](err)
	_, inexact := errors.AsType[binlog.InexactError](err)
	switch {
	case !running && (purged || foreign):
		return s.At("startup.mode").Errorf("%v", err).Suggest("choose a place that SHOW BINARY LOGS lists, or startup.mode = initial")
	case purged:
		return sdk.Permanent(fmt.Errorf("%w; %s, and raise binlog_expire_logs_seconds", err, again))
	case foreign:
		return sdk.Permanent(fmt.Errorf("%w; point url at a server that has it, or %s", err, again))
	case inexact:
		return sdk.Permanent(fmt.Errorf("%w. The job stays before that change. To go on, run it once without the table and then add it again, or %s", err, again))
	}
	return database.Settled(err)
}
