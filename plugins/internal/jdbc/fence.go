package jdbc

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"path/filepath"
	"sync/atomic"
	"time"

	"nexus/plugins/internal/database"
	"nexus/sdk"
)

// fence keeps a paused worker of a pool from writing after its replacement. A session that writes first takes a lock
// that names its job and term, and then checks that the term still holds. A new term ends all sessions with another's
// lock before it writes. So an old session is either found and ended, or finds out by itself.
type fence struct {
	sdk.Fence
	job     string
	cleared atomic.Bool
}

func lockNumber(name string) uint32 { return crc32.ChecksumIEEE([]byte(name)) & math.MaxInt32 }

// statements mark this session, list those of other terms, and end one of those.
func (f *fence) statements(e *database.Endpoint) (mark, list, end string) {
	job, term := lockNumber(f.job+" "+e.String()), lockNumber(f.Term)
	if e.System == database.PostgreSQL {
		return fmt.Sprintf("SELECT pg_advisory_lock_shared(%d, %d)", job, term),
			fmt.Sprintf("SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 2 AND classid = %d AND objid <> %d", job, term),
			"SELECT pg_terminate_backend(%d)"
	}
	// MySQL's locks cannot be shared or listed, so each has its session's number in its name.
	ofJob, ofTerm := fmt.Sprintf("'nexus %d '", job), fmt.Sprintf("'nexus %d %d '", job, term)
	return fmt.Sprintf("SELECT GET_LOCK(CONCAT(%s, CONNECTION_ID()), 0), GET_LOCK(CONCAT(%s, CONNECTION_ID()), 0)", ofTerm, ofJob),
		fmt.Sprintf("SELECT id FROM information_schema.processlist WHERE IS_USED_LOCK(CONCAT(%s, id)) IS NOT NULL AND IS_USED_LOCK(CONCAT(%s, id)) IS NULL", ofJob, ofTerm),
		"KILL %d"
}

// admit is dial behind the fence.
func (p *Pool) admit(ctx context.Context, at place) (database.Conn, error) {
	conn, err := p.dial(ctx, at)
	if err != nil || p.fence == nil || p.System == database.SQLite {
		return conn, err
	}
	mark, list, end := p.fence.statements(p.Endpoint)
	if at.writes {
		_, err = conn.Texts(ctx, mark)
	}
	if err == nil && !p.fence.cleared.Load() {
		err = p.fence.clear(ctx, conn, list, end)
	} else if err == nil && at.writes {
		err = p.fence.Check()
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("cannot shut out the job's earlier workers: %w", err)
	}
	return conn, nil
}

// clear returns once the sessions of earlier terms are gone, and their transactions with them.
func (f *fence) clear(ctx context.Context, conn database.Conn, list, end string) error {
	const pause, mostRefusals = 20 * time.Millisecond, 50
	for refusals := 0; ; {
		sessions, err := conn.Texts(ctx, list)
		if err == nil {
			err = f.Check()
		}
		if err != nil || len(sessions) == 0 {
			f.cleared.Store(err == nil)
			return err
		}
		for i := range sessions {
			err = errors.Join(err, conn.Exec(ctx, fmt.Sprintf(end, database.FirstNumber(sessions[i:]))))
		}
		if err != nil { // as when a session has just ended by itself
			if refusals++; refusals == mostRefusals {
				return err
			}
		}
		if err := sdk.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// LocalPaths implements sdk.Local.
func (p *Pool) LocalPaths() []string {
	if p.System != database.SQLite {
		return nil
	}
	path, err := filepath.Abs(p.Database)
	if err != nil {
		path = p.Database
	}
	return []string{path}
}
