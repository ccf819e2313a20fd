package cli_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/imgctl/imgctl/internal/artifact/evidence"
	"github.com/imgctl/imgctl/internal/testenv"
)

// fleet is a project whose node takes updates, with the directory that it publishes to.
type fleet struct {
	*testenv.Project
	t *testing.T
}

// newFleet has published the version 1.2.3. entry and node are further keys of the layer and of the node.
func newFleet(t *testing.T, entry, node string) (f fleet, first string) {
	t.Helper()
	f = fleet{testenv.NewProject(t), t}
	f.Write("imgctl.yaml", "url: https://nodes.example.com\nlayers:\n  tool: {path: tool, "+entry+"}\n"+
		"nodes:\n  worker: {layers: [tool], updates: stage, "+node+"}\n")
	f.Write("tool/files/usr/bin/tool", "#!/bin/sh\n")
	withFlatcar(t, f.Project)
	withKeys(t, f.Project)
	f.build("1.2.3")
	return f, f.publish("--new")
}

func (f fleet) build(version string) {
	f.t.Helper()
	f.Write("tool/layer.yaml", `{version: "`+version+`", sources: [dir: files]}`)
	f.Run("build", 0)
}

// publish returns the release's digest.
func (f fleet) publish(flags string, said ...string) string {
	f.t.Helper()
	var done struct{ Release string }
	must(f.t, json.Unmarshal([]byte(f.Run("publish public --json "+flags, 0, said...).Stdout), &done))
	return done.Release
}

// offers fails the test unless the site verifies, its list has some releases, and its manifest has just some versions.
func (f fleet) offers(format int, releases []string, versions string) {
	f.t.Helper()
	f.Run("verify public --all", 0)
	var list struct {
		Format   int
		Releases []string
	}
	must(f.t, json.Unmarshal([]byte(f.Read("public/latest.json")), &list))
	got := testenv.Shell(f.t, f.Path("public/layers/tool"), `sed -n 's/.*-v//; s/-x86-64.raw//p' SHA256SUMS | xargs`)
	if list.Format != format || !cmp.Equal(list.Releases, releases) || strings.TrimSpace(got) != versions {
		f.t.Errorf("the list is %v and the manifest has %q, want format %d with %v and %q", list, got, format, releases, versions)
	}
}

func (f fleet) changesNothing(line string, code int, said ...string) testenv.Result {
	f.t.Helper()
	before := f.Digests("public")
	result := f.Run(line, code, said...)
	if !cmp.Equal(before, f.Digests("public")) {
		f.t.Errorf("imgctl %s has changed the destination", line)
	}
	return result
}

func TestACanaryIsPromotedWithItsEvidence(t *testing.T) {
	t.Parallel()
	f, first := newFleet(t, "", "")
	f.offers(1, []string{first}, "1.2.3")
	f.build("1.2.4")
	second := f.publish("--channel canary")
	f.offers(2, []string{first}, "1.2.3")
	testenv.Contains(t, f.Read("public/index.html"), "canary", second[:12])
	testenv.Contains(t, f.Run("ignition worker --channel canary --butane", 0).Stdout, "/etc/imgctl/channel")
	f.changesNothing("release promote public "+second+" --to stable --require smoke", 1, "smoke")
	tested(t, f.Project, f.Release().System(), evidence.Passed)
	f.publish("--channel canary")
	testenv.Contains(t, f.Run("release list public", 0).Stdout, second[:12]+"  canary", "smoke passed")

	must(t, os.RemoveAll(f.Path("dist")))
	f.changesNothing("release promote public "+second[:8]+" --to stable --require smoke --dry-run", 0, "would be in the channel")
	elsewhere := testenv.NewProject(t)
	elsewhere.Environ = f.Environ
	elsewhere.Run("release promote "+f.Path("public")+" "+second[:8]+" --to stable", 0)
	f.offers(2, []string{second, first}, "1.2.3 1.2.4")
	f.changesNothing("release promote public "+second+" --to stable", 0, "already")
	for line, said := range map[string]string{
		"release promote public " + second:                  "--to stable",
		"release promote public " + second + " --to Canary": "cannot be a channel",
		"release promote public xyz --to stable":            "release list",
		"release withdraw public " + second[:2]:             "too short",
		"release withdraw nowhere " + second:                "nothing is published",
		"release withdraw https://nodes.example.com abcd":   "web address",
		"release withdraw oci://127.0.0.1:1/a abcd":         "no channels",
		"release prune public":                              "--keep 10",
	} {
		f.changesNothing(line, 2, said)
	}
}

func TestWhatIsWithdrawnNeverReturns(t *testing.T) {
	t.Parallel()
	f, first := newFleet(t, "", "")
	f.build("1.2.4")
	second := f.publish("")
	f.build("1.2.3")
	f.publish("", "keep or take that newer one", "release withdraw", second[:12])
	testenv.Contains(t, f.Run("diff public dist", 0).Stdout, "no node will take:\n    tool 1.2.4 -> 1.2.3")

	earlier := f.Read("public/ledger.txt")
	f.changesNothing("release withdraw public "+second+" --dry-run", 0, "tool-v1.2.4-x86-64.raw would be withdrawn")
	f.Run("release withdraw public "+second, 0, "do not hear a recall")
	f.offers(2, []string{first}, "1.2.3")
	testenv.Contains(t, f.Read("public/index.html")+f.Run("release list public", 0).Stdout, ">withdrawn<", second[:12]+"  withdrawn")
	f.build("1.2.4")
	for _, line := range []string{"publish public", "publish public --channel canary", "release promote public --to wave " + second} {
		f.changesNothing(line, 2, "withdrawn")
	}
	f.Run("diff public dist --check", 1, "lock --revise tool")

	recall := f.Read("public/ledger.txt")
	for _, text := range []string{earlier, "", strings.Replace(recall, `"withdrawn":true`, `"withdrawn":false`, 2)} {
		f.Write("public/ledger.txt", text)
		f.changesNothing("publish public", 2, "damaged", "ledger.txt")
		f.Run("verify public", 1, "ledger.txt")
	}
	f.Write("public/ledger.txt", recall)

	f.Run("lock --revise tool", 0)
	f.build("1.2.4")
	third := f.publish("")
	f.offers(2, []string{third, first}, "1.2.3 1.2.4-r2")
	f.Run("release withdraw public "+third, 0)
	f.Run("release withdraw public "+first, 0)
	f.offers(2, []string{}, "")
}

func TestAnImageStaysWhileAnotherReleaseHasIt(t *testing.T) {
	t.Parallel()
	f, first := newFleet(t, "", "")
	f.Edit("imgctl.yaml", "updates: stage", "updates: kured")
	f.build("1.2.3")
	second := f.publish("")
	f.Run("release withdraw public "+second, 0, "no node leaves tool-v1.2.3", first[:12])
	f.offers(2, []string{first}, "1.2.3")
	f.changesNothing("publish public", 2, "never returns")
}

func TestPruneKeepsWhatChannelsAndSeriesNeed(t *testing.T) {
	t.Parallel()
	f, _ := newFleet(t, "", "")
	digests := map[string]string{}
	for _, version := range []string{"1.2.4", "1.2.5", "1.2.10", "1.3.0", "1.3.1", "1.3.2"} {
		f.build(version)
		digests[version] = f.publish(map[string]string{"1.2.4": "--channel slow"}[version])
	}
	f.Run("release withdraw public "+digests["1.3.2"], 0)
	f.Write("public/layers/tool/mine.raw", "not ours")
	f.changesNothing("release prune public --keep 1 --dry-run", 0, "would be pruned")
	f.Run("release prune public --keep 1", 0, "user-data of a pruned release stops working")
	f.offers(2, []string{digests["1.3.1"]}, "1.2.10 1.2.5 1.3.0 1.3.1")
	left := testenv.Shell(t, f.Path("public"), `(cd layers/tool; ls *.raw; ls *.bu | wc -l; ls ../../releases | wc -l;
		ls ../../ignition | wc -l) | sed 's/tool-v//; s/-x86-64.raw//' | xargs`)
	testenv.Contains(t, left, "mine.raw 1.2.10 1.2.4 1.2.5 1.3.0 1.3.1 2 2 4")
	f.changesNothing("release prune public --keep 1", 0, "nothing to prune")
	f.changesNothing("publish public", 2, "withdrawn")

	f.Write("tool/files/usr/bin/tool", "#!/bin/sh\n# other bytes\n")
	f.build("1.2.3")
	f.changesNothing("publish public", 2, "other bytes")
}

func TestAnotherSitesBuildIsRefusedUnlessTheSiteHasMoved(t *testing.T) {
	t.Parallel()
	f, _ := newFleet(t, "", "")
	f.Edit("imgctl.yaml", "nodes.example.com", "staging.example.com")
	f.build("1.3.0")
	f.changesNothing("publish public", 2, "staging.example.com", "--move")
	f.Run("diff public dist --check", 1, "--move")
	f.publish("--move")
	testenv.Contains(t, f.Read("public/layers/tool/tool-v1.2.conf"), "staging.example.com")
	f.Run("verify public", 0)
}

func TestSeriesSaysWhatNodesTake(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		series, pattern, version string
		taken                    bool
	}{
		{"patch", "tool-v1.2.@v", "1.2.4", true},
		{"patch", "tool-v1.2.@v", "1.3.0", false},
		{"minor", "tool-v1.@v", "1.3.0", true},
		{"minor", "tool-v1.@v", "2.0.0", false},
		{"any", "tool-v@v", "2026.12.1", true},
	} {
		f, _ := newFleet(t, "series: "+c.series, "")
		testenv.Contains(t, f.Run("ignition worker --butane", 0).Stdout, "MatchPattern="+c.pattern)
		f.build(c.version)
		heading := map[bool]string{true: "running nodes take at their next boot", false: "only new machines get"}[c.taken]
		testenv.Contains(t, f.Run("diff public dist", 0).Stdout, "node worker for amd64\n  "+heading+":\n    tool 1.2.3 -> "+c.version)
		if said := f.Run("publish public", 0).Stderr; strings.Contains(said, "will not take it") == c.taken {
			t.Errorf("%s with the series %s:\n%s", c.version, c.series, said)
		}
	}
}

func TestTwoLayersShareAName(t *testing.T) {
	t.Parallel()
	f, _ := newFleet(t, "", "")
	f.Write("tool/files/etc/tool.conf", "setting\n")
	f.Edit("imgctl.yaml", "layers:\n", "layers:\n  previous: {path: tool, version: \"1.1.9\", name: tool}\n")
	f.Edit("imgctl.yaml", "nodes:\n", "nodes:\n  old: {layers: [previous], updates: stage, updateSettings: true}\n")
	f.build("1.2.4")
	f.publish("")
	testenv.Contains(t, f.Read("public/layers/tool/SHA256SUMS"), "tool-v1.1.9-", "tool-v1.2.4-")
	config := f.Run("ignition old --butane", 0).Stdout
	testenv.Contains(t, config, "/etc/extensions/tool.raw", "MatchPattern=tool-v1.1.@v", "LAYERS='tool settings-old'")
	testenv.Lacks(t, config, "/previous", "previous-v", "previous.")
	inside := f.Run("inspect --offline dist/layers/tool/tool-v1.1.9-x86-64.raw", 0).Stdout
	testenv.Contains(t, inside, "extension-release.tool")
	testenv.Lacks(t, inside, "previous")
	testenv.Contains(t, f.Run("inspect --offline public", 0).Stdout, "layer previous 1.1.9")

	f.Edit("imgctl.yaml", "layers: [previous]", "layers: [previous, tool]")
	f.Run("build --offline", 2, "both have the name tool")
	f.Edit("imgctl.yaml", "layers: [previous, tool]", "layers: [previous]")
	f.Edit("imgctl.yaml", "1.1.9", "1.2.4")
	f.Run("build --offline", 2, "would both be version 1.2.4")
}

func TestDiffSaysWhatPublishingWouldDo(t *testing.T) {
	t.Parallel()
	f, _ := newFleet(t, "", "")
	server := httptest.NewServer(http.FileServer(http.Dir(f.Path("public"))))
	defer server.Close()
	f.Environ = append(f.Environ, "IMGCTL_SIGNING_KEY=")
	testenv.Contains(t, f.Run("diff "+server.URL+" dist --check", 0).Stdout, "nothing changes", "no differences")
	testenv.Contains(t, f.Run("diff nowhere dist --check", 0, "nothing is published").Stdout, "all of the node, which is new")

	f.Write("tool/files/usr/bin/tool", "#!/bin/sh\n# the revision is forgotten\n")
	f.Write("motd.bu", "{variant: flatcar, version: 1.1.0, storage: {files: [{path: \"/etc/a`<b>\", contents: {inline: \"```\"}}]}}")
	f.Edit("imgctl.yaml", "updates: stage", "updates: stage, butane: [motd.bu]")
	f.build("1.2.3")
	for _, place := range []string{"public", server.URL} {
		testenv.Contains(t, f.Run("diff "+place+" dist", 0).Stdout,
			"only new machines get:\n    the change of /etc/a`<b>\n", "no node will take:\n    tool 1.2.3: its bytes have changed",
			"changed /usr/bin/tool")
		testenv.Contains(t, f.Run("diff "+place+" dist --check --markdown", 1, "lock --revise tool").Stdout,
			"### Node `worker` for amd64", "- `` the change of /etc/a`<b> ``", "\n````diff\n")
	}
	testenv.Contains(t, f.Run("inspect "+server.URL, 0).Stdout, "layer tool 1.2.3", "node worker")
	f.Run("diff dist dist --check", 2, "diff PLACE dist")
}
