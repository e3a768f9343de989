package clickhouse

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"slices"
	"testing"

	"nexus/internal/testserver"
	"nexus/internal/tier"
	"nexus/plugins/internal/flaw"
	"nexus/sdk"
	"nexus/sdk/sdktest"
	"nexus/table"
)

type shelf [][]byte

var errLost = errors.New("lost")

func (s *shelf) put(piece []byte) (int64, error) {
	*s = append(*s, slices.Clone(piece))
	return int64(len(*s) - 1), nil
}

func (s *shelf) AppendFrame(dst []byte, at int64) ([]byte, error) {
	if at >= int64(len(*s)) {
		return dst, errLost
	}
	return append(dst, (*s)[at]...), nil
}

func wireOf(t *testing.T, b *Block) []byte {
	t.Helper()
	content, size := b.native(&pieces{store: b.store})
	wire, err := io.ReadAll(content)
	if err != nil || int64(len(wire)) != size {
		t.Fatalf("%d bytes, not %d: %v", len(wire), size, err)
	}
	return wire
}

func TestASpilledBlockTravelsAsIfItHadBeenHeld(t *testing.T) {
	s, excuse := currentServer(), func(flaw.Value) bool { return true }
	rows := sdktest.Sample(sdktest.AllTypes(), 1, 90)
	var feeds []Feed
	for i, c := range rows.Table.Columns {
		feed, err := NewFeed(i, c.Type, Column{Name: c.Name, Type: ParseType(s.Declare(c))})
		if err != nil {
			t.Fatal(err)
		}
		feeds = append(feeds, feed)
	}
	held, spilled, store := s.NewPacker(rows.Table.Name, feeds), s.NewPacker(rows.Table.Name, feeds), new(shelf)
	held.Add(rows.Rows.Columns(), excuse)
	want := wireOf(t, held.Block())
	for _, step := range []int{1, 30, 90} {
		spilled.Reset()
		for at := 0; at < rows.Len(); at += step {
			spilled.Add(rows.Slice(at, at+step).Rows.Columns(), excuse)
			if err := spilled.Spill(store.put); err != nil {
				t.Fatal(err)
			}
		}
		block, _ := ParseFrame(slices.Concat(spilled.Block().Frame()...))
		block.StoredIn(store)
		loaded, err := block.Loaded()
		if err != nil || !bytes.Equal(wireOf(t, block), want) || !bytes.Equal(wireOf(t, loaded), want) {
			t.Fatalf("in steps of %d, the block differs: %v", step, err)
		}
	}
}

func TestABlockThatHasLostAPieceInsertsNothing(t *testing.T) {
	tier.Full(t)
	server, err := testserver.StartOldClickHouse(t.TempDir())
	tier.Check(t, err)
	defer server.Close()
	for _, address := range []string{server.HTTP, "tcp://" + server.Native} {
		db := server.NewDatabase(t).Run("CREATE TABLE t (n Int8) ENGINE = MergeTree() ORDER BY n")
		client, err := NewClient(Login{Address: address, User: server.User, Password: sdk.Secret(server.Password)}, "", sdk.Env{Log: slog.Default()})
		tier.Check(t, err)
		s, err := client.Connect(t.Context())
		tier.Check(t, err)
		store := &shelf{{1, 2}, {3}}
		block := &Block{Table: table.Name{Database: db.Database, Table: "t"}, Rows: 3, store: store,
			Columns: []BlockColumn{{Name: "n", Type: "Int8", Size: 3, Stored: []int64{0, 1}}}}
		tier.Check(t, s.Insert(t.Context(), block, "whole"))
		*store = (*store)[:1]
		if err := s.Insert(t.Context(), block, "cut"); !errors.Is(err, errLost) {
			t.Errorf("%s: %v", address, err)
		}
		sdktest.Equal(t, address, db.Lines("SELECT n FROM t ORDER BY n"), []string{"1", "2", "3"})
		tier.Check(t, client.Close())
	}
}
