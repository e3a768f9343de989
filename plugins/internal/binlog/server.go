// Package binlog reads the binary log of MySQL and MariaDB, and decodes its rows straight into columns.
package binlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"nexus/plugins/internal/mysql"
	"nexus/sdk"
)

// Server is a connection that knows about its server's binlog.
type Server struct {
	*mysql.Conn
	Identity string
	HasGTIDs bool
	// Settle is how long a transaction may be in the binlog and unseen by readers, beyond what
	// AwaitVisible waits for.
	Settle time.Duration

	characters map[string]map[string]string
	encodings  map[string]mysql.Encoding
}

// Inspect learns about the binlog of a connection's server.
func Inspect(ctx context.Context, conn *mysql.Conn) (*Server, error) {
	v, err := conn.Variables(ctx, "server_uuid", "server_id", "gtid_mode", "binlog_group_commit_sync_delay",
		"rpl_semi_sync_master_enabled", "rpl_semi_sync_master_timeout", "rpl_semi_sync_source_enabled", "rpl_semi_sync_source_timeout")
	s := &Server{Conn: conn, Identity: cmp.Or(v["server_uuid"], "server_id "+v["server_id"]), HasGTIDs: conn.MariaDB || v["gtid_mode"] == "ON"}
	if v["gtid_mode"] == "ON" {
		return s, err
	}
	const usualCommit, longestWait = 250 * time.Millisecond, 10 * time.Second
	duration := func(name string, unit time.Duration) time.Duration {
		n, _ := strconv.ParseInt(v[name], 10, 64)
		return min(time.Duration(min(n, int64(longestWait)))*unit, longestWait)
	}
	s.Settle = usualCommit + duration("binlog_group_commit_sync_delay", time.Microsecond)
	for _, role := range []string{"rpl_semi_sync_master", "rpl_semi_sync_source"} {
		if v[role+"_enabled"] == "ON" && !conn.MariaDB {
			s.Settle += duration(role+"_timeout", time.Millisecond)
		}
	}
	return s, err
}

// StatusStatement is the statement that shows the end of the binlog, and the databases that it logs.
func StatusStatement(conn *mysql.Conn) string {
	if firstWithNewName := 80200; !conn.MariaDB && conn.Version >= firstWithNewName {
		return "SHOW BINARY LOG STATUS"
	}
	return "SHOW MASTER STATUS"
}

// Head returns the end of the binlog: readers see nothing that comes after it. They see all of its GTIDs.
func Head(ctx context.Context, conn *mysql.Conn) (Position, error) {
	rows, err := conn.Texts(ctx, StatusStatement(conn))
	if err != nil || len(rows) == 0 {
		return Position{}, cmp.Or(err, sdk.Permanent(errors.New("the server writes no binlog; start it with log_bin")))
	}
	head := Position{File: rows[0][0]}
	if head.Offset, err = strconv.ParseInt(rows[0][1], 10, 64); len(rows[0]) > 4 {
		head.GTIDs = new(strings.ReplaceAll(rows[0][4], "\n", ""))
	}
	return head, err
}

// Committed returns how far MariaDB's readers see: exactly, inside a consistent snapshot.
func Committed(ctx context.Context, conn *mysql.Conn) (Position, error) {
	rows, err := conn.Texts(ctx, "SHOW STATUS LIKE 'binlog_snapshot_%'")
	if err != nil || len(rows) < 2 {
		return Position{}, cmp.Or(err, mysql.ErrMalformed)
	}
	offset, err := strconv.ParseInt(rows[1][1], 10, 64)
	return Position{File: rows[0][1], Offset: offset}, err
}

// Present returns a position from which to follow the changes that readers do not see yet.
func (s *Server) Present(ctx context.Context) (Position, error) {
	at, err := Head(ctx, s.Conn)
	if err == nil && s.MariaDB {
		if at, err = Committed(ctx, s.Conn); err == nil {
			return s.At(ctx, at.File, at.Offset)
		}
	}
	if at.Server = s.Identity; !s.HasGTIDs {
		at.GTIDs = nil
	}
	return at, err
}

// At completes a place in a file. It refuses one that is inside a transaction.
func (s *Server) At(ctx context.Context, file string, offset int64) (at Position, err error) {
	at = Position{Server: s.Identity, File: file, Offset: max(offset, FirstOffset)}
	if err := s.checkFile(ctx, at); err != nil {
		return at, err
	}
	if s.MariaDB {
		row, err := s.Row(ctx, fmt.Sprintf("SELECT IFNULL(BINLOG_GTID_POS(%s, %d), '?')", s.Syntax().String(file), at.Offset))
		if err == nil && row[0] == "?" {
			err = sdk.Permanent(fmt.Errorf("no event starts at %s; SHOW BINLOG EVENTS lists where they do", at))
		} else if err == nil {
			at.GTIDs = &row[0]
		}
		return at, err
	}
	wanted, before := at, at
	err = s.Scan(ctx, Position{File: file, Offset: FirstOffset}, func(stream *Stream, e *Event) (bool, error) {
		if e.Kind != Boundary || stream.at.Offset == FirstOffset {
			return true, nil
		}
		before, at = at, stream.Position()
		return !stream.at.Reached(wanted) || stream.gtids == nil && s.HasGTIDs && !stream.sawTransaction, nil
	})
	if err == nil && at.File == file && at.Offset != wanted.Offset && before.Offset > FirstOffset && before.Offset < wanted.Offset {
		err = sdk.Permanent(fmt.Errorf("%s is inside a transaction; start at %d, where it begins, or at %d, after it", wanted, before.Offset, at.Offset))
	}
	return at, err
}

// Files returns the end of each binlog file, oldest first.
func (s *Server) Files(ctx context.Context) ([]Position, error) {
	rows, err := s.Texts(ctx, "SHOW BINARY LOGS")
	files := make([]Position, len(rows))
	for i, row := range rows {
		files[i].File = row[0]
		files[i].Offset, _ = strconv.ParseInt(row[1], 10, 64)
	}
	return files, err
}

// PurgedError is a position that the server no longer has.
type PurgedError struct{ Needed, Oldest string }

func (e *PurgedError) Error() string {
	return fmt.Sprintf("the binlog is needed from %s, but the oldest that the server still has is %s", e.Needed, e.Oldest)
}

// ForeignError is a position that does not belong to the server.
type ForeignError struct{ error }

func (s *Server) checkFile(ctx context.Context, at Position) error {
	files, err := s.Files(ctx)
	if err != nil {
		return err
	}
	switch i := slices.IndexFunc(files, func(end Position) bool { return end.File == at.File }); {
	case i < 0 && len(files) > 0 && files[0].Reached(at):
		return &PurgedError{at.String(), files[0].File}
	case i < 0, !files[i].Reached(at):
		return ForeignError{fmt.Errorf("the server's binlog does not reach %s", at)}
	}
	return nil
}

// Check says whether the server can go on from a position that may come from another server.
func (s *Server) Check(ctx context.Context, at Position) error {
	same := at.Server == s.Identity
	switch {
	case !same && (at.GTIDs == nil || !s.HasGTIDs || *at.GTIDs == ""):
		return ForeignError{fmt.Errorf("the server's identity has changed from %s to %s, and without GTIDs, %s means nothing on another server",
			at.Server, s.Identity, at)}
	case at.GTIDs == nil || !s.HasGTIDs, s.MariaDB && *at.GTIDs == "":
		return s.checkFile(ctx, at)
	case s.MariaDB: // it checks the position when the stream starts
		return nil
	}
	set := s.Syntax().String(*at.GTIDs)
	row, err := s.Row(ctx, fmt.Sprintf("SELECT GTID_SUBTRACT(%s, @@GLOBAL.gtid_executed), GTID_SUBTRACT(@@GLOBAL.gtid_purged, %[1]s)", set))
	switch {
	case err != nil:
		return err
	case row[0] != "":
		return ForeignError{fmt.Errorf("the server lacks the transactions %s, which the job has read: it is another server, or a replica that is behind", row[0])}
	case row[1] != "":
		return s.purged(ctx, fmt.Sprintf("%s (the transactions %s)", at, row[1]))
	}
	return nil
}

func (s *Server) purged(ctx context.Context, needed string) error {
	files, err := s.Files(ctx)
	if err != nil || len(files) == 0 {
		return cmp.Or(err, mysql.ErrMalformed)
	}
	return &PurgedError{needed, files[0].File}
}

// AwaitVisible waits, where the server can tell, until readers see the transactions up to a position.
func AwaitVisible(ctx context.Context, conn *mysql.Conn, at Position) error {
	for conn.MariaDB {
		committed, err := Committed(ctx, conn)
		if err != nil || committed.Reached(at) {
			return err
		}
		if err := sdk.Sleep(ctx, time.Millisecond); err != nil {
			return err
		}
	}
	if at.GTIDs == nil || *at.GTIDs == "" {
		return nil
	}
	return conn.Exec(ctx, "DO WAIT_FOR_EXECUTED_GTID_SET("+conn.Syntax().String(*at.GTIDs)+")")
}
