package checkpoint

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"nexus/sdk"
	"nexus/storage"
)

// A holder renews its lease at each beat, and gives up when it has failed to for a while. That is
// before any other process, which goes by its own clock, would take the job over.
const beat, giveUpAfter, takeOverAfter = 2 * time.Second, 15 * time.Second, 20 * time.Second

const poolHolder = "a pool's worker, "

var errLeaseLost = sdk.Permanent(leaseLost{})

type leaseLost struct{}

func (leaseLost) Error() string {
	return "this process has lost its hold on the job's state, so another may be running the job; if none is, start it again"
}

func (leaseLost) Unwrap() error { return ErrReplaced }

// owned is an object that only its holder can replace. Its first line names the holder, and the write.
type owned struct {
	bucket       *storage.Bucket
	path, holder string
	tag          string
	writes       int
}

// read returns the holder and the whole object, which is nil if there is none.
func (o *owned) read(ctx context.Context) (holder string, data []byte, err error) {
	data, tag, err := o.bucket.Get(ctx, o.path)
	if errors.Is(err, fs.ErrNotExist) {
		o.tag = ""
		return "", nil, nil
	} else if err != nil {
		return "", nil, err
	}
	o.tag = tag
	name, _, _ := bytes.Cut(data, []byte(" "))
	return string(name), data, nil
}

// write fails with errLeaseLost if another has written since.
func (o *owned) write(ctx context.Context, body []byte) error {
	for {
		o.writes++
		tag, err := o.bucket.Swap(ctx, o.path, o.tag, append(fmt.Appendf(nil, "%s %d\n", o.holder, o.writes), body...))
		if err == nil {
			o.tag = tag
		}
		if !errors.Is(err, storage.ErrChanged) {
			return err
		}
		current := *o // a write that seemed to fail may have taken effect
		if holder, _, err := current.read(ctx); err != nil {
			return err
		} else if holder != o.holder || current.tag == o.tag {
			return errLeaseLost
		}
		o.tag = current.tag
	}
}

// afterFirstLine is the body of an owned object.
func afterFirstLine(data []byte) []byte {
	_, body, _ := bytes.Cut(data, []byte("\n"))
	return body
}

// lease is one process's hold on a job in a bucket.
type lease struct {
	owned
	about []byte
	// forPool says that a pool has chosen the holder, and found any that it chose before to be silent.
	forPool bool
	// valid ends when the lease is lost.
	valid    context.Context
	lose     context.CancelCauseFunc
	stop     context.CancelFunc
	renewing sync.WaitGroup
}

// take waits out a holder that has fallen silent. One that is known to be dead needs no wait.
func (l *lease) take(ctx context.Context, dead string) error {
	host, _ := os.Hostname() // only for people
	l.about = fmt.Appendf(nil, "process %d on %s", os.Getpid(), host)
	if l.forPool {
		l.about = append([]byte(poolHolder), l.about...)
	}
	holder, data, err := l.read(ctx)
	if l.forPool && bytes.HasPrefix(afterFirstLine(data), []byte(poolHolder)) {
		dead = holder
	}
	locked := fmt.Errorf("%w (as %.100q); stop it first, or give this one another --name", ErrLocked, afterFirstLine(data))
	for first, start := l.tag, time.Now(); err == nil && data != nil && !slices.Contains(strings.Fields(dead), holder) && time.Since(start) < takeOverAfter; {
		if err = sdk.Sleep(ctx, beat/4); err == nil {
			holder, data, err = l.read(ctx)
		}
		if data != nil && l.tag != first {
			return locked
		}
	}
	if err != nil {
		return err
	}
	taken := time.Now()
	if err := l.write(ctx, l.about); errors.Is(err, errLeaseLost) {
		return ErrLocked
	} else if err != nil {
		return err
	}
	l.valid, l.lose = context.WithCancelCause(context.WithoutCancel(ctx))
	ctx, l.stop = context.WithCancel(l.valid)
	l.renewing.Go(func() { l.renew(ctx, taken) })
	return nil
}

func (l *lease) renew(ctx context.Context, taken time.Time) {
	expiry := time.AfterFunc(giveUpAfter-time.Since(taken), func() { l.lose(errLeaseLost) })
	defer expiry.Stop()
	for sdk.Sleep(ctx, beat) == nil {
		start := time.Now()
		try, cancel := context.WithTimeout(ctx, 2*beat)
		err := l.write(try, l.about)
		if cancel(); err == nil {
			expiry.Reset(giveUpAfter - time.Since(start))
		} else if errors.Is(err, errLeaseLost) {
			l.lose(err)
		}
	}
}

// release does some last work while no other process can take over, and then frees the job.
func (l *lease) release(last func(context.Context) error) error {
	l.stop()
	l.renewing.Wait()
	defer l.lose(nil)
	if err := context.Cause(l.valid); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(l.valid, giveUpAfter)
	defer cancel()
	if err := l.write(ctx, l.about); err != nil {
		return err
	}
	return errors.Join(last(ctx), l.bucket.Remove(ctx, l.path))
}
