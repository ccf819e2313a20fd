// Package web downloads files over HTTP into the cache, verified as they stream.
package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/imgctl/imgctl/internal/base/cache"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/source"
)

const (
	// stall is how long a server may be silent before the try is given up.
	stall   = time.Minute
	maxText = 4 << 20
)

// ErrNotFound is wrapped by the error for a 404.
var ErrNotFound = errors.New("404 Not Found")

// Blob returns the file with the digest want from the cache, else from address. If want is zero it always downloads.
func Blob(ctx context.Context, env source.Env, address string, want digest.SHA256) (blob cache.Blob, err error) {
	if blob, ok := env.Cache.Blob(want); ok {
		return blob, nil
	}
	if err := env.Online(Redact(address)); err != nil {
		return cache.Blob{}, err
	}
	env.Log.Stepf("downloading %s", Redact(address))
	err = get(ctx, env, address, func(response *http.Response, body io.Reader) (err error) {
		body, done := env.Log.Track(path.Base(response.Request.URL.Path), response.ContentLength, body)
		defer done()
		blob, err = env.Cache.PutBlob(body, want)
		return err
	})
	return blob, err
}

// Text returns a small file, such as a checksum, without caching it.
func Text(ctx context.Context, env source.Env, address string) (string, error) {
	if err := env.Online(Redact(address)); err != nil {
		return "", err
	}
	var text []byte
	err := get(ctx, env, address, func(_ *http.Response, body io.Reader) (err error) {
		text, err = io.ReadAll(io.LimitReader(body, maxText))
		return err
	})
	return string(text), err
}

func newRequest(ctx context.Context, address string) (*retryablehttp.Request, error) {
	request, err := retryablehttp.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		// The parser's own message would quote the password.
		return nil, fault.Input.Errorf("%q is not a valid address; correct it, and percent-encode any special characters", Redact(address))
	}
	// Otherwise Go would unpack a .gz file that a server labels as encoded, and the digest would change.
	request.Header.Set("Accept-Encoding", "identity")
	return request, nil
}

// get calls read with the body of a successful response, and again from the start if the transfer breaks.
func get(ctx context.Context, env source.Env, address string, read func(*http.Response, io.Reader) error) error {
	request, err := newRequest(ctx, address)
	if err != nil {
		return err
	}
	request.SetResponseHandler(func(response *http.Response) error {
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return nil
		}
		body := watch(response.Body)
		defer func() { _ = body.Close() }() // The body was only read.
		return read(response, body)
	})
	response, err := newClient(env, address).Do(request)
	if response != nil {
		defer response.Body.Close()
	}
	return explain(Redact(address), response, err)
}

// watchedBody closes a response's body once the server has been silent for the time stall.
type watchedBody struct {
	body  io.ReadCloser
	timer *time.Timer
}

func watch(body io.ReadCloser) watchedBody {
	return watchedBody{body: body, timer: time.AfterFunc(stall, func() { _ = body.Close() })}
}

func (w watchedBody) Read(p []byte) (int, error) {
	n, err := w.body.Read(p)
	if n > 0 {
		w.timer.Reset(stall)
	}
	return n, err
}

func (w watchedBody) Close() error {
	w.timer.Stop()
	return w.body.Close()
}

// Client returns the client of this package's downloads, for a library. subject is for messages.
func Client(env source.Env, subject string) *http.Client {
	return newClient(env, subject).StandardClient()
}

// newClient returns a client that retries. It takes HTTPS_PROXY, HTTP_PROXY and NO_PROXY from the environment.
func newClient(env source.Env, address string) *retryablehttp.Client {
	client := retryablehttp.NewClient()
	client.Logger = nil
	client.RetryMax, client.RetryWaitMin, client.RetryWaitMax = source.Retries, source.MinWait, source.MaxWait
	client.ErrorHandler = retryablehttp.PassthroughErrorHandler
	if transport, ok := client.HTTPClient.Transport.(*http.Transport); ok {
		transport.ResponseHeaderTimeout = stall
	}
	client.RequestLogHook = func(_ retryablehttp.Logger, _ *http.Request, attempt int) {
		if attempt > 0 {
			env.Log.Stepf("trying %s again (%d of %d)", Redact(address), attempt, source.Retries)
		}
	}
	client.Backoff = func(least, most time.Duration, attempt int, response *http.Response) time.Duration {
		wait := retryablehttp.DefaultBackoff(least, most, attempt, response)
		if response != nil && response.Header.Get("Retry-After") != "" {
			env.Log.Stepf("the server of %s asks to wait %s (Retry-After); waiting %s", Redact(address), wait.Round(time.Second),
				min(wait, most))
		}
		return min(wait, most)
	}
	client.CheckRetry = func(ctx context.Context, response *http.Response, err error) (bool, error) {
		_, wrongBytes := errors.AsType[cache.MismatchError](err)
		if wrongBytes || local(err) {
			return false, nil
		}
		return retryablehttp.DefaultRetryPolicy(ctx, response, err)
	}
	return client
}

// local reports whether err comes from writing the cache, and not from the network.
func local(err error) bool {
	_, ok := errors.AsType[*fs.PathError](err)
	return ok
}

func explain(address string, response *http.Response, err error) error {
	_, wrongBytes := errors.AsType[cache.MismatchError](err)
	// The client's own message has the whole address, or that of a redirect.
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	switch {
	case wrongBytes:
		return fault.Download.Errorf("%s is not the file that was pinned: %w; nothing of it was kept. "+
			"If it was changed on purpose, correct the digest or run `imgctl lock --update`", address, err)
	case local(err):
		return fmt.Errorf("storing %s: %w", address, err)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fault.Download.Errorf("the download of %s was cut off, in each of %d tries; try again later", address, source.Retries+1)
	case err != nil:
		return fault.Download.Errorf("cannot download %s: %w; check the address, the network and HTTPS_PROXY", address, err)
	case response.StatusCode == http.StatusNotFound:
		return fault.Download.Errorf("cannot download %s: %w; check the address and the version", address, ErrNotFound)
	case response.StatusCode != http.StatusOK:
		return fault.Download.Errorf("cannot download %s: %s; check the address, or try again later", address, response.Status)
	}
	return nil
}

// Stream returns a file of any size as it arrives, without caching it. A transfer that breaks is not tried again. The
// error is fs.ErrNotExist for a 404, and for the 403 that a bucket gives in its place.
func Stream(ctx context.Context, env source.Env, address string) (io.ReadCloser, error) {
	request, err := newRequest(ctx, address)
	if err != nil {
		return nil, err
	}
	response, err := newClient(env, address).Do(request)
	if err == nil && response.StatusCode == http.StatusOK {
		return watch(response.Body), nil
	}
	if response != nil {
		defer response.Body.Close()
	}
	if err == nil && (response.StatusCode == http.StatusNotFound || response.StatusCode == http.StatusForbidden) {
		return nil, fmt.Errorf("%s: %s: %w", Redact(address), response.Status, fs.ErrNotExist)
	}
	return nil, explain(Redact(address), response, err)
}
