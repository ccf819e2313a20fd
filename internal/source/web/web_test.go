package web_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/fault/faulttest"
	"github.com/imgctl/imgctl/internal/source/web"
	"github.com/imgctl/imgctl/internal/testenv"
)

const body = "the whole file"

var sum = digest.Of([]byte(body))

func text(answer string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, answer) }
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "0")
		w.WriteHeader(code)
	}
}

func cutOff(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Length", fmt.Sprint(len(body)))
	fmt.Fprint(w, body[:4])
}

// serve gives the answers in turn, and the last answer from then on. Its address has a password.
func serve(t *testing.T, answers ...http.HandlerFunc) (address string, requests *atomic.Int32) {
	t.Helper()
	requests = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "secret" {
			t.Errorf("the server got the password %q", password)
		}
		answers[min(int(requests.Add(1)), len(answers))-1](w, r)
	}))
	t.Cleanup(server.Close)
	return strings.Replace(server.URL, "//", "//user:secret@", 1) + "/tool.tgz", requests
}

func TestBlob(t *testing.T) {
	t.Parallel()
	labelled := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		fmt.Fprint(w, body)
	}
	for name, c := range map[string]struct {
		answers  []http.HandlerFunc
		requests int32
		failure  string
	}{
		"at once":             {[]http.HandlerFunc{text(body)}, 1, ""},
		"labelled as encoded": {[]http.HandlerFunc{labelled}, 1, ""},
		"cut off once":        {[]http.HandlerFunc{cutOff, text(body)}, 2, ""},
		"server error once":   {[]http.HandlerFunc{status(500), text(body)}, 2, ""},
		"always cut off":      {[]http.HandlerFunc{cutOff}, 5, "cut off, in each of 5 tries"},
		"always unavailable":  {[]http.HandlerFunc{status(503)}, 5, "503"},
		"wrong digest":        {[]http.HandlerFunc{text("other")}, 1, sum.String() + " was expected"},
		"not found":           {[]http.HandlerFunc{status(404)}, 1, web.ErrNotFound.Error()},
		"forbidden":           {[]http.HandlerFunc{status(403)}, 1, "403"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var said strings.Builder
			env := testenv.Private(t, &said)
			address, requests := serve(t, c.answers...)
			blob, err := web.Blob(t.Context(), env, address, sum)
			var want []string
			if c.failure != "" {
				faulttest.Check(t, err, fault.Download, c.failure, "/tool.tgz")
			} else {
				if err != nil || !sum.Matches(blob.Path) {
					t.Fatalf("Blob = %+v, %v; want the file", blob, err)
				}
				want = []string{blob.Path}
			}
			if kept, _ := filepath.Glob(filepath.Join(env.Cache.Path("blobs", sum), "../../*/*")); !slices.Equal(kept, want) {
				t.Errorf("the cache has %q, want %q", kept, want)
			}
			if requests.Load() != c.requests {
				t.Errorf("%d requests, want %d", requests.Load(), c.requests)
			}
			if all := fmt.Sprint(said.String(), err); strings.Contains(all, "secret") {
				t.Errorf("the password is shown in %q", all)
			}
		})
	}
}

func TestOffline(t *testing.T) {
	t.Parallel()
	online := testenv.Private(t, io.Discard)
	offline := online
	offline.Offline = true
	address, requests := serve(t, text(body))
	_, err := web.Blob(t.Context(), offline, address, sum)
	faulttest.Check(t, err, fault.Download, "--offline", "//xxxxx@")
	_, err = web.Text(t.Context(), offline, address)
	faulttest.Check(t, err, fault.Download, "--offline")
	if blob, err := web.Blob(t.Context(), online, address, digest.SHA256{}); err != nil || blob.SHA256 != sum {
		t.Fatalf("Blob without a digest = %+v, %v; want %s", blob, err, sum)
	}
	if _, err := web.Blob(t.Context(), offline, address, sum); err != nil || requests.Load() != 1 {
		t.Errorf("Blob from the cache = %v after %d requests, want no error after 1", err, requests.Load())
	}
}

func TestMalformedAddressKeepsItsPassword(t *testing.T) {
	t.Parallel()
	for _, address := range []string{
		"http://user:secret@127.0.0.1:port/f",
		"http://user:secret%@127.0.0.1/f",
		"http://user:secret/x@127.0.0.1/f",
	} {
		var said strings.Builder
		_, err := web.Blob(t.Context(), testenv.Private(t, &said), address, sum)
		faulttest.Check(t, err, fault.Input, "127.0.0.1")
		if all := fmt.Sprint(said.String(), err); strings.Contains(all, "secret") {
			t.Errorf("the password is shown in %q", all)
		}
	}
}

func TestChecksum(t *testing.T) {
	t.Parallel()
	expand := strings.NewReplacer("GOOD", sum.String(), "UPPER", strings.ToUpper(sum.String()), "OTHER", digest.Of(nil).String()).Replace
	for form, found := range map[string]bool{
		"GOOD": true, "UPPER\r\n": true, "GOOD  -\n": true,
		"OTHER  my-tool.tgz\nGOOD  tool.tgz\n":      true,
		"OTHER *a\r\nGOOD *./dist/tool.tgz\r\n":     true,
		"# sums\nOTHER\ta\nGOOD\ttool.tgz\n":        true,
		"OTHER  tool.tgz.sig\nOTHER  my-tool.tgz\n": false,
		"<html>": false, "": false,
	} {
		address, _ := serve(t, text(expand(form)))
		got, _, err := web.Checksum(t.Context(), testenv.Private(t, io.Discard), address, address+"?token=1")
		if !found {
			faulttest.Check(t, err, fault.Download, "no SHA-256 for tool.tgz", "//xxxxx@")
		} else if err != nil || got != sum {
			t.Errorf("Checksum of %q = %s, %v; want %s", form, got, err, sum)
		}
	}
}
