package storage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"

	"nexus/sdk"
)

const (
	// An object has at most maxParts, and one request carries at most maxRequest bytes.
	maxParts, maxRequest = 10_000, 5 << 30
	// partSize is what a writer holds in memory, twice over while a part is on its way.
	partSize = 8 << 20
	// largePart is for bytes that are on a disk or in the bucket already.
	largePart, largePartsAtOnce = 64 << 20, 4
)

// Replace implements FS.
func (b *Bucket) Replace(ctx context.Context, path string, data []byte) error {
	return b.put(ctx, path, bytes.NewReader(data))
}

func (b *Bucket) put(ctx context.Context, path string, content io.ReadSeeker) error {
	_, err := b.client.PutObject(ctx, &s3.PutObjectInput{Bucket: &b.name, Key: keyOf(path), Body: content})
	return b.explain("write", path, err)
}

// WriteNew implements FS.
func (b *Bucket) WriteNew(ctx context.Context, path string, data []byte) error {
	_, err := b.Swap(ctx, path, "", data)
	if errors.Is(err, ErrChanged) {
		return b.explain("write", path, fs.ErrExist)
	}
	return err
}

// Swap writes an object if its version has a tag, or with no tag if there is none, and returns the
// new tag. Otherwise it fails with ErrChanged. No two callers may write the same data.
func (b *Bucket) Swap(ctx context.Context, path, tag string, data []byte) (string, error) {
	request := &s3.PutObjectInput{Bucket: &b.name, Key: keyOf(path), Body: bytes.NewReader(data), IfMatch: &tag}
	if tag == "" {
		request.IfMatch, request.IfNoneMatch = nil, aws.String("*")
	}
	written, err := b.client.PutObject(ctx, request)
	if err = b.explain("write", path, err); err == nil {
		return aws.ToString(written.ETag), nil
	}
	if !errors.Is(err, ErrChanged) && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	// The client repeats a request whose reply was lost, and may so have lost to itself.
	current, tag, err := b.Get(ctx, path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !bytes.Equal(current, data) {
		return "", b.explain("write", path, ErrChanged)
	}
	return tag, err
}

// CheckConditionalWrites fails if the server lets Swap overwrite what it should not.
func (b *Bucket) CheckConditionalWrites(ctx context.Context, folder string) error {
	probe := hiddenBeside(folder + "/probe")
	_, err := b.Swap(ctx, probe, "", []byte("first"))
	if err != nil {
		return err
	}
	for _, tag := range []string{"", `"00000000000000000000000000000000"`} {
		if _, refusal := b.Swap(ctx, probe, tag, []byte("second")); refusal == nil {
			err = sdk.Permanent(errors.New("this S3 server ignores If-None-Match or If-Match, so two writers could overwrite each other; upgrade it"))
		} else if !errors.Is(refusal, ErrChanged) {
			err = refusal
		}
	}
	return errors.Join(err, b.Remove(ctx, probe))
}

// upload is an object that is sent in parts.
type upload struct {
	*Bucket
	ctx   context.Context
	path  string
	id    *string
	parts []*types.CompletedPart
	sends errgroup.Group
}

func (b *Bucket) startUpload(ctx context.Context, path string, atOnce int) (*upload, error) {
	started, err := b.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: &b.name, Key: keyOf(path)})
	if err != nil {
		return nil, b.explain("write", path, err)
	}
	u := &upload{Bucket: b, ctx: ctx, path: path, id: started.UploadId}
	u.sends.SetLimit(atOnce)
	return u, nil
}

// add sends the next part in the background. send returns its tag.
func (u *upload) add(send func(number *int32) (*string, error)) {
	part := &types.CompletedPart{PartNumber: aws.Int32(int32(len(u.parts) + 1))}
	u.parts = append(u.parts, part)
	u.sends.Go(func() (err error) {
		part.ETag, err = send(part.PartNumber)
		return u.explain("write", u.path, err)
	})
}

func (u *upload) addBytes(content io.ReadSeeker) {
	u.add(func(number *int32) (*string, error) {
		sent, err := u.client.UploadPart(u.ctx, &s3.UploadPartInput{Bucket: &u.name, Key: keyOf(u.path), UploadId: u.id, PartNumber: number, Body: content})
		if err != nil {
			return nil, err
		}
		return sent.ETag, nil
	})
}

func (u *upload) complete() error {
	err := u.sends.Wait()
	if err == nil {
		var all types.CompletedMultipartUpload
		for _, part := range u.parts {
			all.Parts = append(all.Parts, *part)
		}
		_, err = u.client.CompleteMultipartUpload(u.ctx, &s3.CompleteMultipartUploadInput{Bucket: &u.name, Key: keyOf(u.path), UploadId: u.id, MultipartUpload: &all})
		err = u.explain("write", u.path, err)
	}
	if err != nil {
		u.abort()
	}
	return err
}

// abort frees the parts. What it cannot free is left to the bucket's lifecycle rule.
func (u *upload) abort() {
	_ = u.sends.Wait()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), dialPatience)
	defer cancel()
	_, _ = u.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &u.name, Key: keyOf(u.path), UploadId: u.id})
}

// inLargeParts makes an object of size bytes from the parts that add is asked for.
func (b *Bucket) inLargeParts(ctx context.Context, path string, size int64, add func(u *upload, from, length int64)) error {
	u, err := b.startUpload(ctx, path, largePartsAtOnce)
	if err != nil {
		return err
	}
	for from, step := int64(0), max(largePart, size/maxParts+1); from < size; from += step {
		add(u, from, min(step, size-from))
	}
	return u.complete()
}

// Upload copies a local file to any storage. To S3 it takes no buffer.
func Upload(ctx context.Context, system FS, path string, local *os.File) error {
	info, err := local.Stat()
	if err != nil {
		return err
	}
	whole := io.NewSectionReader(local, 0, info.Size())
	b, isBucket := system.(*Bucket)
	switch {
	case !isBucket:
		return WriteFrom(ctx, system, path, whole)
	case info.Size() <= largePart:
		return b.put(ctx, path, whole)
	}
	return b.inLargeParts(ctx, path, info.Size(), func(u *upload, from, length int64) { u.addBytes(io.NewSectionReader(local, from, length)) })
}

// Rename implements FS.
func (b *Bucket) Rename(ctx context.Context, from, to string) error {
	info, err := b.head(ctx, from)
	if err != nil {
		return err
	}
	source := aws.String(strings.NewReplacer("%2F", "/", "+", "%20").Replace(url.QueryEscape(b.name + rooted(from))))
	if info.size <= maxRequest {
		_, err = b.client.CopyObject(ctx, &s3.CopyObjectInput{Bucket: &b.name, Key: keyOf(to), CopySource: source})
		err = b.explain("write", to, err)
	} else {
		err = b.copyInParts(ctx, source, to, info.size)
	}
	if err != nil {
		return err
	}
	return b.Remove(ctx, from)
}

func (b *Bucket) copyInParts(ctx context.Context, source *string, to string, size int64) error {
	return b.inLargeParts(ctx, to, size, func(u *upload, from, length int64) {
		u.add(func(number *int32) (*string, error) {
			copied, err := b.client.UploadPartCopy(ctx, &s3.UploadPartCopyInput{
				Bucket: &b.name, Key: keyOf(to), UploadId: u.id, PartNumber: number,
				CopySource: source, CopySourceRange: aws.String(fmt.Sprintf("bytes=%d-%d", from, from+length-1)),
			})
			if err != nil {
				return nil, err
			}
			return copied.CopyPartResult.ETag, nil
		})
	})
}

// Create implements FS. The object appears at Close.
func (b *Bucket) Create(ctx context.Context, path string) (Writer, error) {
	return &objectWriter{bucket: b, ctx: ctx, path: path}, nil
}

type objectWriter struct {
	bucket *Bucket
	ctx    context.Context
	path   string
	upload *upload
	// held is filled while sent is on its way.
	held, sent []byte
	failure    error
	ended      bool
}

func (w *objectWriter) Write(p []byte) (n int, _ error) {
	for n < len(p) && w.failure == nil {
		if len(w.held) == partSize {
			w.failure = w.sendHeld()
			continue
		}
		more := min(len(p)-n, partSize-len(w.held))
		w.held, n = append(w.held, p[n:n+more]...), n+more
	}
	return n, w.failure
}

func (w *objectWriter) sendHeld() (err error) {
	if w.upload == nil {
		if w.upload, err = w.bucket.startUpload(w.ctx, w.path, 1); err != nil {
			return err
		}
	}
	if err := w.upload.sends.Wait(); err != nil {
		return err
	}
	w.upload.addBytes(bytes.NewReader(w.held))
	w.held, w.sent = w.sent[:0], w.held
	return nil
}

func (w *objectWriter) Close() error {
	switch {
	case w.ended:
	case w.failure != nil:
		w.Abort()
	case w.upload == nil:
		w.failure = w.bucket.Replace(w.ctx, w.path, w.held)
	default:
		w.upload.addBytes(bytes.NewReader(w.held))
		w.failure = w.upload.complete()
	}
	w.ended, w.held, w.sent = true, nil, nil
	return w.failure
}

func (w *objectWriter) Abort() {
	if !w.ended && w.upload != nil {
		w.upload.abort()
	}
	w.ended = true
}
