package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"nexus/internal/testfiles"
	"nexus/internal/testserver"
	"nexus/internal/tier"
	filesink "nexus/plugins/sink/localfile"
	filesource "nexus/plugins/source/localfile"
	"nexus/sdk"
	"nexus/sdk/sdktest"
	"nexus/storage"
	"nexus/storage/kerberos"
)

var (
	hadoop = testserver.Shared(testserver.StartHadoop)
	s3     = testserver.Shared(testserver.StartS3)

	namesGiven atomic.Int64
)

func newName(prefix string) string { return fmt.Sprint(prefix, namesGiven.Add(1)) }

// remote is a bucket or a cluster, with Java's client as the witness.
type remote struct {
	*testserver.IcebergClient
	source, sink sdk.Plugin
	root         string
	options      string
	store        *storage.Storage
}

func onS3(t *testing.T) remote {
	s := s3(t)
	keys := storage.Properties{"s3.endpoint": s.Endpoint, "s3.access-key-id": testserver.S3AccessKey, "s3.secret-access-key": testserver.S3SecretKey}
	return remote{s.Client, filesource.S3Plugin, filesink.S3Plugin, "s3://" + testserver.S3Bucket, s.JobOptions(), storage.New(keys, kerberos.Options{})}
}

func clusterOptions(h *testserver.Hadoop) string {
	return fmt.Sprintf("fs.defaultFS = \"hdfs://hacluster\", hdfs_site_path = \"%s/hdfs-site.xml\"\n", h.Conf)
}

func onHDFS(t *testing.T) remote { return hdfsOf(t, hadoop(t)) }

func hdfsOf(t *testing.T, h *testserver.Hadoop) remote {
	sites := storage.Properties{}
	tier.Check(t, sites.AddSiteFolder(h.Conf))
	return remote{h.Client, filesource.HDFSPlugin, filesink.HDFSPlugin, "hdfs://hacluster", clusterOptions(h) + h.KDC.JobOptions("etl"),
		storage.New(sites, kerberos.Options{Config: h.KDC.Config, Principal: "etl", Keytab: h.KDC.Keytab("etl")})}
}

func onEachRemote(t *testing.T, test func(*testing.T, remote)) {
	t.Run("s3", func(t *testing.T) { test(t, onS3(t)) })
	t.Run("hdfs", func(t *testing.T) { test(t, onHDFS(t)) })
}

// folder returns a new folder that the user etl owns, with some files.
func (r remote) folder(t *testing.T, content files) string {
	folder := newName("/tmp/folder")
	tier.Check(t, r.system(t).MakeDirs(t.Context(), folder))
	local := testfiles.Write(t, t.TempDir(), content)
	for name := range content {
		r.Must(t, "put", r.root+folder+"/"+name, local+"/"+name)
	}
	return folder
}

func (r remote) system(t *testing.T) storage.FS {
	root, _ := storage.Parse(r.root)
	system, err := r.store.At(t.Context(), root)
	tier.Check(t, err)
	t.Cleanup(func() { _ = r.store.Close() })
	return system
}

// ids returns those in all files of a folder, hidden ones too.
func (r remote) ids(t *testing.T, folder string) (ids []int64) {
	for _, line := range r.Must(t, "cat", r.root+folder) {
		var row struct{ ID *int64 }
		if err := json.Unmarshal([]byte(line), &row); err != nil || row.ID == nil {
			t.Fatalf("%s holds %s", folder, line)
		}
		ids = append(ids, *row.ID)
	}
	slices.Sort(ids)
	return ids
}

func upTo(n int) (ids []int64) {
	for id := range int64(n) {
		ids = append(ids, id)
	}
	return ids
}

func TestEachStorageKeepsItsPromises(t *testing.T) {
	test := func(t *testing.T, system storage.FS, folder string) {
		ctx, name, data := t.Context(), folder+"/a=1 +%41é/large", make([]byte, 17<<20+5)
		source := rand.NewChaCha8([32]byte{})
		_, _ = source.Read(data)
		tier.Check(t, storage.WriteFrom(ctx, system, name+".first", bytes.NewReader(data)))
		tier.Check(t, system.Rename(ctx, name+".first", name))
		f, err := system.Open(ctx, name)
		tier.Check(t, err)
		defer f.Close()
		random := rand.New(source)
		for range 10 {
			from := random.IntN(len(data))
			part := make([]byte, random.IntN(min(len(data)-from, 6<<20)))
			if _, err := f.ReadAt(part, int64(from)); err != nil || !bytes.HasPrefix(data[from:], part) {
				t.Fatalf("%d bytes at %d differ: %v", len(part), from, err)
			}
		}
		var racers sync.WaitGroup
		var winners atomic.Int64
		for i := range 8 {
			racers.Go(func() {
				if err := system.WriteNew(ctx, folder+"/once", []byte{byte(i)}); err == nil {
					winners.Add(1)
				} else if !errors.Is(err, fs.ErrExist) {
					t.Error(err)
				}
			})
		}
		if racers.Wait(); winners.Load() != 1 {
			t.Errorf("%d writers made the same new file", winners.Load())
		}
		matches, err := storage.Glob(ctx, system, folder+"/*/l*")
		tier.Check(t, err)
		sdktest.Equal(t, "matches", matches, []string{name})
		tier.Check(t, storage.RemoveAll(ctx, system, folder))
		if _, err := system.Open(ctx, name); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("a removed file opens with %v", err)
		}
	}
	t.Run("disk", func(t *testing.T) { test(t, storage.Disk{}, t.TempDir()) })
	onEachRemote(t, func(t *testing.T, r remote) { test(t, r.system(t), newName("/tmp/folder")) })
}

func TestRemoteFilePluginsConform(t *testing.T) {
	onEachRemote(t, func(t *testing.T, r remote) {
		folder := r.folder(t, files{"day=1/a.csv": numberedCSV(200), "day=2/b.csv": numberedCSV(100), "_SUCCESS": "no data"})
		t.Run("source", func(t *testing.T) {
			sdktest.Source(t, r.source, fmt.Sprintf("%s path = %q, file_format_type = csv, file_split_size = 1000", r.options, folder))
		})
		t.Run("sink", func(t *testing.T) {
			sdktest.Sink(t, sdktest.SinkSuite{Plugin: r.sink, ExactlyOnce: true, NewTarget: func(t *testing.T) (string, func(string) []int64) {
				folder := r.folder(t, files{"old.json": ""})
				return fmt.Sprintf("%s path = %q, file_format_type = json, file_name_expression = f, data_save_mode = DROP_DATA", r.options, folder),
					func(string) []int64 { return r.ids(t, folder) }
			}})
		})
	})
}

// copyTo is slowJob with another sink.
func copyTo(mode, sink string) string {
	job, _, _ := strings.Cut(slowJob(mode), "sink {")
	return job + "sink { " + sink + " }"
}

func (r remote) block(options string) string { return r.sink.Name + " { " + r.options + options + " }" }

func TestRemoteFilesSurviveKills(t *testing.T) {
	kills := tier.Scale(3, 20)
	onEachRemote(t, func(t *testing.T, r remote) {
		folder := r.folder(t, files{"old.json": `{"id":-1}`})
		job := copyTo("STREAMING", r.block(`file_format_type = json, data_save_mode = DROP_DATA, file_name_expression = "${uuid}", path = `+folder))
		w := newWorkspace(t, files{"job.conf": job, "in.csv": numberedCSV(kills * 2 * rowsPerKill)})
		w.start("validate", "-c", "job.conf", "--connect").exits(0, "delete the 1 files in "+r.root+folder, "exactly once")
		w.killOften(kills, func(kill int) []string { return []string{"-i", fmt.Sprint("cores=", 1+kill%3), "-i", "pace=3000"} })
		w.run(fullSpeed...).exits(0, "resuming from checkpoint")
		sdktest.Equal(t, "ids", r.ids(t, folder), upTo(kills*2*rowsPerKill))
	})
}

func TestPartitionedParquetComesBackFromARemoteFolder(t *testing.T) {
	onEachRemote(t, func(t *testing.T, r remote) {
		const rows = "id,city\n1,a b\n2,ü/+%\n3,\n"
		options := "file_format_type = parquet, path = " + r.folder(t, nil)
		w := newWorkspace(t, files{"job.conf": copyTo("BATCH", r.block(options+", partition_by = [city]")), "in.csv": rows})
		w.run().exits(0)
		testfiles.Write(t, w.dir, files{"job.conf": "source { " + r.block(options) + ` }
			sink { LocalFile { path = out, single_file_mode = true, file_name_expression = all, enable_header_write = true } }`})
		w.run().exits(0)
		sdktest.Equal(t, "rows", slices.Sorted(strings.Lines(w.visible("out")["all.csv"])), slices.Sorted(strings.Lines(rows)))
	})
}

// beforeS3 returns an endpoint whose requests go to serve, which may pass them on to the real server.
func beforeS3(t *testing.T, serve func(w http.ResponseWriter, r *http.Request, server http.Handler)) string {
	server, err := url.Parse(s3(t).Endpoint)
	tier.Check(t, err)
	relay := httputil.NewSingleHostReverseProxy(server)
	relay.ErrorLog = log.New(io.Discard, "", 0)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { serve(w, r, relay) }))
	t.Cleanup(front.Close)
	return front.URL
}

func TestS3MayFailBetweenACopyAndItsRemovalOrWithinAFile(t *testing.T) {
	r := onS3(t)
	from, to := r.folder(t, files{"in.csv": numberedCSV(100_000)}), r.folder(t, nil)
	var removals, reads atomic.Int64
	r.options = strings.Replace(r.options, s3(t).Endpoint, beforeS3(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodDelete && strings.HasSuffix(r.URL.Path, ".part") && reads.Load() > 8 && removals.Add(1) == 1 ||
			r.Header.Get("Range") != "" && reads.Add(1) == 6 {
			w.WriteHeader(http.StatusBadRequest)
		} else {
			server.ServeHTTP(w, r)
		}
	}), 1)
	job := "env { job.retry.interval.seconds = 0 }\nsource { " + r.block("file_format_type = csv, file_split_size = 300000, schema.fields { id = int, note = string }, path = "+from) +
		" }\nsink { " + r.block(`file_format_type = json, batch_size = 30000, file_name_expression = "${uuid}", path = `+to) + " }"
	jobIn(t, job).run().exits(0, "read s3://", "remove s3://")
	sdktest.Equal(t, "ids", r.ids(t, to), upTo(100_000))
}

func TestWrongKeysAndPrincipalsAreNamedBeforeRowsMove(t *testing.T) {
	bucket, h := onS3(t), hadoop(t)
	s3File := func(old, replacement string) string {
		return strings.Replace(bucket.block("path = /refused"), old, replacement, 1)
	}
	hdfsFile := func(login, path string) string {
		return "HdfsFile { " + clusterOptions(h) + login + "path = " + path + " }"
	}
	etl := h.KDC.JobOptions("etl")
	for sink, want := range map[string]string{
		s3File(testserver.S3SecretKey, "a-wrong-secret"):                                 "check the access key",
		s3File(testserver.S3AccessKey, testserver.S3ReaderKey):                           "permission denied (AccessDenied)",
		s3File("//lake", "//nothing"):                                                    `no bucket "nothing"`,
		hdfsFile(etl, "/refused"):                                                        "permission denied for the user etl",
		hdfsFile(strings.Replace(etl, "etl@", "nobody@", 1), "/tmp/refused"):             `has no key for nobody@LAKE.TEST; set kerberos_principal to one of ["etl@LAKE.TEST"]`,
		hdfsFile(strings.Replace(etl, h.KDC.Keytab("etl"), "in.csv", 1), "/tmp/refused"): "in.csv is not a keytab",
		hdfsFile(fmt.Sprintf("krb5_path = %q\n", h.KDC.Config), "/tmp/refused"):          "there is no ticket",
	} {
		w := newWorkspace(t, files{"job.conf": copyTo("BATCH", sink+", Console {}"), "in.csv": numberedCSV(1)})
		w.env = []string{"KRB5CCNAME=" + w.path("no-ticket")}
		if p := w.run().exits(1, want); p.stdout.String() != "" || strings.Contains(p.stderr.String(), "trying again") {
			t.Errorf("rows moved, or the job tried again:\n%s%s", &p.stdout, &p.stderr)
		}
	}
}

func TestHDFSFailsOverUnderAJobWithATicketCache(t *testing.T) {
	h, r := hadoop(t), onHDFS(t)
	r.options = clusterOptions(h)
	folder := r.folder(t, nil)
	w := newWorkspace(t, files{"in.csv": numberedCSV(30_000), "job.conf": "env { job.retry.times = 20, job.retry.interval.seconds = 1 }\n" +
		copyTo("STREAMING", r.block("file_format_type = json, path = "+folder))})
	tier.Check(t, h.KDC.Kinit("etl", w.path("ticket")))
	w.env = []string{"KRB5CCNAME=FILE:" + w.path("ticket"), "KRB5_CONFIG=" + h.KDC.Config}
	p := w.run("-i", "pace=100").until("a checkpoint", func() bool { return w.epoch() > 0 })
	h.Client.Must(t, "activate", "nn2", "nn1")
	before := w.epoch()
	p.until("more checkpoints", func() bool { return w.epoch() > before+2 }).signal(os.Interrupt).exits(0)
	w.run(fullSpeed...).exits(0)
	sdktest.Equal(t, "ids", r.ids(t, folder), upTo(30_000))
}
