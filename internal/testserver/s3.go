package testserver

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"nexus/internal/toolcache"
)

// The bucket of an S3 server, and its accounts. The reader may not write.
const (
	S3Bucket    = "lake"
	S3AccessKey = "nexus-tester"
	S3ReaderKey = "nexus-reader"
	S3SecretKey = "not-a-real-secret"
)

var s3Kind = Kind{
	Name:    "s3",
	Install: func() error { _, err := installSeaweedFS(); return err },
	StartUsual: func(dir string) (Server, string, error) {
		s, err := StartS3(dir)
		if err != nil {
			return nil, "", err
		}
		return s, fmt.Sprintf("uri = %q, %s", s.REST, s.IcebergProperties()), nil
	},
}

func installSeaweedFS() (string, error) { return toolcache.Conda("seaweedfs", "seaweedfs=4.18") }

// S3 is SeaweedFS with one bucket, and Apache's REST catalog with its warehouse in that bucket.
type S3 struct {
	// Endpoint and REST are URLs.
	Endpoint, REST string
	// Client also serves the catalog.
	Client *IcebergClient

	weed *Process
	port int
}

var weedPorts = []string{"s3.port", "s3.port.grpc", "master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc"}

// StartS3 starts both.
func StartS3(dir string) (_ *S3, err error) {
	bin, err := installSeaweedFS()
	if err != nil {
		return nil, err
	}
	port, err := FreePorts(len(weedPorts) + 1)
	const identity = `{"name":%q,"credentials":[{"accessKey":%[1]q,"secretKey":%q}],"actions":[%s]}`
	if err := errors.Join(err, writeFiles(dir, map[string]string{"data/.keep": "", "s3.json": `{"identities":[` +
		fmt.Sprintf(identity, S3AccessKey, S3SecretKey, `"Admin","Read","Write","List","Tagging"`) + "," +
		fmt.Sprintf(identity, S3ReaderKey, S3SecretKey, `"Read","List"`) + "]}"})); err != nil {
		return nil, err
	}
	s := &S3{port: port, Endpoint: fmt.Sprint("http://127.0.0.1:", port), REST: fmt.Sprint("http://127.0.0.1:", port+len(weedPorts))}
	s.weed = &Process{Log: filepath.Join(dir, "weed.log"), Command: []string{
		filepath.Join(bin, "weed"), "server", "-dir=" + dir + "/data", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-master.peers=none", "-master.volumeSizeLimitMB=256", "-volume.max=100", "-filer", "-filer.localSocket=" + dir + "/f.sock",
		"-s3", "-s3.port.iceberg=0", "-s3.config=" + dir + "/s3.json", "-s3.localSocket=" + dir + "/s.sock",
	}}
	for i, flag := range weedPorts {
		s.weed.Command = append(s.weed.Command, fmt.Sprintf("-%s=%d", flag, port+i))
	}
	if s.Client, err = startIcebergClient(dir, nil); err != nil {
		return nil, err
	}
	if err = s.weed.startListening(fmt.Sprint("127.0.0.1:", port)); err == nil {
		err = Eventually(func() error {
			_, err := s.Client.Do("bucket", s.Endpoint, S3Bucket, S3AccessKey, S3SecretKey)
			return err
		})
	}
	for i := 0; i < 10 && err == nil; i++ { // one of the first writes stalls until the master is 15 seconds old
		_, err = s.Client.Do("put", "s3://"+S3Bucket+"/warm-up", s.weed.Log)
	}
	if err == nil {
		_, err = s.Client.Do("serve", fmt.Sprint(port+len(weedPorts)), "uri=jdbc:sqlite:"+dir+"/catalog.db", "clients=1", "warehouse=s3://"+S3Bucket+"/warehouse")
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// IcebergProperties are the entries of iceberg.catalog.config that reach the bucket.
func (s *S3) IcebergProperties() string {
	return fmt.Sprintf("s3.endpoint = %q, s3.access-key-id = %q, s3.secret-access-key = %q", s.Endpoint, S3AccessKey, S3SecretKey)
}

// JobOptions are the lines that let S3File reach the bucket.
func (s *S3) JobOptions() string {
	return fmt.Sprintf("bucket = \"s3a://%s\", fs.s3a.endpoint = %q, access_key = %q, secret_key = %q\n", S3Bucket, s.Endpoint, S3AccessKey, S3SecretKey)
}

// Env are the variables that let an AWS client reach the bucket, and nothing else.
func (s *S3) Env() []string {
	return []string{
		"AWS_ENDPOINT_URL=" + s.Endpoint, "AWS_ACCESS_KEY_ID=" + S3AccessKey, "AWS_SECRET_ACCESS_KEY=" + S3SecretKey,
		"AWS_REGION=us-east-1", "AWS_EC2_METADATA_DISABLED=true",
	}
}

// Close implements Server.
func (s *S3) Close() {
	s.Client.Close()
	s.weed.Kill()
	for port := s.port; port < s.port+len(weedPorts); port++ { // it puts these outside its folder
		sockets, _ := filepath.Glob(fmt.Sprintf("/tmp/seaweedfs-*-%d.sock", port))
		for _, socket := range sockets {
			_ = os.Remove(socket)
		}
	}
}
