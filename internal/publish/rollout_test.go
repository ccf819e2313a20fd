package publish_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/imgctl/imgctl/internal/artifact/evidence"
	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/artifact/sign"
	"github.com/imgctl/imgctl/internal/publish"
	"github.com/imgctl/imgctl/internal/publish/publishtest"
	"github.com/imgctl/imgctl/internal/publish/store"
	"github.com/imgctl/imgctl/internal/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// mortal is a store whose publisher dies after some writes. A store's writes are atomic, so that is all that a kill can leave.
type mortal struct {
	store.Store
	left *atomic.Int64
}

var errKilled = errors.New("killed")

func (m mortal) Put(ctx context.Context, o store.Object) error {
	if m.left.Add(-1) < 0 {
		return errKilled
	}
	return m.Store.Put(ctx, o)
}

// Delete dies halfway through a folder.
func (m mortal) Delete(ctx context.Context, name string) error {
	if strings.HasSuffix(name, "/") {
		if err := m.Delete(ctx, name+release.Name); err != nil {
			return err
		}
	}
	if m.left.Add(-1) < 0 {
		return errKilled
	}
	return m.Store.Delete(ctx, name)
}

// history is a site's releases, oldest first. All are stable, so each command is the first that makes the ledger binding.
var history = []string{"1.0.0", "1.0.1", "1.0.2"}

type scene struct {
	t     *testing.T
	owner publishtest.Owner
	// digests are those of history.
	digests []string
}

func (s *scene) publish(to store.Store, version string, channel feed.Channel) (string, error) {
	done, err := publish.SiteOn(to).Publish(s.t.Context(), s.owner.Publisher(s.t, version, channel))
	return done.Release.String(), err
}

func (s *scene) fill(files store.Store) {
	s.digests = nil
	for _, version := range history {
		d, err := s.publish(files, version, feed.Stable)
		must(s.t, err)
		s.digests = append(s.digests, d)
	}
}

func (s *scene) verify(files store.Store) error {
	editor := s.owner.Editor()
	_, err := publish.Verifier{Log: editor.Env.Log, Keys: editor.Trusted, All: true}.Verify(s.t.Context(), publish.SiteOn(files))
	return err
}

// offered returns the versions in the manifest of "tool", and fails the test if it names a file that is not there.
func (s *scene) offered(files store.Store) (versions []string) {
	s.t.Helper()
	text, err := store.Read(s.t.Context(), files, "layers/tool/SHA256SUMS")
	must(s.t, err)
	manifest, err := feed.ParseManifest(text)
	must(s.t, err)
	for name := range manifest {
		_, err := files.Size(s.t.Context(), "layers/tool/"+name)
		must(s.t, err)
		versions = append(versions, strings.TrimSuffix(strings.TrimPrefix(name, "tool-v"), "-x86-64.raw"))
	}
	return slices.Sorted(slices.Values(versions))
}

// outcome describes a site by its releases, its manifest and the snippets that it has.
func (s *scene) outcome(files store.Store) (lines []string) {
	s.t.Helper()
	survey, err := publish.NewSurvey(s.t.Context(), publish.SiteOn(files))
	must(s.t, err)
	releases, err := survey.List(s.t.Context())
	must(s.t, err)
	for _, r := range releases {
		lines = append(lines, fmt.Sprint(r.Images[1], r.Channels))
	}
	for i, version := range history {
		for _, name := range []string{"layers/tool/tool-v" + version + "-x86-64.bu", "releases/" + s.digests[i] + "/release.json.gpg"} {
			if _, err := files.Size(s.t.Context(), name); errors.Is(err, fs.ErrNotExist) {
				lines = append(lines, "gone of "+version)
			}
		}
	}
	return append(lines, strings.Join(s.offered(files), " "))
}

type command struct {
	run func(s *scene, files store.Store, r publish.Rollout) error
	// outcome is that of the command alone.
	outcome []string
}

var commands = map[string]command{
	"publish to a channel": {
		func(s *scene, files store.Store, _ publish.Rollout) error {
			_, err := s.publish(files, "1.0.3", "canary")
			return err
		},
		[]string{
			"tool-v1.0.3-x86-64.raw[canary]", "tool-v1.0.2-x86-64.raw[stable]", "tool-v1.0.1-x86-64.raw[stable]",
			"tool-v1.0.0-x86-64.raw[stable]", "1.0.0 1.0.1 1.0.2",
		},
	},
	"promote": {
		func(s *scene, _ store.Store, r publish.Rollout) error {
			_, err := r.Promote(s.t.Context(), s.digests[1], "wave", func(release.Release, []evidence.Result) error { return nil })
			return err
		},
		[]string{
			"tool-v1.0.2-x86-64.raw[stable]", "tool-v1.0.1-x86-64.raw[stable wave]", "tool-v1.0.0-x86-64.raw[stable]", "1.0.0 1.0.1 1.0.2",
		},
	},
	"withdraw": {
		func(s *scene, _ store.Store, r publish.Rollout) error {
			_, err := r.Withdraw(s.t.Context(), s.digests[2])
			return err
		},
		[]string{"tool-v1.0.2-x86-64.raw[]", "tool-v1.0.1-x86-64.raw[stable]", "tool-v1.0.0-x86-64.raw[stable]", "1.0.0 1.0.1"},
	},
	"prune": {
		func(s *scene, _ store.Store, r publish.Rollout) error {
			_, err := r.Prune(s.t.Context(), 1)
			return err
		},
		[]string{"tool-v1.0.2-x86-64.raw[stable]", "gone of 1.0.0", "gone of 1.0.0", "gone of 1.0.1", "gone of 1.0.1", "1.0.1 1.0.2"},
	},
}

func (c command) on(s *scene, files store.Store) error {
	r, err := publish.SiteOn(files).Rollout(s.owner.Editor())
	must(s.t, err)
	return c.run(s, files, r)
}

// survivesKills kills the command after each number of writes, until it gets through.
func (c command) survivesKills(s *scene, newStore func() store.Store) {
	for writes := int64(0); ; writes++ {
		files := newStore()
		s.fill(files)
		dying := mortal{files, &atomic.Int64{}}
		dying.left.Store(writes)
		err := c.on(s, dying)
		if err != nil && !errors.Is(err, errKilled) || err == nil && writes < 3 {
			s.t.Fatalf("with %d writes: %v", writes, err)
		}
		s.offered(files)
		must(s.t, c.on(s, files))
		must(s.t, s.verify(files))
		if diff := cmp.Diff(c.outcome, s.outcome(files)); diff != "" {
			s.t.Fatalf("killed after %d writes, and run again:\n%s", writes, diff)
		}
		if err == nil {
			return
		}
	}
}

// survivesARace runs the command beside two publishers, one of which has an old release.
func (c command) survivesARace(s *scene, files store.Store) {
	s.fill(files)
	var group sync.WaitGroup
	errs := make([]error, 3)
	group.Go(func() { errs[0] = c.on(s, files) })
	group.Go(func() { _, errs[1] = s.publish(files, "1.1.0", feed.Stable) })
	group.Go(func() { _, errs[2] = s.publish(files, history[0], feed.Stable) })
	group.Wait()
	must(s.t, errors.Join(errs...))
	must(s.t, s.verify(files))
	if offered := s.offered(files); !slices.Contains(offered, "1.1.0") {
		s.t.Errorf("the publisher's release is lost: %q", offered)
	}
}

func survivesAll(t *testing.T, newStore func() store.Store) {
	t.Helper()
	_, private, err := sign.Generate("test", nil)
	must(t, err)
	key, err := sign.ParseKey(private, nil)
	must(t, err)
	for name, c := range commands {
		t.Run(name, func(t *testing.T) {
			s := &scene{t: t, owner: publishtest.Owner{Key: key, URL: "https://nodes.example.com"}}
			c.survivesKills(s, newStore)
			c.survivesARace(s, newStore())
		})
	}
}

func TestReleaseCommandsSurviveKillsAndRacesOnADirectory(t *testing.T) {
	survivesAll(t, func() store.Store { return store.Dir(t.TempDir()) })
}

func TestReleaseCommandsSurviveKillsAndRacesOnS3(t *testing.T) {
	s3 := testenv.NewS3(t)
	for _, variable := range s3.Environ {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	sites := 0
	survivesAll(t, func() store.Store {
		sites++
		files, err := store.OpenS3(fmt.Sprint(s3.Bucket, "/", sites))
		must(t, err)
		return files
	})
}
