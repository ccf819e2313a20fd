package store

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/source"
)

// S3 is a prefix in a bucket.
type S3 struct {
	client         *minio.Client
	bucket, prefix string
}

// OpenS3 takes BUCKET or BUCKET/PREFIX. The server, the region and the credentials are given as to AWS's own tools,
// except that no metadata service is asked.
func OpenS3(location string) (*S3, error) {
	bucket, prefix, _ := strings.Cut(strings.TrimRight(location, "/"), "/")
	if bucket == "" {
		return nil, fault.Input.Errorf("s3://%s names no bucket; write s3://BUCKET/PREFIX", location)
	}
	endpoint, err := url.Parse(cmp.Or(endpointOfEnvironment("S3"), "https://s3.amazonaws.com"))
	if err != nil || endpoint.Host == "" {
		return nil, fault.Input.Errorf("AWS_ENDPOINT_URL is not an address; write it as in https://s3.example.com")
	}
	keys, err := findCredentials()
	if err != nil {
		return nil, err
	}
	client, err := minio.New(endpoint.Host, &minio.Options{
		Creds:      keys,
		Secure:     endpoint.Scheme != "http",
		MaxRetries: source.Retries + 1,
		Region:     regionOfEnvironment(),
	})
	if err != nil {
		return nil, fault.Input.Errorf("AWS_ENDPOINT_URL: %w; correct it", err)
	}
	return &S3{client: client, bucket: bucket, prefix: prefix}, nil
}

func (s *S3) key(name string) string { return path.Join(s.prefix, name) }

// explain adds the remedy to the error of a request for a file. It gives fs.ErrNotExist for a missing file.
func (s *S3) explain(name string, err error) error {
	where := "s3://" + s.bucket + "/" + s.key(name)
	switch answer := minio.ToErrorResponse(err); {
	case err == nil:
		return nil
	case answer.Code == minio.NoSuchKey:
		return fmt.Errorf("%s: %w", where, fs.ErrNotExist)
	case answer.Code == minio.NoSuchBucket || answer.Code == minio.InvalidBucketName:
		return fault.Input.Errorf("there is no bucket %s; correct its name, or create it", s.bucket)
	case answer.StatusCode == http.StatusForbidden:
		return fault.Input.Errorf("%s: %w; check the credentials, "+
			"which must allow listing the bucket and getting, putting and deleting objects", where, err)
	}
	return fault.Download.Errorf("%s: %w; check AWS_ENDPOINT_URL, AWS_REGION and the network", where, err)
}

// Open implements Source.
func (s *S3) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	body, _, _, err := minio.Core{Client: s.client}.GetObject(ctx, s.bucket, s.key(name), minio.GetObjectOptions{})
	return body, s.explain(name, err)
}

func (s *S3) stat(ctx context.Context, name string) (minio.ObjectInfo, error) {
	info, err := s.client.StatObject(ctx, s.bucket, s.key(name), minio.StatObjectOptions{})
	return info, s.explain(name, err)
}

// Size implements Store.
func (s *S3) Size(ctx context.Context, name string) (int64, error) {
	info, err := s.stat(ctx, name)
	return info.Size, err
}

// digestField is the field of an object's metadata in which Put notes its SHA-256.
const digestField = "Sha256"

// Digest implements Store. A file that another tool has put there has to be downloaded.
func (s *S3) Digest(ctx context.Context, name string) (digest.SHA256, error) {
	info, err := s.stat(ctx, name)
	if err != nil {
		return digest.SHA256{}, err
	}
	if noted, err := digest.Parse(info.UserMetadata[digestField]); err == nil {
		return noted, nil
	}
	return Hash(ctx, s, name)
}

// contentTypes has the types of the files that people open in a browser.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".json": "application/json",
	".ign":  "application/json",
	".bu":   "text/plain; charset=utf-8",
	".conf": "text/plain; charset=utf-8",
	".txt":  "text/plain; charset=utf-8",
}

// Put implements Store.
func (s *S3) Put(ctx context.Context, o Object) error {
	r, err := o.Open()
	if err != nil {
		return err
	}
	defer r.Close()
	options := minio.PutObjectOptions{
		ContentType:  contentTypes[path.Ext(o.Name)],
		CacheControl: "public, max-age=31536000, immutable",
		UserMetadata: map[string]string{digestField: o.SHA256.String()},
	}
	if o.Index {
		options.CacheControl = "no-cache"
	}
	_, err = s.client.PutObject(ctx, s.bucket, s.key(o.Name), r, o.Size, options)
	return s.explain(o.Name, err)
}

// Delete implements Store.
func (s *S3) Delete(ctx context.Context, name string) error {
	if !strings.HasSuffix(name, "/") {
		return s.explain(name, s.client.RemoveObject(ctx, s.bucket, s.key(name), minio.RemoveObjectOptions{}))
	}
	for object := range s.client.ListObjectsIter(ctx, s.bucket, minio.ListObjectsOptions{Prefix: s.key(name) + "/", Recursive: true}) {
		err := object.Err
		if err == nil {
			err = s.client.RemoveObject(ctx, s.bucket, object.Key, minio.RemoveObjectOptions{})
		}
		if err != nil {
			return s.explain(name, err)
		}
	}
	return context.Cause(ctx)
}
