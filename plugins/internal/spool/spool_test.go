package spool

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"nexus/sdk"
	"nexus/sdk/sdktest"
)

// log is a target that only appends, and breaks after some frames.
type log struct {
	frames []string
	room   int
}

var errBroken = errors.New("the target broke")

func (l *log) Floor(context.Context, []File) ([]byte, error) { return []byte{byte(len(l.frames))}, nil }

func (l *log) Publish(_ context.Context, files []File, floor []byte, repeat bool) (err error) {
	skip := 0
	if repeat {
		skip = len(l.frames) - int(floor[0])
	}
	for _, f := range files {
		err = errors.Join(err, f.Each(func(frame []byte) error {
			if skip--; skip >= 0 {
				return nil
			}
			if l.room--; l.room < 0 {
				return errBroken
			}
			l.frames = append(l.frames, string(frame))
			return nil
		}))
	}
	return err
}

var owner = sdk.Owner{Sink: "sink", Run: "run"}

func seal(t *testing.T, s Spool, number int, frames ...string) []byte {
	w, err := s.Create(sdk.WriterID{Owner: owner, Number: number})
	if err != nil {
		t.Fatal(err)
	}
	for _, frame := range frames {
		err = errors.Join(err, w.Append([]byte(frame[:1]), []byte(frame[1:])))
	}
	receipt, sealErr := w.Seal(nil)
	if err := errors.Join(err, sealErr, w.Close()); err != nil {
		t.Fatal(err)
	}
	return receipt
}

func TestACommitMayBreakAnywhereAndBeRepeated(t *testing.T) {
	for room := range 4 {
		s, target := Spool{stateDir: t.TempDir()}, &log{frames: []string{"earlier"}, room: room}
		epoch, receipts := sdk.Epoch{Owner: owner, Number: 1}, [][]byte{seal(t, s, 0, "one", "two"), seal(t, s, 1, "three")}
		seal(t, s, 2, "never committed")
		if err := s.Commit(t.Context(), epoch, receipts, target); errors.Is(err, errBroken) != (room < 3) {
			t.Fatalf("with room for %d: %v", room, err)
		}
		target.room = 10
		if err := errors.Join(s.Commit(t.Context(), epoch, receipts, target), s.Commit(t.Context(), epoch, receipts, target),
			s.Discard(sdk.Leftovers{Owner: owner, Over: true})); err != nil {
			t.Fatal(err)
		}
		sdktest.Equal(t, fmt.Sprint("frames with room for ", room), target.frames, []string{"earlier", "one", "two", "three"})
		if left, _ := os.ReadDir(s.stateDir); len(left) > 0 {
			t.Errorf("%v is left", left)
		}
	}
}

func TestDamageIsNeverPublished(t *testing.T) {
	const size = frameHeader + len("frame")
	for at := range size + 1 {
		s, target := Spool{stateDir: t.TempDir()}, &log{room: 10}
		receipt := seal(t, s, 0, "frame")
		paths, _ := filepath.Glob(filepath.Join(s.dir(owner), "*"))
		data, err := os.ReadFile(paths[0])
		if at == size {
			data = data[:size-1]
		} else {
			data[at] ^= 0x40
		}
		if err := errors.Join(err, os.WriteFile(paths[0], data, 0o600)); err != nil {
			t.Fatal(err)
		}
		err = s.Commit(t.Context(), sdk.Epoch{Owner: owner}, [][]byte{receipt}, target)
		if err == nil || !strings.Contains(err.Error(), paths[0]) || len(target.frames) > 0 {
			t.Errorf("damage at %d gave %q, %v", at, target.frames, err)
		}
	}
}
