package mysqlcdc

import (
	"cmp"
	"context"
	"fmt"
	"time"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"nexus/plugins/internal/binlog"
	"nexus/plugins/internal/database"
	"nexus/plugins/internal/mysql"
	"nexus/sdk"
	"nexus/table"
)

// quietPatience is how long a table without a key may stay busy before it is locked for an instant.
const quietPatience = 3 * time.Second

// wholeRead is the copy of a table that has no key to cut it by. Its changes cannot be folded into
// its rows, so the read must begin at a known position. MariaDB tells that. On MySQL, it is known
// if the table did not change around the beginning.
type wholeRead struct {
	conn *mysql.Conn
	// high is set while a snapshot is open, and exact if the snapshot is known to begin just there.
	high     *binlog.Position
	exact    bool
	firstTry time.Time
}

func (w *wholeRead) close() {
	if w.conn != nil {
		w.conn.Close()
	}
}

func (c *copier) advanceWhole(ctx context.Context) (finished bool, err error) {
	a := c.active
	w := &a.whole
	if w.high == nil {
		if err := c.openSnapshot(ctx); err != nil || c.active != a {
			return false, err
		}
	}
	if !c.stream.Place().Reached(*w.high) {
		return false, nil
	}
	if err := c.flush(ctx); err != nil || c.active != a {
		return false, err
	}
	if !w.exact && len(a.pending) > 0 {
		w.high = nil
		return false, w.conn.Exec(ctx, "ROLLBACK")
	}
	if err := c.out.Hold(); err != nil {
		return false, err
	}
	reader := c.newReader(a.table, func(b table.Batch) error { return c.emitCopied(a, b) })
	err = w.conn.Select(ctx, database.Selection{From: a.job.Table}, reader)
	c.out.Count(a.job.Table, sdk.NulledDates, reader.NulledDates)
	return err == nil, err
}

func (c *copier) openSnapshot(ctx context.Context) (err error) {
	a := c.active
	w, path := &a.whole, c.server.Syntax().Path(a.job.Table)
	if err := c.flush(ctx); err != nil || c.active != a {
		return err
	}
	if w.conn == nil {
		if w.conn, err = c.dial(ctx); err != nil {
			return err
		}
		w.firstTry = time.Now()
	}
	c.forget(time.Now())
	if err := binlog.AwaitVisible(ctx, w.conn, c.visible()); err != nil {
		return err
	}
	steps, position := []string{"START TRANSACTION WITH CONSISTENT SNAPSHOT", "SELECT 1 FROM " + path + " LIMIT 0"}, binlog.Head
	switch busy := time.Since(w.firstTry) > quietPatience; {
	case a.table.Layout.NoRollback(): // a SELECT locks such a table anyway
		steps, w.exact = []string{"LOCK TABLES " + path + " READ"}, true
	case c.server.MariaDB:
		position, w.exact = binlog.Committed, true
	case busy:
		c.env.Log.Warn(fmt.Sprintf("%s has no key and never rests, so its writers wait for an instant while its copy begins", a.job.Table))
		if err := c.server.Exec(ctx, "LOCK TABLES "+path+" READ"); err != nil {
			return fmt.Errorf("%s has no key and never rests; give it a primary key, or grant LOCK TABLES: %w", a.job.Table, err)
		}
		defer func() { err = cmp.Or(err, c.server.Exec(ctx, "UNLOCK TABLES")) }()
		w.exact = true
	}
	var failed error
	for _, step := range steps {
		failed = cmp.Or(failed, w.conn.Exec(ctx, step))
	}
	if failed != nil { // the table may be gone, as the binlog will tell; if not, the read fails
		position = binlog.Head
	}
	high, err := position(ctx, w.conn)
	if w.high = &high; a.table.Layout.NoRollback() && !mysql.IsCode(failed, protocol.ER_NO_SUCH_TABLE) {
		return cmp.Or(failed, err)
	}
	return err
}
