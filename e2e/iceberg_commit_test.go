package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"

	"nexus/internal/tier"
	"nexus/sdk/sdktest"
)

// flakyCatalog is a REST catalog with the one table db.t.
type flakyCatalog struct {
	mu       sync.Mutex
	metadata icetable.Metadata
	// next, if set, takes the next commit, and decides when to apply it. That commit gets no reply.
	next atomic.Pointer[func(apply func() error)]
}

func (c *flakyCatalog) apply(requirements icetable.Requirements, updates icetable.Updates) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range requirements {
		if err := r.Validate(c.metadata); err != nil {
			return err
		}
	}
	updated, err := icetable.UpdateTableMetadata(c.metadata, updates, "")
	if err == nil {
		c.metadata = updated
	}
	return err
}

func (c *flakyCatalog) now() icetable.Metadata {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.metadata
}

func (c *flakyCatalog) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var commit struct {
		Requirements icetable.Requirements
		Updates      icetable.Updates
	}
	var err error
	switch {
	case r.URL.Path == "/v1/config":
		fmt.Fprint(w, `{"defaults":{},"overrides":{}}`)
		return
	case r.Method != http.MethodPost:
	case json.NewDecoder(r.Body).Decode(&commit) != nil:
		panic(http.ErrAbortHandler)
	default:
		if take := c.next.Swap(nil); take != nil {
			(*take)(func() error { return c.apply(commit.Requirements, commit.Updates) })
			panic(http.ErrAbortHandler)
		}
		err = c.apply(commit.Requirements, commit.Updates)
	}
	if err != nil {
		http.Error(w, fmt.Sprintf(`{"error":{"message":%q,"type":"CommitFailedException","code":409}}`, err), http.StatusConflict)
		return
	}
	_ = json.NewEncoder(w).Encode(struct { // the job reports a reply that does not arrive
		Location string            `json:"metadata-location"`
		Metadata icetable.Metadata `json:"metadata"`
	}{c.now().Location() + "/metadata/v1.metadata.json", c.now()})
}

// Case 30.
func TestAnIcebergCommitIsNeverAppliedTwice(t *testing.T) {
	type scene struct {
		*workspace
		*flakyCatalog
		// hold makes the next commit wait, and returns a getter of it.
		hold func() func(*process) func() error
	}
	for name, play := range map[string]func(s scene) (runs int){
		"the reply is lost": func(s scene) int {
			s.next.Store(new(func(apply func() error) { _ = apply() }))
			s.run().exits(0)
			return 1
		},
		"it lands after the restarted job has looked": func(s scene) int {
			held := s.hold()
			p := s.run()
			late := held(p)
			p.kill()
			s.next.Store(new(func(apply func() error) {
				if late() != nil || apply() == nil {
					s.t.Error("not just the first commit was taken")
				}
			}))
			s.run().exits(0)
			return 1
		},
		"it lands after the restarted job has ended": func(s scene) int {
			held := s.hold()
			p := s.run()
			late := held(p)
			p.kill()
			if s.run().exits(0); late() == nil {
				s.t.Error("not just the first commit was taken")
			}
			return 1
		},
		"its snapshot has expired": func(s scene) int {
			held := s.hold()
			p := s.run()
			apply := held(p)
			p.kill()
			tier.Check(s.t, apply())
			s.run("--name", "other").exits(0)
			s.start("iceberg", "expire", "-c", "job.conf", "--older-than", "0s").exits(0, "1 snapshots expired")
			s.run().exits(0)
			s.run().exits(0) // a fresh run does not take the old one's commit for its own
			return 3
		},
	} {
		t.Run(name, func(t *testing.T) {
			metadata, err := icetable.NewMetadata(ice.NewSchema(0, ice.NestedField{ID: 1, Name: "id", Type: ice.Int64Type{}}), ice.UnpartitionedSpec, icetable.UnsortedSortOrder, t.TempDir(), nil)
			tier.Check(t, err)
			catalog := &flakyCatalog{metadata: metadata}
			server := httptest.NewServer(catalog)
			t.Cleanup(server.Close)
			block := fmt.Sprintf("Iceberg { iceberg.catalog.config { type = rest, uri = %q }, namespace = db, table = t }", server.URL)
			ids, lines := "", []string(nil)
			for id := 1; id <= 1000; id++ {
				ids, lines = ids+fmt.Sprintf("{\"id\":%d}\n", id), append(lines, fmt.Sprintf(`+I {"id":%d}`, id))
			}
			w := newWorkspace(t, files{
				"ids.json": ids, "job.conf": "source { LocalFile { path = ids.json, file_format_type = json } }\nsink { " + block + " }",
				"read.conf": "source { " + block + " }\nsink { Console {} }",
			})
			runs := play(scene{w, catalog, func() func(*process) func() error {
				var held atomic.Pointer[func() error]
				catalog.next.Store(new(func(apply func() error) {
					held.Store(&apply)
					<-t.Context().Done()
				}))
				return func(p *process) func() error {
					p.until("a commit", func() bool { return held.Load() != nil })
					return *held.Load()
				}
			}})
			got := w.start("run", "-c", "read.conf").exits(0).printed()
			sdktest.Equal(t, "rows", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(slices.Repeat(lines, runs))))
		})
	}
}
