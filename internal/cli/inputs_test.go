package cli_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/progress"
	"github.com/imgctl/imgctl/internal/dist"
	"github.com/imgctl/imgctl/internal/format/unpack/tartest"
	"github.com/imgctl/imgctl/internal/testenv"
)

func TestKeygenOverwritesNoKey(t *testing.T) {
	t.Parallel()
	p := testenv.NewProject(t)
	p.Run("keygen a", 0)
	before := p.Digests("keys")
	for _, names := range []string{"a", "a.private", "b b.private", "b.PRIVATE"} {
		p.Run("keygen "+names, 2)
	}
	if diff := cmp.Diff(before, p.Digests("keys")); diff != "" {
		t.Error(diff)
	}
}

func TestCommandsWarnOfABuildThatIsOlderThanTheProject(t *testing.T) {
	t.Parallel()
	const stale = "older than the project"
	p := signedProject(t)
	p.Edit("imgctl.yaml", "layers: [tool]", "layers: [tool]\n    butane: s.bu")
	p.Write("s.bu", butaneHeader+"storage: {files: [{path: /etc/a, contents: {local: a.txt}}]}")
	p.Write("a.txt", "")
	for _, name := range []string{"imgctl.yaml", "a.txt", "tool/layer.yaml", "tool/files/usr/bin/tool"} {
		p.Run("build", 0)
		p.Write(name, p.Read(name))
		testenv.Lacks(t, p.Run("ignition worker", 0).Stderr, stale)
		p.Write(name, p.Read(name)+"# more\n")
		p.Run("ignition worker", 0, stale)
	}
	p.Run("publish public --new --dry-run", 0, stale)
	// The release server has no disk, so baking fails after the warning.
	p.Run("image --offline", 4, stale)
}

func TestABuildOfANewerFormatStays(t *testing.T) {
	t.Parallel()
	p, _ := newProject(t)
	p.Write("dist/release.json", `{"format": 2, "layers": {}}`)
	p.Run("build", 2, "has format 2", "newer imgctl")
	testenv.Contains(t, p.Read("dist/release.json"), `"format": 2`)
}

func TestOnlyABuildThatSucceedsRaisesARevision(t *testing.T) {
	t.Parallel()
	p, _ := newProject(t)
	p.Write("tool/layer.yaml", `{version: "1.2.3", sources: [archive: tool.tar]}`)
	for _, c := range []struct {
		command  string
		code     int
		revision int
	}{{"jq", 2, 0}, {"first", 0, 1}, {"jq", 2, 1}, {"second", 0, 2}} {
		p.Write("tool/tool.tar", string(tartest.Tar(t, script("usr/bin/"+c.command))))
		p.Run("build", c.code)
		if locked, _, err := lock.Read(p.Dir); err != nil || locked.Layers["tool"].Revision != c.revision {
			t.Errorf("after %s the lock has %v, %v", c.command, locked.Layers, err)
		}
	}
}

func TestAFinalReleaseIsNewerThanItsCandidates(t *testing.T) {
	t.Parallel()
	p, _ := newProject(t)
	files := newSite(t)
	files.files.Store("/tool", toolScript)
	p.Write("tool/layer.yaml", fmt.Sprintf(`{version: "1.2", sources: [{url: %q, version_url: %q, to: /usr/bin/tool}]}`,
		files.URL+"/tool", files.URL+"/newest"))
	for _, step := range [][2]string{
		{"1.2.0-beta.1", "1.2.0-beta.1"}, {"1.2.0-rc.9", "1.2.0-rc.9"}, {"1.2.0-rc.10", "1.2.0-rc.10"}, {"1.2.0", "1.2.0"},
		{"1.2.0-rc.11", "1.2.0"}, {"1.2.1rc1", "1.2.1rc1"}, {"1.2.1", "1.2.1"},
	} {
		files.files.Store("/newest", step[0])
		testenv.Contains(t, p.Run("lock --update tool", 0).Stdout, "version "+step[1]+",")
	}
	p.Run("lock --offline", 0)
	p.Run("lock --offline --update tool", 4, "--offline")
}

func TestHardLinksGiveTheBytesOfAClone(t *testing.T) {
	t.Parallel()
	p, _ := newProject(t)
	p.Write("tool/files/usr/bin/other", toolScript)
	cloned := p.Run("pack tool/files --name tool -o a.raw", 0).Stdout
	other := p.Path("tool/files/usr/bin/other")
	must(t, errors.Join(os.Remove(other), os.Link(p.Path("tool/files/usr/bin/tool"), other)))
	if linked := p.Run("pack tool/files --name tool -o a.raw", 0).Stdout; linked != cloned {
		t.Errorf("got %s and %s", linked, cloned)
	}
}

func TestAPipeAsAnInputIsRefused(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ pipe, line, file, text string }{
		{"imgctl.yaml", "build", "", ""},
		{"imgctl.lock", "build", "", ""},
		{"tool/layer.yaml", "build", "", ""},
		{"tool/a.tar", "build", "tool/layer.yaml", `{version: "1", sources: [archive: a.tar]}`},
		{"tool/l/index.json", "build", "tool/layer.yaml", `{version: "1", sources: [oci: ./l]}`},
		{"s.bu", "build", "imgctl.yaml", projectFile + "    butane: s.bu"},
		{"s.bu", "ignition worker --merge s.bu", "", ""},
		{"a", "ignition worker --merge s.bu", "s.bu", butaneHeader + "storage: {files: [{path: /etc/a, contents: {local: a}}]}"},
		{"ca.crt", "ignition worker --join a:1 --ca ca.crt", "", ""},
		{"dist/release.json", "ignition worker", "", ""},
		{"a.raw", "inspect a.raw", "", ""},
		{"a.tar", "pack a.tar --name a -o a.raw", "", ""},
	} {
		t.Run(c.pipe, func(t *testing.T) {
			t.Parallel()
			p, _ := newProject(t)
			p.Run("build", 0)
			if c.file != "" {
				p.Write(c.file, c.text)
			}
			p.Write(c.pipe, "")
			must(t, errors.Join(os.Remove(p.Path(c.pipe)), syscall.Mkfifo(p.Path(c.pipe), 0o600)))
			p.Run(c.line, 2, "is a pipe")
		})
	}
}

func TestAPipeWithAWriterIsRead(t *testing.T) {
	t.Parallel()
	p, _ := newProject(t)
	p.Run("build", 0)
	cmd := p.Command("ignition", "worker", "--merge", "/dev/stdin")
	slow := io.MultiReader(strings.NewReader(butaneHeader), pause{}, strings.NewReader("storage: {files: [{path: /etc/piped}]}"))
	cmd.Stdin = slow
	testenv.Contains(t, p.Finish(cmd, 0).Stdout, "/etc/piped")
}

// pause is a reader that is empty after a while.
type pause struct{}

func (pause) Read([]byte) (int, error) {
	time.Sleep(500 * time.Millisecond)
	return 0, io.EOF
}

func TestALongRetryAfterIsCappedAndShown(t *testing.T) {
	t.Parallel()
	p, _ := newProject(t)
	files := newSite(t)
	files.files.Store("/tool", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		files.files.Store("/tool", toolScript)
		w.Header().Set("Retry-After", "86400")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	p.Write("tool/layer.yaml", fmt.Sprintf(`{version: "1", sources: [{url: %q, to: /usr/bin/tool}]}`, files.URL+"/tool"))
	p.Run("lock", 0, "asks to wait 24h0m0s", "waiting 10s")
}

func TestCredentialsInASourceReachNoLogAndNoFile(t *testing.T) {
	t.Parallel()
	const hidden = "q7x9q7x9q7x9"
	p, _ := newProject(t)
	files := newSite(t)
	host := strings.TrimPrefix(files.URL, "http://")
	use := func(address string) {
		p.Write("tool/layer.yaml", fmt.Sprintf(`{version: "1", sources: [{url: "http://%s", to: /usr/bin/tool}]}`, address))
	}
	files.files.Store("/tool", toolScript)
	files.files.Store("/loop", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "/loop?X-Amz-Signature="+hidden, http.StatusFound)
	}))
	for _, form := range []string{"me:" + hidden + "@%s", hidden + "@%s", hidden + ":@%s", "%s?private_token=" + hidden,
		"%s?v=1&t=" + hidden} {
		for path, code := range map[string]int{"/tool": 0, "/gone": 4, "/loop": 4} {
			use(fmt.Sprintf(form, host+path))
			testenv.Lacks(t, p.Run("build", code).Stderr, hidden)
		}
		testenv.Lacks(t, p.Read("imgctl.lock")+p.Read("dist/release.json")+p.Read("dist/"+p.Release().Layers[0].SBOM.Path), hidden)
	}
	// The first release wrote a query into the lock as it was.
	p.Edit("imgctl.lock", regexp.MustCompile(`t=xxxxx-\w+`).FindString(p.Read("imgctl.lock")), "t="+hidden)
	use(host + "/tool?v=1&t=" + hidden)
	p.Run("build --locked", 0)
	use(host + "/tool?v=1&t=another-long-name")
	p.Run("build --locked", 2, "stale")

	p.Write("tool/layer.yaml", `{version: "1", sources: [oci: "me:`+hidden+`@registry.example.com/tool:1"]}`)
	testenv.Lacks(t, p.Run("build", 2, "docker login").Stderr, hidden)
}

func TestADigestOfZerosChecksNothingAndIsRefused(t *testing.T) {
	t.Parallel()
	zeros := strings.Repeat("0", 64)
	p, _ := newProject(t)
	files := newSite(t)
	files.files.Store("/tool", toolScript)
	files.files.Store("/sum", zeros)
	use := func(key string) {
		p.Write("tool/layer.yaml", fmt.Sprintf(`{version: "1", sources: [{url: %q, to: /usr/bin/tool, %s}]}`, files.URL+"/tool", key))
	}
	use("sha256: '" + zeros + "'")
	p.Run("build", 2, "zeros")
	use("checksum_url: '" + files.URL + "/sum'")
	p.Run("build", 4, "no SHA-256")
	use("")
	p.Run("lock", 0)
	p.Edit("imgctl.lock", digest.Of([]byte(toolScript)).String(), zeros)
	p.Run("build", 2, "zeros")
}

func TestCausesAreNamed(t *testing.T) {
	t.Parallel()
	p, _ := newProject(t)
	p.Run("build", 0)
	testenv.Lacks(t, p.Run("image --platform mainframe", 2, "choose from").Stderr, "did you mean")
	p.Write("file", "")
	for _, line := range []string{"keygen --dir file/keys", "pack tool/files --name a -o file/a.raw"} {
		p.Run(line, 2, "not a directory")
	}
	p.Edit("imgctl.lock", "    revision: 1\n", "<<<<<<< HEAD\n    revision: 2\n=======\n    revision: 3\n>>>>>>> other\n")
	testenv.Lacks(t, p.Run("build", 2, "merge conflict", "keeps its pins").Stderr, "delete")
	p.Write("imgctl.yaml", projectFile+"x-many: ["+strings.Repeat("a,", 300_000)+"]")
	p.Run("build", 2, "more than 200000 values")
}

func TestBootRefusesALoopbackAddressBeforeItSetsUp(t *testing.T) {
	t.Parallel()
	p, _ := newProject(t)
	p.Edit("imgctl.yaml", "https://nodes.example.com", "http://127.0.0.1:8080")
	p.Run("build", 0)
	for _, line := range []string{"boot worker --offline", "test smoke --offline", "boot worker --os flatcar:beta --offline"} {
		p.Run(line, 2, "use a host name")
	}
}

func TestTestsAndBuildsWaitForEachOther(t *testing.T) {
	t.Parallel()
	p, _ := newProject(t)
	p.Run("build", 0)
	for line, hold := range map[string]func(context.Context, *progress.Log, string) (func(), error){
		"test --offline": dist.LockProject,
		"build":          dist.ShareProject,
	} {
		unlock, err := hold(t.Context(), progress.New(io.Discard), p.Dir)
		must(t, err)
		cmd := p.Command(strings.Fields(line)...)
		stderr, err := cmd.StderrPipe()
		must(t, errors.Join(err, cmd.Start()))
		first, _ := bufio.NewReader(stderr).ReadString('\n') // An early end gives no such line.
		unlock()
		testenv.Contains(t, first, "waiting for another imgctl")
		_ = cmd.Wait() // Offline, the test finds no disk.
	}
}

func TestPruningLeavesWhatARunningBuildUses(t *testing.T) {
	t.Parallel()
	p, _ := newProject(t)
	p.Run("build", 0)
	entries, err := p.Env().Cache.Entries()
	must(t, err)
	old := p.Env().Cache.Path(entries[0].Kind, entries[0].Key)
	must(t, os.Chtimes(old, time.Unix(0, 0), time.Unix(0, 0)))
	release := p.Env().Cache.Hold()
	p.Run("cache --prune 0s", 0, "removed 1 entries", "another imgctl is running")
	release()
	p.Run("cache --prune 0s", 0, fmt.Sprintf("removed %d entries", len(entries)-1))
}
