package cli_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/testenv"
)

// The types below have the fields that GitHub's manual of its REST API gives a release and an asset.
type githubRelease struct {
	Tag        string        `json:"tag_name"`
	Draft      bool          `json:"draft"`
	PreRelease bool          `json:"prerelease"`
	Assets     []githubAsset `json:"assets"`
}

type githubAsset struct {
	Name   string  `json:"name"`
	State  string  `json:"state"`
	URL    string  `json:"browser_download_url"`
	Digest *string `json:"digest"`
}

// fakeGitHub has the repository corp/tool. It gives two releases to a page, whatever is asked for.
type fakeGitHub struct {
	*site
	releases []githubRelease
}

const releasesPath = "/repos/corp/tool/releases"

func newGitHub(t *testing.T, p *testenv.Project) *fakeGitHub {
	t.Helper()
	g := &fakeGitHub{site: newSite(t)}
	p.Environ = append(p.Environ, "GITHUB_API_URL="+g.URL, "GITHUB_TOKEN=throw-away")
	return g
}

// add publishes a release, which gets an asset unless it has a list of them.
func (g *fakeGitHub) add(t *testing.T, r githubRelease) {
	t.Helper()
	if r.Assets == nil {
		text := toolScript + "# " + r.Tag
		name := "tool_" + strings.TrimPrefix(path.Base(r.Tag), "v") + "_amd64"
		download := "/corp/tool/releases/download/" + r.Tag + "/" + name
		g.files.Store(download, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			if request.Header.Get("Authorization") != "" {
				t.Error("the token went with a download")
			}
			_, _ = io.WriteString(w, text)
		}))
		r.Assets = []githubAsset{{name, "uploaded", g.URL + download, new("sha256:" + digest.Of([]byte(text)).String())}}
	}
	g.releases = append(g.releases, r)
	all := slices.Clone(g.releases)
	one, err := json.Marshal(r)
	must(t, err)
	if !r.Draft {
		g.files.Store(releasesPath+"/tags/"+r.Tag, string(one))
	}
	g.files.Store(releasesPath, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Authorization") != "Bearer throw-away" {
			http.Error(w, `{"message": "Bad credentials"}`, http.StatusUnauthorized)
			return
		}
		page, _ := strconv.Atoi(cmp.Or(request.URL.Query().Get("page"), "1"))
		if 2*page < len(all) {
			w.Header().Set("Link", fmt.Sprintf(`<%s%s?page=%d>; rel="next"`, g.URL, releasesPath, page+1))
		}
		_ = json.NewEncoder(w).Encode(all[2*page-2 : min(2*page, len(all))])
	}))
}

const fromGitHub = "sources: [{github: corp/tool, asset: 'tool_{version}_{goarch}', to: /usr/bin/tool}]\n"

func TestGitHubsReleasesGiveTheVersion(t *testing.T) {
	t.Parallel()
	p, _ := newProject(t)
	g := newGitHub(t, p)
	for _, r := range []githubRelease{
		{Tag: "v3.0.0", Draft: true}, {Tag: "v2.9.0", PreRelease: true}, {Tag: "v2.8.0-rc.1"}, {Tag: "v2.7.0", Assets: []githubAsset{}},
		{Tag: "chart/v9.0.0"}, {Tag: "v1.2.9"}, {Tag: "v2.0.0"}, {Tag: "1.2.10"},
	} {
		g.add(t, r)
	}
	builds := func(layer, command, want string) {
		t.Helper()
		p.Write("tool/layer.yaml", layer)
		p.Run(command, 0)
		testenv.Lacks(t, p.Run("build --locked", 0).Stderr, "warning")
		l := p.Release().Layers[0]
		if text := fileIn(t, p, "dist/"+l.Image.Path, "usr/bin/tool"); l.FullVersion() != want || !strings.HasSuffix(text, want) {
			t.Errorf("got version %s with %q, want %s", l.FullVersion(), text, want)
		}
	}
	builds(fromGitHub, "lock", "2.0.0")
	g.add(t, githubRelease{Tag: "v2.1.0"})
	builds(fromGitHub, "lock", "2.0.0")
	builds(fromGitHub, "lock --update", "2.1.0")
	builds("version: '1.2'\n"+fromGitHub, "lock", "1.2.10")
	builds("version: 2.9.0\n"+fromGitHub, "lock", "2.9.0")
	builds(strings.Replace(fromGitHub, "to:", "tag: 'chart/v{version}', to:", 1), "lock --update", "9.0.0")
	testenv.Lacks(t, p.Read("imgctl.lock"), "throw-away")

	g.files.Delete(releasesPath + "/tags/chart/v9.0.0")
	g.files.Delete(releasesPath)
	p.Environ = append(p.Environ, "IMGCTL_CACHE="+t.TempDir())
	p.Run("build --locked", 0, "downloading "+g.URL)
}

func TestGitHubsRefusalsAreExplained(t *testing.T) {
	t.Parallel()
	p, _ := newProject(t)
	g := newGitHub(t, p)
	g.add(t, githubRelease{Tag: "v1.0.0"})
	p.Write("tool/layer.yaml", "version: 1.0.0\n"+strings.Replace(fromGitHub, "tool_", "tool-", 1))
	p.Run("lock", 2, "no asset tool-1.0.0_amd64", "tool_1.0.0_amd64")
	p.Write("tool/layer.yaml", "version: 1.0.1\n"+fromGitHub)
	p.Run("lock", 4, "v1.0.1 or 1.0.1", "404")

	p.Write("tool/layer.yaml", fromGitHub)
	p.Environ = append(p.Environ, "GITHUB_TOKEN=old")
	p.Run("lock", 4, "does not accept GITHUB_TOKEN")
	g.files.Store(releasesPath, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Ratelimit-Limit", "60")
		w.Header().Set("X-Ratelimit-Remaining", "0")
		w.Header().Set("X-Ratelimit-Reset", "4102448400")
		http.Error(w, `{"message": "API rate limit exceeded"}`, http.StatusForbidden)
	}))
	p.Run("lock", 4, "used up until 01:00 UTC", "GITHUB_TOKEN")
}
