// Package store has the places that hold published files by name: a directory, an S3 bucket, and a web server to read from.
package store

import (
	"bytes"
	"context"
	"io"
	"os"

	"github.com/imgctl/imgctl/internal/base/digest"
)

// Source reads files, whose names have slashes. The error for a missing file is fs.ErrNotExist.
type Source interface {
	Open(ctx context.Context, name string) (io.ReadCloser, error)
}

// Store is a Source that can be published to.
type Store interface {
	Source
	// Size and Digest describe a file as cheaply as they can.
	Size(ctx context.Context, name string) (int64, error)
	Digest(ctx context.Context, name string) (digest.SHA256, error)
	// Put replaces a file. Readers see either all of the new file or none of it. The caller must hold the lock.
	Put(ctx context.Context, object Object) error
	// Delete removes a file, or a folder with all in it if name ends in a slash. What is missing is no error.
	// The caller must hold the lock.
	Delete(ctx context.Context, name string) error
	// Lock waits until no other publisher is at work. held ends if the lock is lost.
	Lock(ctx context.Context, waiting func()) (held context.Context, unlock func(), err error)
}

// Object is a file to publish.
type Object struct {
	Name   string
	SHA256 digest.SHA256
	Size   int64
	// Path names a file with the object's bytes. If Path is empty, Data has the bytes.
	Path string
	Data []byte
	// Index is set for a file that is rewritten, and so must not be cached.
	Index bool
}

// Text returns an object that is held in memory.
func Text(name string, data []byte) Object {
	return Object{Name: name, SHA256: digest.Of(data), Size: int64(len(data)), Data: data}
}

// Open returns the object's bytes. The reader can seek, without which a client could not try a failed upload again.
func (o Object) Open() (io.ReadSeekCloser, error) {
	if o.Path == "" {
		return memoryFile{bytes.NewReader(o.Data)}, nil
	}
	return os.Open(o.Path)
}

type memoryFile struct{ *bytes.Reader }

func (memoryFile) Close() error { return nil }

// maxRead is far above the size of any index, release or test result.
const maxRead = 64 << 20

// Read returns a small file.
func Read(ctx context.Context, s Source, name string) ([]byte, error) {
	r, err := s.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(io.LimitReader(r, maxRead))
}

// Hash reads a whole file, and returns its digest.
func Hash(ctx context.Context, s Source, name string) (digest.SHA256, error) {
	r, err := s.Open(ctx, name)
	if err != nil {
		return digest.SHA256{}, err
	}
	defer r.Close()
	sum, _, err := digest.Read(r)
	return sum, err
}
