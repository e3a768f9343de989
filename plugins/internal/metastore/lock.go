package metastore

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	hms "github.com/beltran/gohive/hive_metastore"

	"nexus/sdk"
)

const (
	// agent marks the locks whose holders beat every heartbeat. Such a lock is dead after a silence.
	// Hive itself would remove it after five minutes, if its housekeeper runs at all.
	agent              = "Nexus"
	heartbeat, silence = time.Second, 10 * time.Second
	lockPatience       = 6 * time.Minute
)

// Locked does some work under a table's exclusive lock, which Iceberg's other writers take too.
func (c *Client) Locked(ctx context.Context, database, table string, work func(stillHeld Call) error) error {
	database, table = strings.ToLower(database), strings.ToLower(table)
	host, _ := os.Hostname() // only for people
	component := hms.NewLockComponent()
	component.Type, component.Level, component.Dbname, component.Tablename = hms.LockType_EXCLUSIVE, hms.LockLevel_TABLE, database, &table
	request := &hms.LockRequest{Component: []*hms.LockComponent{component}, User: c.User(), Hostname: host, AgentInfo: agent}
	var lock *hms.LockResponse
	if err := c.Ask(ctx, func(calls Calls) (err error) {
		lock, err = calls.Lock(ctx, request)
		return err
	}); err != nil {
		return fmt.Errorf("cannot lock %s.%s: %w", database, table, err)
	}
	defer c.unlock(ctx, lock.Lockid)
	defer c.keepAlive(ctx, lock.Lockid)()
	if lock.State != hms.LockState_ACQUIRED {
		if err := c.await(ctx, lock.Lockid, database, table); err != nil {
			return fmt.Errorf("cannot lock %s.%s: %w", database, table, err)
		}
	}
	return work(beatOf(ctx, lock.Lockid))
}

// beatOf fails if the lock is gone.
func beatOf(ctx context.Context, id int64) Call {
	return func(calls Calls) error { return calls.Heartbeat(ctx, &hms.HeartbeatRequest{Lockid: &id}) }
}

// unlock leaves a lock that it cannot remove to the next writer.
func (c *Client) unlock(ctx context.Context, id int64) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), silence)
	defer cancel()
	_ = c.Ask(ctx, func(calls Calls) error { return calls.Unlock(ctx, &hms.UnlockRequest{Lockid: id}) })
}

// keepAlive beats on a connection of its own, so that a slow call is not taken for a death.
func (c *Client) keepAlive(ctx context.Context, id int64) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var beating sync.WaitGroup
	beating.Go(func() {
		own := &Client{settings: c.settings}
		defer own.Close()
		for sdk.Sleep(ctx, heartbeat) == nil {
			_ = own.Ask(ctx, beatOf(ctx, id))
		}
	})
	return func() {
		cancel()
		beating.Wait()
	}
}

func (c *Client) await(ctx context.Context, id int64, database, table string) error {
	type beat struct{ lock, at int64 }
	firstSeen := map[beat]time.Time{}
	for start, wait := time.Now(), 10*time.Millisecond; ; wait = min(2*wait, heartbeat/2) {
		if err := sdk.Sleep(ctx, wait); err != nil {
			return err
		}
		var own *hms.LockResponse
		var all *hms.ShowLocksResponse
		if err := c.Ask(ctx, func(calls Calls) (err error) {
			if own, err = calls.CheckLock(ctx, &hms.CheckLockRequest{Lockid: id}); err == nil && own.State != hms.LockState_ACQUIRED {
				all, err = calls.ShowLocks(ctx, &hms.ShowLocksRequest{Dbname: &database, Tablename: &table})
			}
			return err
		}); err != nil || own.State == hms.LockState_ACQUIRED {
			return err
		}
		for _, other := range all.Locks {
			last := beat{other.Lockid, other.Lastheartbeat}
			switch seen, known := firstSeen[last]; {
			case other.Lockid >= id:
			case !known:
				firstSeen[last] = time.Now()
			case other.GetAgentInfo() == agent && time.Since(seen) > silence:
				c.unlock(ctx, other.Lockid)
			}
		}
		if time.Since(start) > lockPatience {
			return fmt.Errorf("others have held it for %v; see SHOW LOCKS in Hive", lockPatience)
		}
	}
}
