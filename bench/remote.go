package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/colinmarc/hdfs/v2"
	"github.com/colinmarc/hdfs/v2/hadoopconf"

	"nexus/internal/testserver"
)

func (s *sites) remoteScenarios() (scenarios []scenario) {
	if !s.withJVM {
		return nil
	}
	small := orders(s.rows / 50)
	small.name, small.parts = "1,000 files", min(small.rows, 1000)
	for _, remote := range []*site{s.s3, s.hdfs} {
		for _, data := range []dataset{tenRows(), orders(s.rows * 2 / 5)} {
			scenarios = append(scenarios, s.route(data, s.parquet, remote, onTheDisk), s.route(data, remote, s.parquet, onTheDisk))
		}
		scenarios = append(scenarios, s.route(small, remote, s.parquet, onTheDisk))
	}
	return scenarios
}

// onTheDisk is the same work without a server.
func onTheDisk(r route) []contender {
	local := localFiles{r.bench, "parquet"}
	return r.nexus("nexus run, on the local disk", asItIs, always(job(local.source(r.data), local.sink(r.data))), nil)
}

// remoteFiles has the Parquet files of each data set in a folder.
type remoteFiles struct {
	*bench
	topics
	// block opens a job's block.
	block string
	list  func(folder string) (paths []string, err error)
	open  func(path string) (io.ReadCloser, error)
	put   func(path string, content *os.File) error
}

func (r remoteFiles) folder(d dataset) string { return "/tmp/" + r.topic(d) }

func (r remoteFiles) source(d dataset) string {
	return fmt.Sprintf("%s path = %q, file_format_type = parquet }", r.block, r.folder(d))
}

func (r remoteFiles) sink(d dataset) string {
	return strings.TrimSuffix(r.source(d), " }") + ", compress_codec = snappy }"
}

func (r remoteFiles) empty(d dataset) error {
	r.next(d)
	return nil
}

// fourAtOnce times some work on each file.
func fourAtOnce(list func() ([]string, error), work func(path string) error) timed {
	const workers = 4
	var paths []string
	return after(func() (err error) {
		paths, err = list()
		return err
	})(inProcess(workers, func(worker int) (err error) {
		for i := worker; i < len(paths) && err == nil; i += workers {
			err = work(paths[i])
		}
		return err
	}))
}

func (r remoteFiles) download(d dataset, to func(name string) string) timed {
	return fourAtOnce(func() ([]string, error) { return r.list(r.folder(d)) }, func(remote string) error {
		content, err := r.open(remote)
		if err != nil {
			return err
		}
		defer content.Close()
		file, err := os.Create(to(path.Base(remote)))
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Close())
	})
}

func (r remoteFiles) digest(d dataset) (string, error) {
	return r.dumped(d, "parquet", func(first string) error {
		_, err := r.download(d, func(name string) string { return filepath.Join(filepath.Dir(first), name) })()
		return err
	})
}

func (r remoteFiles) readers(d dataset) []bareClient {
	return []bareClient{{"Go client, fetching the files", r.download(d, func(string) string { return os.DevNull })}}
}

func (r remoteFiles) writers(d dataset) []bareClient {
	return []bareClient{{"Go client, sending the files", fourAtOnce(func() ([]string, error) { return filepath.Glob(filepath.Join(d.folder("parquet"), "*")) }, func(local string) error {
		file, err := os.Open(local)
		if err != nil {
			return err
		}
		defer file.Close()
		return r.put(r.folder(d)+"/"+filepath.Base(local), file)
	})}}
}

func (r remoteFiles) load(d dataset) error {
	_, err := r.writers(d)[0].run()
	return err
}

func (b *bench) startS3() (store, error) {
	server, err := startServer(b, testserver.StartS3)
	if err != nil {
		return nil, err
	}
	ctx, bucket := context.Background(), new(testserver.S3Bucket)
	client := s3.New(s3.Options{
		BaseEndpoint: &server.Endpoint, UsePathStyle: true, Region: "us-east-1", RequestChecksumCalculation: aws.RequestChecksumCalculationWhenRequired,
		Credentials: credentials.NewStaticCredentialsProvider(testserver.S3AccessKey, testserver.S3SecretKey, ""),
	})
	return remoteFiles{bench: b, topics: topics{}, block: "S3File { " + server.JobOptions(),
		list: func(folder string) (paths []string, _ error) {
			for pages := s3.NewListObjectsV2Paginator(client, &s3.ListObjectsV2Input{Bucket: bucket, Prefix: new(folder[1:] + "/")}); pages.HasMorePages(); {
				page, err := pages.NextPage(ctx)
				if err != nil {
					return nil, err
				}
				for _, object := range page.Contents {
					if strings.HasSuffix(*object.Key, ".parquet") {
						paths = append(paths, "/"+*object.Key)
					}
				}
			}
			return paths, nil
		},
		open: func(path string) (io.ReadCloser, error) {
			object, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: bucket, Key: new(path[1:])})
			if err != nil {
				return nil, err
			}
			return object.Body, nil
		},
		put: func(path string, content *os.File) error {
			_, err := client.PutObject(ctx, &s3.PutObjectInput{Bucket: bucket, Key: new(path[1:]), Body: content})
			return err
		},
	}, nil
}

func (b *bench) startHDFS() (store, error) {
	cluster, err := startServer(b, testserver.HadoopOptions{}.Start)
	if err != nil {
		return nil, err
	}
	settings, err := hadoopconf.Load(cluster.Conf)
	if err != nil {
		return nil, err
	}
	options := hdfs.ClientOptionsFromConf(settings)
	options.User = "bench"
	client, err := hdfs.NewClient(options)
	return remoteFiles{bench: b, topics: topics{}, block: fmt.Sprintf("HdfsFile { fs.defaultFS = \"hdfs://hacluster\", hdfs_site_path = %q\n", filepath.Join(cluster.Conf, "hdfs-site.xml")),
		list: func(folder string) (paths []string, _ error) {
			entries, err := client.ReadDir(folder)
			for _, entry := range entries {
				if !entry.IsDir() {
					paths = append(paths, folder+"/"+entry.Name())
				}
			}
			return paths, err
		},
		open: func(path string) (io.ReadCloser, error) { return client.Open(path) },
		put: func(name string, content *os.File) error {
			if err := client.MkdirAll(path.Dir(name), 0o777); err != nil {
				return err
			}
			file, err := client.Create(name)
			if err != nil {
				return err
			}
			_, err = io.Copy(file, content)
			return errors.Join(err, testserver.Eventually(file.Close)) // the name node may not have heard of the last block yet
		},
	}, err
}
