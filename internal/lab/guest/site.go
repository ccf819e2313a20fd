package guest

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/imgctl/imgctl/internal/artifact/evidence"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/lab/standin"
	"github.com/imgctl/imgctl/internal/lab/testnet"
)

// BusyboxImage is a container image that every site's registry has.
const BusyboxImage = standin.Host + "/imgctl/busybox:1"

// A Recorder keeps what a site learns while it is open.
type Recorder interface {
	// LogPath returns the file for a log with a short name, such as "node-1-serial".
	LogPath(name string) string
	// NoteBooted gets the layer images and the config of each guest that is powered on.
	NoteBooted(files []release.File)
	NoteKernel(version string)
	NoteTimeline(hostname string, events []evidence.Event)
	// NoteStandIns gets the container images that were pulled in place of upstream's.
	NoteStandIns(images []string)
}

// Content is what a site offers its guests.
type Content struct {
	// Files answers at the project's address.
	Files http.Handler
	// Images are in the registry, besides busybox and pause.
	Images standin.Images
}

// Dirs serves each file from the first of some directories that has it.
func Dirs(dirs ...string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		for _, dir := range dirs {
			if _, err := os.Stat(filepath.Join(dir, request.URL.Path)); err == nil {
				http.FileServer(http.Dir(dir)).ServeHTTP(w, request)
				return
			}
		}
		http.NotFound(w, request)
	})
}

// SiteOptions describe a site.
type SiteOptions struct {
	// URL is the project's address.
	URL     string
	Content Content
	// Limit is that of the site's clock.
	Limit time.Duration
	// Scope closes the site, and powers its guests off.
	Scope    *Scope
	Recorder Recorder
}

// A Site is a private network with the servers that guests need.
type Site struct {
	// Clock runs from when the site is opened.
	Clock    *Clock
	Network  *testnet.Network
	Registry *standin.Registry

	lab      *Lab
	scope    *Scope
	recorder Recorder
	// machines outlives the clock, so that guests can still give their journals after a time-out.
	machines context.Context
	// boot is the server that iPXE is sent to.
	boot *http.ServeMux
}

// Idle is the stand-in for a container image that only waits to be stopped.
func (l *Lab) Idle() standin.Source { return standin.StandIn(l.busybox) }

// NewRegistry returns a registry with busybox, pause and some more.
func (l *Lab) NewRegistry(more standin.Images) *standin.Registry {
	registry := standin.NewRegistry()
	registry.Offer(standin.Images{"pause": l.Idle(), "imgctl/busybox": l.Idle()})
	registry.Offer(more)
	return registry
}

// OpenSite starts a network and its servers.
func (l *Lab) OpenSite(ctx context.Context, options SiteOptions) (*Site, error) {
	network, err := testnet.New(ctx)
	if err != nil {
		return nil, err
	}
	clock, stopClock := StartClock(ctx, options.Limit)
	s := &Site{
		Clock:    clock,
		Network:  network,
		Registry: l.NewRegistry(options.Content.Images),
		lab:      l,
		scope:    options.Scope,
		recorder: options.Recorder,
		machines: ctx,
		boot:     http.NewServeMux(),
	}
	s.scope.AtEnd(func() {
		stopClock()
		network.Close()
		s.recorder.NoteStandIns(s.Registry.StandIns())
	})

	return s, errors.Join(
		network.Serve(ctx, "https://"+standin.Host, s.Registry),
		network.Serve(ctx, options.URL, options.Content.Files),
	)
}

// serveMirrors has the site's registry answer at each of a node's mirrors.
func (s *Site) serveMirrors(n release.Node) error {
	for _, mirror := range n.Mirrors {
		var registry http.Handler = s.Registry
		// Such an address takes the place of /v2.
		if strings.Contains(mirror, "/v2/") || strings.HasSuffix(mirror, "/v2") {
			registry = http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
				request.URL.Path = "/v2" + request.URL.Path
				s.Registry.ServeHTTP(w, request)
			})
		}
		if testnet.CheckAddress(mirror) != nil {
			continue // The mirror is on the node itself.
		}
		if err := s.Network.Serve(s.machines, mirror, registry); err != nil {
			return err
		}
	}
	return nil
}
