package files

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"nexus/sdk"
	"nexus/storage"
	"nexus/storage/kerberos"
)

// Place is the disk, bucket or cluster that a plugin's paths are on. Its zero value is the disk.
type Place struct {
	root storage.Location
	// sites adds the properties that are in files, which are read only to connect.
	sites   func(storage.Properties) error
	written storage.Properties
	store   *storage.Storage

	loading    sync.Once
	unreadable error
}

// Placer is the options that name a Place.
type Placer interface {
	Place(sdk.Written, sdk.Env) (*Place, error)
}

// Remote reports whether reaching the files takes a connection.
func (p *Place) Remote() bool { return p.root.Kind() != storage.Local }

// AtOnce is how many files are worth opening, moving or removing side by side.
func (p *Place) AtOnce() int {
	const requests = 16
	if p.Remote() {
		return requests
	}
	return 1
}

// Path checks a written path, and returns it without a scheme.
func (p *Place) Path(written string) (string, error) {
	if !p.Remote() {
		if local := strings.TrimPrefix(written, "file://"); local != "" && !strings.Contains(local, "://") {
			return local, nil
		}
		return "", fmt.Errorf("%q is not a local path; name one of this machine, or use S3File or HdfsFile", written)
	}
	location, err := storage.Parse(written)
	switch {
	case err != nil:
		return "", err
	case location.Scheme != "" && (location.Kind() != p.root.Kind() || location.Host != "" && location.Host != p.root.Host):
		return "", fmt.Errorf("%s is not in %s; correct one of them", written, p.root.With(""))
	case !strings.HasPrefix(location.Path, "/"):
		return "", fmt.Errorf("%q is not a whole path; start it with /", written)
	}
	return path.Clean(location.Path), nil
}

// Name returns a path in full, for people and for saved state.
func (p *Place) Name(path string) string {
	if p.Remote() {
		return p.root.With(filepath.ToSlash(path))
	}
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}

// Connect returns the file system.
func (p *Place) Connect(ctx context.Context) (storage.FS, error) {
	if !p.Remote() {
		return storage.Disk{}, nil
	}
	p.loading.Do(func() {
		if p.sites != nil {
			p.unreadable = p.sites(p.store.Properties)
		}
		maps.Copy(p.store.Properties, p.written)
	})
	if p.unreadable != nil {
		return nil, p.unreadable
	}
	return p.store.At(ctx, p.root)
}

// Close ends the connection.
func (p *Place) Close() error {
	if p.store == nil {
		return nil
	}
	return p.store.Close()
}

// S3Options name a bucket.
type S3Options struct {
	Bucket      string            `option:"bucket" doc:"The bucket, such as s3a://lake."`
	Endpoint    string            `option:"fs.s3a.endpoint" doc:"The server, such as s3.eu-west-1.amazonaws.com or http://localhost:9000. By default AWS."`
	Credentials string            `option:"fs.s3a.aws.credentials.provider" tuning:"true" doc:"Hadoop's class for credentials. Without keys, they come from the AWS variables, profile or role."`
	AccessKey   sdk.Secret        `option:"access_key" alias:"fs.s3a.access.key" doc:"The access key."`
	SecretKey   sdk.Secret        `option:"secret_key" alias:"access_secret,fs.s3a.secret.key" doc:"The secret key."`
	Properties  map[string]string `option:"hadoop_s3_properties" credentials:"true" doc:"More of Hadoop's properties, such as fs.s3a.path.style.access."`
}

// Place implements Placer.
func (o S3Options) Place(w sdk.Written, env sdk.Env) (*Place, error) {
	root, err := storage.Parse(o.Bucket)
	if root.Scheme == "" && o.Bucket != "" {
		root, err = storage.Parse("s3://" + o.Bucket)
	}
	switch {
	case err != nil || root.Kind() != storage.S3 || root.Path != "/":
		return nil, w.At("bucket").Errorf(`S3File needs the option "bucket" to name a bucket alone`).Suggest(`write one such as "s3a://lake"`)
	case w.Has("fs.s3a.endpoint") && o.Endpoint == "": // as from a variable without a value
		return nil, w.At("fs.s3a.endpoint").Errorf("fs.s3a.endpoint is empty").Suggest("name the server, or remove the option to use AWS")
	case (o.AccessKey == "") != (o.SecretKey == ""):
		return nil, w.At("access_key").Errorf("access_key and secret_key go together").Suggest("give both, or neither")
	case strings.Contains(o.Credentials, "AssumedRole"):
		return nil, w.At("fs.s3a.aws.credentials.provider").Errorf("%s is not supported", o.Credentials).Suggest("name the role in the AWS profile")
	}
	written := storage.Properties{}
	maps.Copy(written, o.Properties)
	for key, value := range map[string]string{
		"fs.s3a.endpoint": o.Endpoint, "fs.s3a.aws.credentials.provider": o.Credentials,
		"fs.s3a.access.key": string(o.AccessKey), "fs.s3a.secret.key": string(o.SecretKey),
	} {
		written[key] = cmp.Or(value, written[key])
	}
	root.Scheme = storage.S3
	return &Place{root: root, written: written, store: storage.New(storage.Properties{}, kerberos.Options{})},
		storage.Review(o.Properties, w.At("hadoop_s3_properties"), env)
}

// HDFSOptions name a cluster.
type HDFSOptions struct {
	Cluster  string           `option:"fs.defaultFS" doc:"The cluster, such as hdfs://namenode:8020, or hdfs://hacluster with hdfs_site_path."`
	Site     string           `option:"hdfs_site_path" doc:"The cluster's hdfs-site.xml. A core-site.xml beside it is read too. By default those in $HADOOP_CONF_DIR."`
	User     string           `option:"remote_user" doc:"The user on a cluster without Kerberos. By default $HADOOP_USER_NAME, or else this machine's."`
	Kerberos kerberos.Options `inline:"true"`
}

// Place implements Placer.
func (o HDFSOptions) Place(w sdk.Written, env sdk.Env) (*Place, error) {
	root, err := storage.Parse(o.Cluster)
	if err != nil || root.Scheme == "" || root.Kind() == storage.S3 {
		return nil, w.At("fs.defaultFS").Errorf(`HdfsFile needs the option "fs.defaultFS" to name a cluster`).Suggest(`write one such as "hdfs://namenode:8020"`)
	}
	if o.User != "" && o.Kerberos.Principal != "" {
		env.Warn(w.At("remote_user").Warnf(`"remote_user" has no effect with Kerberos`))
	}
	sites := func(p storage.Properties) error {
		if o.Site == "" {
			return p.AddSiteFolder("")
		}
		if err := cmp.Or(p.AddSiteFolder(filepath.Dir(o.Site)), p.AddSiteFile(o.Site)); err != nil {
			return w.At("hdfs_site_path").Errorf("%v", err)
		}
		return nil
	}
	return &Place{root: root, sites: sites, written: storage.Properties{storage.UserKey: o.User}, store: storage.New(storage.Properties{}, o.Kerberos)},
		o.Kerberos.Check(w)
}
