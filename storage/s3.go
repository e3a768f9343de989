package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"

	"nexus/sdk"
)

// patience is how long a server may stay silent.
const patience = 2 * time.Minute

// Bucket is the FS of one S3 bucket. A folder exists while there is a file under it.
type Bucket struct {
	name      string
	client    *s3.Client
	transport *http.Transport
}

var regionInEndpoint = regexp.MustCompile(`s3[.-](?:dualstack\.)?([a-z]{2}(?:-[a-z]+)+-\d)\.amazonaws\.com`)

// OpenBucket sends no request yet. What the properties leave out comes from the usual AWS variables,
// profile and role.
func OpenBucket(ctx context.Context, name string, p Properties) (*Bucket, error) {
	endpoint := p.First("s3.endpoint", "fs.s3a.endpoint")
	if scheme := "https://"; endpoint != "" && !strings.Contains(endpoint, "://") {
		if strings.EqualFold(p.First("fs.s3a.connection.ssl.enabled"), "false") {
			scheme = "http://"
		}
		endpoint = scheme + endpoint
	}
	region := p.First("s3.region", "client.region", "fs.s3a.endpoint.region")
	if found := regionInEndpoint.FindStringSubmatch(endpoint); found != nil {
		region = cmp.Or(region, found[1])
	}
	settings, err := config.LoadDefaultConfig(ctx, config.WithRegion(region), config.WithDefaultRegion("us-east-1"),
		config.WithCredentialsProvider(p.S3Keys()), config.WithLogger(logging.Nop{}), config.WithHTTPClient(awshttp.NewBuildableClient()))
	if err != nil {
		return nil, sdk.Permanent(fmt.Errorf("cannot read the AWS settings: %w", err))
	}
	b := &Bucket{name: name, transport: settings.HTTPClient.(*awshttp.BuildableClient).GetTransport()}
	b.transport.DialContext, b.transport.MaxIdleConnsPerHost = new(dialer).dial, 64
	b.transport.DisableCompression = true // a file with Content-Encoding is read as it is stored
	b.client = s3.NewFromConfig(settings, func(o *s3.Options) {
		o.HTTPClient = &http.Client{Transport: b.transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
		if endpoint != "" {
			o.BaseEndpoint = &endpoint
		}
		server, err := url.Parse(aws.ToString(o.BaseEndpoint))
		o.UsePathStyle = p.IsTrue("s3.path-style-access", "fs.s3a.path.style.access") ||
			err == nil && server.Host != "" && !strings.Contains(server.Hostname(), ".") // such as localhost, which has no subdomains
		// Many other stores refuse the checksums that AWS added in 2025.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	})
	return b, nil
}

// S3Keys returns the keys in the properties, or nil.
func (p Properties) S3Keys() aws.CredentialsProvider {
	if id := p.First("s3.access-key-id", "fs.s3a.access.key"); id != "" {
		return credentials.NewStaticCredentialsProvider(id,
			p.First("s3.secret-access-key", "fs.s3a.secret.key"), p.First("s3.session-token", "fs.s3a.session.token"))
	}
	if strings.HasSuffix(p.First("fs.s3a.aws.credentials.provider"), "AnonymousAWSCredentialsProvider") {
		return aws.AnonymousCredentials{}
	}
	return nil
}

// Close ends the idle connections.
func (b *Bucket) Close() error {
	b.transport.CloseIdleConnections()
	return nil
}

func keyOf(path string) *string { return aws.String(rooted(path)[1:]) }

func prefixOf(folder string) *string {
	return aws.String(strings.TrimPrefix(rooted(folder)[1:]+"/", "/"))
}

// ErrChanged says that a file is not the version that a request was made for.
var ErrChanged = errors.New("the file has changed meanwhile")

// explain gives an answer of the server its meaning.
func (b *Bucket) explain(operation, path string, err error) error {
	if err == nil {
		return nil
	}
	status, code := 0, ""
	if response, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		status = response.HTTPStatusCode()
	}
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		code = refusal.ErrorCode()
	}
	switch {
	case code == "NoSuchBucket":
		err = sdk.Permanent(fmt.Errorf("there is no bucket %q; create it, or check its name and the endpoint", b.name))
	case status == http.StatusNotFound && code != "NoSuchUpload":
		err = fs.ErrNotExist
	case status == http.StatusForbidden:
		err = fmt.Errorf("%w (%s); check the access key, the secret key and the bucket's policy", fs.ErrPermission, code)
	case status == http.StatusPreconditionFailed:
		err = ErrChanged
	case status == http.StatusMovedPermanently, code == "AuthorizationHeaderMalformed":
		err = sdk.Permanent(errors.New("the bucket is in another region; give its region or its endpoint"))
	}
	return &fs.PathError{Op: operation, Path: "s3://" + b.name + rooted(path), Err: err}
}

// objectInfo describes an object, or with a negative size a folder.
type objectInfo struct {
	name     string
	size     int64
	modified time.Time
	tag      string
}

func (i objectInfo) Name() string { return i.name }
func (i objectInfo) Size() int64  { return max(i.size, 0) }
func (i objectInfo) IsDir() bool  { return i.size < 0 }
func (i objectInfo) Sys() any     { return nil }

// ModTime is in whole seconds, because only listings have more.
func (i objectInfo) ModTime() time.Time { return i.modified.Truncate(time.Second) }

func (i objectInfo) Mode() fs.FileMode {
	if i.IsDir() {
		return fs.ModeDir | folderMode
	}
	return fileMode
}

func baseOf(key string) string {
	key = strings.TrimSuffix(key, "/")
	return key[strings.LastIndexByte(key, '/')+1:]
}

func (b *Bucket) head(ctx context.Context, path string) (objectInfo, error) {
	found, err := b.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &b.name, Key: keyOf(path)})
	if err != nil {
		return objectInfo{}, b.explain("open", path, err)
	}
	return objectInfo{baseOf(rooted(path)), aws.ToInt64(found.ContentLength), aws.ToTime(found.LastModified), aws.ToString(found.ETag)}, nil
}

// Stat implements FS.
func (b *Bucket) Stat(ctx context.Context, path string) (fs.FileInfo, error) {
	info, missing := objectInfo{}, error(nil)
	if rooted(path) != "/" {
		// Some stores answer for a folder as for an empty file.
		if info, missing = b.head(ctx, path); missing == nil && info.size > 0 {
			return info, nil
		} else if missing != nil && !errors.Is(missing, fs.ErrNotExist) && !errors.Is(missing, fs.ErrPermission) {
			return nil, missing
		}
	}
	under, err := b.client.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: prefixOf(path), MaxKeys: aws.Int32(1)})
	switch {
	case err != nil:
		return nil, b.explain("list", path, err)
	case len(under.Contents) > 0 || rooted(path) == "/":
		return objectInfo{name: baseOf(rooted(path)), size: -1}, nil
	case missing != nil:
		return nil, missing
	}
	return info, nil
}

// ReadDir implements FS.
func (b *Bucket) ReadDir(ctx context.Context, path string) (entries []fs.DirEntry, _ error) {
	prefix, exists := prefixOf(path), rooted(path) == "/"
	pages := s3.NewListObjectsV2Paginator(b.client, &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: prefix, Delimiter: aws.String("/")})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, b.explain("list", path, err)
		}
		var found []objectInfo
		for _, folder := range page.CommonPrefixes {
			found = append(found, objectInfo{name: strings.TrimSuffix(strings.TrimPrefix(*folder.Prefix, *prefix), "/"), size: -1})
		}
		for _, object := range page.Contents {
			if exists = true; !strings.HasSuffix(*object.Key, "/") { // which only marks a folder
				found = append(found, objectInfo{baseOf(*object.Key), aws.ToInt64(object.Size), aws.ToTime(object.LastModified), aws.ToString(object.ETag)})
			}
		}
		for _, info := range found {
			if info.name == "" || info.name == "." || info.name == ".." {
				return nil, b.explain("list", path, sdk.Permanent(fmt.Errorf("a key in it has the part %q, which no path can name; rename it", info.name)))
			}
			entries = append(entries, fs.FileInfoToDirEntry(info))
		}
	}
	if !exists && len(entries) == 0 {
		return nil, b.explain("list", path, fs.ErrNotExist)
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, nil
}

// Remove implements FS.
func (b *Bucket) Remove(ctx context.Context, path string) error {
	_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: keyOf(path)})
	return unlessMissing(b.explain("remove", path, err))
}

// MakeDirs implements FS.
func (*Bucket) MakeDirs(context.Context, string) error { return nil }

// RemoveEmptyDir implements FS.
func (*Bucket) RemoveEmptyDir(context.Context, string) bool { return false }

// SyncDir implements FS.
func (*Bucket) SyncDir(context.Context, string) error { return nil }
