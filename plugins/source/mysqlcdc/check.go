package mysqlcdc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"nexus/plugins/internal/binlog"
	"nexus/plugins/internal/database"
	"nexus/plugins/internal/mysql"
	"nexus/plugins/internal/scalar"
	"nexus/sdk"
	"nexus/table"
)

// check lists every missing setting and grant. It tries each thing, since roles hide grants.
func (s *source) check(ctx context.Context, saved []*table.Table) error {
	if s.server.FoldsNames {
		s.fold()
	}
	row, err := s.server.Row(ctx, "SELECT CURRENT_USER()")
	if err != nil {
		return err
	}
	at := strings.LastIndexByte(row[0], '@')
	c := checker{source: s, account: s.server.Syntax().String(row[0][:max(at, 0)]) + "@" + s.server.Syntax().String(row[0][at+1:])}
	if c.captured, err = s.wanted(ctx); err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{c.settings, c.binlogGrants, c.zone} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	for _, name := range c.captured {
		if !slices.ContainsFunc(saved, func(t *table.Table) bool { return t.Name == name }) {
			if err := c.table(ctx, name); err != nil {
				return err
			}
		}
	}
	return c.problems.Err()
}

type checker struct {
	*source
	account  string
	captured []table.Name
	problems sdk.Problems
}

func (c *checker) lacks(fix, format string, args ...any) {
	c.problems = append(c.problems, c.At("url").Errorf(format, args...).Suggest("%s", fix))
}

func (c *checker) settings(ctx context.Context) error {
	wanted := [][2]string{{"binlog_format", "ROW"}, {"binlog_row_image", "FULL"}, {"binlog_row_value_options", ""}}
	v, err := c.server.Variables(ctx, "log_bin", "log_slave_updates", "read_only", "server_id", wanted[0][0], wanted[1][0], wanted[2][0])
	if err != nil {
		return err
	}
	if v["log_bin"] != "ON" {
		c.lacks("put log_bin = binlog and server_id = 1 under [mysqld] in its configuration, and restart it", "the server writes no binlog")
	}
	for _, setting := range wanted {
		if value, ok := v[setting[0]]; ok && value != setting[1] {
			scope := "PERSIST"
			if c.server.MariaDB || c.server.Version < 80000 {
				scope = "GLOBAL"
			}
			c.lacks(fmt.Sprintf("run SET %s %s = '%s'; then reconnect the applications that write", scope, setting[0], setting[1]), "%s is %s", setting[0], value)
		}
	}
	if v["read_only"] == "ON" && v["log_slave_updates"] == "OFF" {
		c.lacks("put log_slave_updates = ON in its configuration, and restart it", "the server is a replica that does not log what it replicates")
	}
	if v["server_id"] == strconv.Itoa(int(c.serverID)) {
		c.problems = append(c.problems, c.At("server-id").Errorf("the server itself has the id %d", c.serverID).Suggest("choose another, or leave the option out"))
	}
	return nil
}

func denied(err error) bool {
	return mysql.IsCode(err, protocol.ER_SPECIFIC_ACCESS_DENIED_ERROR, protocol.ER_ACCESS_DENIED_ERROR, protocol.ER_DBACCESS_DENIED_ERROR,
		protocol.ER_TABLEACCESS_DENIED_ERROR, protocol.ER_COLUMNACCESS_DENIED_ERROR)
}

func (c *checker) binlogGrants(ctx context.Context) error {
	status, err := c.server.Texts(ctx, binlog.StatusStatement(c.server.Conn))
	if denied(err) {
		c.lacks("run GRANT REPLICATION CLIENT ON *.* TO "+c.account+";", "the user may not ask for the binlog's position")
	} else if err != nil {
		return err
	}
	for _, row := range status {
		logged, ignored := strings.Split(row[2], ","), strings.Split(row[3], ",")
		for _, name := range c.captured {
			if row[2] != "" && !slices.Contains(logged, name.Database) || slices.Contains(ignored, name.Database) {
				c.lacks("correct binlog_do_db or binlog_ignore_db in the server's configuration", "the binlog leaves out the database of %s", name)
			}
		}
	}
	err = c.server.Scan(ctx, binlog.Position{Offset: binlog.FirstOffset}, func(*binlog.Stream, *binlog.Event) (bool, error) { return false, nil })
	if denied(err) {
		c.lacks("run GRANT REPLICATION SLAVE ON *.* TO "+c.account+";", "the user may not read the binlog")
	} else if database.Passes(err) {
		return err
	}
	return nil
}

func (c *checker) table(ctx context.Context, name table.Name) error {
	path := c.server.Syntax().Path(name)
	switch err := c.server.Exec(ctx, "SELECT * FROM "+path+" LIMIT 0"); {
	case denied(err):
		c.lacks("run GRANT SELECT ON "+path+" TO "+c.account+";", "the user may not read %s", name)
	case mysql.IsCode(err, protocol.ER_NO_SUCH_TABLE, protocol.ER_BAD_DB_ERROR):
		names, err := c.server.Tables(ctx)
		var choices []string
		for _, other := range names {
			choices = append(choices, other.String())
		}
		c.problems = append(c.problems, c.At("table-names").Errorf("there is no table %s", name).Among(name.String(), choices))
		return err
	default:
		return err
	}
	return nil
}

func (c *checker) zone(ctx context.Context) error {
	if !c.Has("server-time-zone") {
		return nil
	}
	zone, zoneErr := scalar.ParseZone(c.Zone)
	row, err := c.server.Row(ctx, "SELECT TIMESTAMPDIFF(SECOND, NOW(), CONVERT_TZ(NOW(), '+00:00', @@GLOBAL.time_zone))")
	if err := errors.Join(zoneErr, err); err != nil {
		return err
	}
	actual, _ := strconv.Atoi(row[0])
	if _, written := time.Now().In(zone).Zone(); written != actual {
		c.env.Warn(c.At("server-time-zone").Warnf("server-time-zone is %s, but the server's clock is at %s; no value depends on the option",
			c.Zone, time.Now().In(time.FixedZone("", actual)).Format("UTC-07:00")))
	}
	return nil
}
