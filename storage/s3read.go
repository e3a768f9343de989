package storage

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// Open implements FS. If the object is replaced meanwhile, a read fails with ErrChanged.
func (b *Bucket) Open(ctx context.Context, path string) (File, error) {
	info, err := b.head(ctx, path)
	if err != nil {
		return nil, err
	}
	return newFile(&streams{size: info.size, open: func(from, to int64) (io.ReadCloser, error) {
		got, err := b.client.GetObject(ctx, &s3.GetObjectInput{
			Bucket: &b.name, Key: keyOf(path), IfMatch: &info.tag, Range: aws.String(fmt.Sprintf("bytes=%d-%d", from, to-1)),
		})
		if err != nil {
			return nil, b.explain("read", path, err)
		}
		if aws.ToInt64(got.ContentLength) != to-from {
			return nil, errors.Join(b.explain("read", path, errors.New("the server sent other bytes than were asked for")), got.Body.Close())
		}
		return got.Body, nil
	}}, info), nil
}

// Get returns a small object and the tag of its version.
func (b *Bucket) Get(ctx context.Context, path string) (data []byte, tag string, err error) {
	got, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: keyOf(path)})
	if err == nil {
		defer got.Body.Close()
		tag = aws.ToString(got.ETag)
		data, err = io.ReadAll(got.Body)
	}
	return data, tag, b.explain("read", path, err)
}
