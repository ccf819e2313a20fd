package standin

import (
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"regexp"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

var manifestByTag = regexp.MustCompile(`/manifests/[^/:]+$`)

// Registry serves images from memory, by repository. Each answers to every tag, since runtimes differ in the version
// of pause that they ask for.
func Registry(ctx context.Context, images map[string]v1.Image) (http.Handler, error) {
	store := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	for repository, image := range images {
		ref, err := name.ParseReference("localhost:1/" + repository)
		if err != nil {
			return nil, err
		}
		if err := remote.Write(ref, image, remote.WithContext(ctx), remote.WithTransport(direct{store})); err != nil {
			return nil, err
		}
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.URL.Path = manifestByTag.ReplaceAllString(r.URL.Path, "/manifests/"+name.DefaultTag)
		store.ServeHTTP(w, r)
	}), nil
}

// direct hands requests to a handler, with no socket between.
type direct struct{ handler http.Handler }

func (d direct) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder, served := httptest.NewRecorder(), r.Clone(r.Context())
	if served.Body == nil {
		served.Body = http.NoBody
	}
	d.handler.ServeHTTP(recorder, served)
	response := recorder.Result()
	response.Request = r
	return response, nil
}
