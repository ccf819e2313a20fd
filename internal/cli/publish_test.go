package cli_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/imgctl/imgctl/internal/artifact/evidence"
	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/testenv"
)

// withKeys makes keys, names them in the project, and has the project's commands sign with the release key.
func withKeys(t *testing.T, p *testenv.Project) {
	t.Helper()
	p.Environ = append(p.Environ, "IMGCTL_SIGNING_PASSPHRASE=")
	p.Write("imgctl.yaml", p.Run("keygen", 0).Stdout+p.Read("imgctl.yaml"))
	p.Environ = append(p.Environ, "IMGCTL_SIGNING_KEY="+p.Read("keys/release.private.asc"))
}

func signedProject(t *testing.T) *testenv.Project {
	t.Helper()
	p, _ := newProject(t)
	withKeys(t, p)
	p.Run("build", 0)
	return p
}

// atVersion returns a built copy of a project, whose layer has another version.
func atVersion(t *testing.T, p *testenv.Project, version string) *testenv.Project {
	t.Helper()
	other := testenv.NewProject(t)
	other.Environ = slices.Clone(p.Environ)
	other.Cache = p.Cache
	for _, name := range []string{"imgctl.yaml", "keys/release.asc", "keys/spare.asc", "tool/files/usr/bin/tool"} {
		other.Write(name, p.Read(name))
	}
	other.Write("tool/layer.yaml", strings.Replace(layerFile, "1.2.3", version, 1))
	other.Run("build", 0)
	return other
}

// tested records a run of the smoke suite on the project's build, as if a guest had been booted.
func tested(t *testing.T, p *testenv.Project, os string, outcomes ...evidence.Outcome) {
	t.Helper()
	r := p.Release()
	record := evidence.Run{
		Suite:      "smoke",
		Conditions: evidence.Conditions{OS: os, Arch: r.Nodes[0].Arch},
		Subjects:   []release.File{r.Layers[0].Image, r.Nodes[0].Ignition},
	}
	for i, outcome := range outcomes {
		record.Checks = append(record.Checks, evidence.Check{Node: "worker", Scenario: fmt.Sprint("scenario-", i), Outcome: outcome})
	}
	run, err := evidence.Begin(p.Path("dist"), record)
	must(t, err)
	must(t, run.Finish())
}

// gpgAccepts has gpg check a signature, and the keyring be read as on a node.
func gpgAccepts(t *testing.T, p *testenv.Project, key, file string) {
	t.Helper()
	testenv.Shell(t, p.Dir, `mkdir -pm700 .gnupg; gpg --batch --yes --output ring.gpg --dearmor %s
		gpg --no-options --no-default-keyring --no-auto-key-locate --no-autostart --batch --trust-model=always \
			--keyring=./ring.gpg --verify %[2]s.gpg %[2]s`, key, file)
}

func TestPublishToADirectory(t *testing.T) {
	t.Parallel()
	p := signedProject(t)
	tested(t, p, "flatcar:"+stable, evidence.Passed)
	dryRun := p.Run("publish public --new --dry-run", 0, "would be published")
	testenv.Contains(t, dryRun.Stdout, "layers/tool/tool-v1.2.3-x86-64.raw", "latest.json")
	if _, err := os.Stat(p.Path("public")); err == nil {
		t.Error("--dry-run made the directory")
	}
	var done struct {
		Release string
		Changes []struct{ Name string }
	}
	result := p.Run("publish public --new --json", 0)
	must(t, json.Unmarshal([]byte(result.Stdout), &done))
	first := p.Digests("public")
	listsAllWithThePageLast := len(done.Changes) == len(first) && done.Changes[len(first)-1].Name == "index.html"
	if !listsAllWithThePageLast || first["releases/"+done.Release+"/release.json"] != done.Release {
		t.Errorf("it reports %v, and wrote %v", done, first)
	}
	gpgAccepts(t, p, "keys/release.asc", "public/releases/"+done.Release+"/release.json")
	gpgAccepts(t, p, "keys/release.asc", "public/layers/tool/SHA256SUMS")
	secret := strings.Split(p.Read("keys/release.private.asc"), "\n")[3]
	testenv.Lacks(t, result.Stderr+testenv.Shell(t, p.Dir, "find public dist -type f -exec cat {} +"), secret, "PRIVATE KEY")
	testenv.Contains(t, p.Read("public/layers/tool/tool-v1.2.conf"),
		"Path=https://nodes.example.com/fleet/layers/tool/\n", "MatchPattern=tool-v1.2.@v-%a.raw", "Verify=false")
	testenv.Contains(t, p.Read("public/layers/tool/noop.conf"), "invalid@v.raw")
	testenv.Contains(t, p.Read("public/index.html"),
		"<td>smoke<td>flatcar:"+stable, "source: https://nodes.example.com/fleet/layers/tool/tool-v1.2.3-x86-64.raw")
	p.Run("publish public", 0, "nothing was sent")
	if !cmp.Equal(first, p.Digests("public")) {
		t.Error("an unchanged release changed the destination")
	}

	for _, version := range []string{"1.2.4", "1.3.0-rc.1", "1.3.0"} {
		atVersion(t, p, version).Run("publish "+p.Path("public"), 0)
	}
	tested(t, p, "reference", evidence.Passed)
	p.Run("publish public", 0)
	now := p.Digests("public")
	indexes := []string{"ledger.txt", "latest.json", "index.html", "layers/tool/SHA256SUMS", "layers/tool/SHA256SUMS.gpg"}
	for name, sum := range first {
		if !slices.Contains(indexes, name) && now[name] != sum {
			t.Errorf("%s has changed", name)
		}
	}
	const wantFeed = "tool-v1.2.3-x86-64.raw: OK\ntool-v1.2.4-x86-64.raw: OK\ntool-v1.3.0-x86-64.raw: OK\n" +
		"noop.conf\ntool-v1.2.conf\ntool-v1.3.conf\ntool.conf\n"
	if got := testenv.Shell(t, p.Path("public/layers/tool"), "sha256sum --check --strict SHA256SUMS; ls *.conf"); got != wantFeed {
		t.Errorf("the feed has:\n%s", got)
	}
	gpgAccepts(t, p, "keys/release.asc", "public/layers/tool/SHA256SUMS")
	testenv.Contains(t, p.Run("verify public", 0).Stdout, "signed by", "no test has been run")
	server := httptest.NewServer(http.FileServer(http.Dir(p.Path("public"))))
	defer server.Close()
	served := p.Run("verify "+server.URL+"/ --key keys/release.asc --release "+done.Release[:8], 0)
	testenv.Contains(t, served.Stdout, "smoke passed on reference", "smoke passed on flatcar")
}

func TestVerifyFindsAChangeToAnyFileThatMatters(t *testing.T) {
	t.Parallel()
	p := signedProject(t)
	tested(t, p, "reference", evidence.Passed)
	p.Run("publish public --new", 0)
	for name := range p.Digests("public") {
		if name == "index.html" || strings.HasSuffix(name, ".conf") {
			continue
		}
		intact := p.Read("public/" + name)
		changed := []byte(intact)
		changed[len(changed)-2] ^= 1
		p.Write("public/"+name, string(changed))
		p.Run("verify public", 1, strings.TrimSuffix(name, ".gpg"))
		must(t, os.Remove(p.Path("public/"+name)))
		if name != "latest.json" {
			p.Run("verify public", 1, name, "missing")
		}
		p.Write("public/"+name, intact)
	}
	p.Run("verify public", 0)
	p.Run("verify public --key keys/spare.asc", 1, "not signed by")
	p.Run("verify dist --key keys/release.asc", 1, "no signature")
	p.Run("verify tool", 2, "nothing is published there")

	// The key that made the release does not make another release's evidence count for it.
	other := atVersion(t, p, "1.2.4")
	other.Run("publish "+p.Path("public"), 0)
	testenv.Shell(t, p.Path("public"), `new=$(sha256sum <%s | cut -c-64); old=$(ls releases | grep -v $new)
		cp -r releases/$old/evidence releases/$new; sed -i "s/\"$old\": /\"$new\": /" latest.json`, other.Path("dist/release.json"))
	p.Run("verify public", 1, "evidence for other bytes")
	testenv.NewProject(t).Run("verify "+p.Path("public"), 2, "no key to trust")
}

func TestRefusedPublishChangesNothing(t *testing.T) {
	t.Parallel()
	first := signedProject(t)
	first.Run("publish public --new", 0)
	first.Run("keygen stranger", 0)
	const sums = "public/layers/tool/SHA256SUMS"
	for name, c := range map[string]struct {
		script, flags string
		said          []string
	}{
		"other bytes": {
			"cp dist/layers/tool/*.bu public/layers/tool/tool-v1.2.4-x86-64.raw", "",
			[]string{"other bytes", "its version", "imgctl lock --revise tool"},
		},
		"changed config": {
			`c=dist/ignition/worker-x86-64.ign; echo >public/ignition/worker-x86-64-$(sha256sum <$c | cut -c-16).ign`, "",
			[]string{"damaged", ".ign: it does not have the digest"},
		},
		"changed dist":     {"echo >>$(ls dist/layers/tool/*.raw)", "", []string{"no longer matches release.json"}},
		"unknown key":      {"true", "--key " + first.Path("keys/stranger.private.asc"), []string{"no node would trust it"}},
		"public key":       {"true", "--key keys/release.asc", []string{"PUBLIC KEY BLOCK in place of"}},
		"no key file":      {"true", "--key nowhere", []string{"names no readable file"}},
		"garbled manifest": {"echo junk >>" + sums, "", []string{"damaged", "SHA256SUMS", "junk"}},
		"foreign entry": {
			"echo \"$(head -c64 " + sums + ")  tool-v9-x86-64.raw\" >>" + sums, "",
			[]string{"no signed release has its entry"},
		},
		"lost image":       {"rm public/layers/tool/*.raw", "", []string{"tool-v1.2.3-x86-64.raw: it is missing"}},
		"cut-off image":    {"truncate -s 9 public/layers/tool/*.raw", "", []string{"tool-v1.2.3-x86-64.raw"}},
		"lost list":        {"rm public/latest.json", "--new", []string{"latest.json: it is missing"}},
		"garbled list":     {"echo '{' >public/latest.json", "", []string{"damaged", "latest.json"}},
		"newer list":       {`echo '{"format": 3}' >public/latest.json`, "", []string{"install a newer imgctl"}},
		"forged release":   {"echo >>$(ls public/releases/*/release.json)", "", []string{"release.json: it does not have the digest"}},
		"unsigned release": {"rm public/releases/*/release.json.gpg", "", []string{"release.json.gpg: it is missing"}},
		"unknown suite":    {"true", "--require smok", []string{`no suite "smok"`}},
	} {
		p := atVersion(t, first, "1.2.4")
		testenv.Shell(t, p.Dir, "cp -r %s .; %s", first.Path("public"), c.script)
		before := p.Digests("public")
		p.Run("publish public "+c.flags, 2, c.said...)
		if !cmp.Equal(before, p.Digests("public")) {
			t.Errorf("%s: the destination has changed", name)
		}
	}
	for destination, said := range map[string]string{
		"dist/out":                  "overlaps",
		".":                         "overlaps",
		"gs://bucket":               "not a directory, s3://BUCKET/PREFIX or oci://REGISTRY/PATH",
		"://public":                 "not a directory",
		"HTTPS://nodes.example.com": "web address",
		"https://nodes.example.com": "web address",
		"oci://Upper/Case":          "not a repository",
		"s3://":                     "names no bucket",
	} {
		first.Run("publish "+destination, 2, said)
	}
	first.Environ = append(first.Environ, "AWS_ACCESS_KEY_ID=", "AWS_ACCESS_KEY=",
		"AWS_SHARED_CREDENTIALS_FILE="+first.Path("none"), "AWS_CONFIG_FILE="+first.Path("none"), "AWS_ENDPOINT_URL_S3=http://127.0.0.1:1")
	first.Run("publish s3://bucket", 2, "no credentials", "AWS_ACCESS_KEY_ID")
	first.Environ = append(first.Environ, "IMGCTL_SIGNING_KEY=")
	first.Run("publish public", 2, "no key to sign with")
}

func TestEmptyDirectoryIsRefusedWhileTheAddressServesAFeed(t *testing.T) {
	t.Parallel()
	p := signedProject(t)
	s := newSite(t)
	p.Run("publish first", 4, "could not be found out", "--new")
	p.Edit("imgctl.yaml", "https://nodes.example.com/fleet", s.URL)
	p.Run("build", 0)
	s.files.Store("/latest.json", "<html>a page for every address</html>")
	p.Run("publish first", 0)
	for _, name := range []string{"/layers/tool/SHA256SUMS", "/latest.json"} {
		s.files.Store(name, p.Read("first"+name))
		p.Run("publish second", 2, name, "would wipe")
	}
	p.Run("publish first", 0)
	p.Run("publish second --new", 0)
}

func TestRequireTakesOnlyAWholePassOfTheseBytesOnTheProjectsOS(t *testing.T) {
	t.Parallel()
	p := signedProject(t)
	const publish = "publish public --new --require smoke"
	const flatcar = "flatcar:" + stable
	p.Run(publish, 1, "has not been run on these bytes", "worker-x86-64.ign")
	tested(t, p, "reference", evidence.Passed, evidence.Passed)
	p.Run(publish, 1, "run on reference, which does not count")
	tested(t, p, flatcar, evidence.Passed, evidence.Skipped)
	p.Run(publish, 1, "partial")
	tested(t, p, flatcar, evidence.Passed, evidence.Failed)
	p.Run(publish, 1, "failed")
	if _, err := os.Stat(p.Path("public")); err == nil {
		t.Error("something was published")
	}
	tested(t, p, flatcar, evidence.Passed, evidence.Passed)
	p.Run(publish, 0)
	p.Run("publish public --require images", 2, "nothing that this suite tests")
	p.Write("imgctl.yaml", p.Read("imgctl.yaml")+"    osUpdates: off\n")
	p.Run("build", 0)
	p.Run(publish, 1, "worker-x86-64.ign: it has not been run")
}

func TestRequireDoesNotCountABuildForAnotherOSThanTheProjects(t *testing.T) {
	t.Parallel()
	p := signedProject(t)
	p.Edit("imgctl.yaml", "os: flatcar", "os: flatcar:lts")
	p.Run("build --os flatcar", 0)
	tested(t, p, "flatcar:"+stable, evidence.Passed, evidence.Passed)
	p.Run("publish public --new --require smoke", 1, "does not count for flatcar:lts", "without --os")
	p.Run("publish public --new", 0)
}

func TestNoImagesPublishesAReleaseWithoutThem(t *testing.T) {
	t.Parallel()
	p, server := imageProject(t)
	withBases(t, server, 330, "qemu")
	withKeys(t, p)
	p.Run("build", 0)
	p.Run("image", 0)
	testenv.Lacks(t, p.Run("publish public --new --no-images", 0).Stdout, "qcow2")
	p.Run("verify public", 0)
	withDisks := p.Run("publish public", 0, "no evidence that worker-x86-64-qemu.qcow2 boots")
	testenv.Contains(t, withDisks.Stdout, "/images/worker-x86-64-qemu.qcow2")
	testenv.Contains(t, p.Run("verify public", 0).Stdout, "6 files")
}

// survivesKillsAndCompany publishes many versions to a destination: some are killed at growing times, some run at once.
// written counts the writes that the destination has seen.
func survivesKillsAndCompany(t *testing.T, p *testenv.Project, destination string, kills int, written func() int) {
	t.Helper()
	publish := []string{"publish", destination, "--new"}
	var first struct{ Release string }
	must(t, json.Unmarshal([]byte(p.Finish(p.Command(append(publish, "--json")...), 0).Stdout), &first))
	var all []*testenv.Project
	for i := range kills + 3 {
		all = append(all, atVersion(t, p, fmt.Sprint("1.2.", 10+i)))
	}
	for i, next := range all[:kills] {
		before := written()
		cmd := next.Command(publish...)
		must(t, cmd.Start())
		for deadline := time.Now().Add(time.Minute); written() < before+1+2*i && time.Now().Before(deadline); {
			time.Sleep(time.Millisecond)
		}
		_ = cmd.Process.Kill() // The publisher may have ended by itself.
		_ = cmd.Wait()
		// Between a manifest and its signature, nodes only wait for their next try.
		out, err := p.Command("verify", destination, "--release", first.Release).CombinedOutput()
		if err != nil && !strings.Contains(string(out), "SHA256SUMS: its signature is bad") {
			t.Errorf("after kill %d the earlier release is not usable:\n%s", i, out)
		}
		next.Finish(next.Command(publish...), 0)
	}
	var group sync.WaitGroup
	for _, next := range all[kills:] {
		group.Go(func() {
			if out, err := next.Command(publish...).CombinedOutput(); err != nil {
				t.Errorf("one of several publishers: %v\n%s", err, out)
			}
		})
	}
	group.Wait()
	for _, next := range append(all, p) {
		next.Finish(next.Command(publish...), 0, "nothing was sent")
		next.Run("verify "+destination+" --release "+next.Digests("dist")["release.json"], 0)
	}
}

func TestDirectorySurvivesKillsAndCompany(t *testing.T) {
	t.Parallel()
	p := signedProject(t)
	survivesKillsAndCompany(t, p, p.Path("public"), 4, func() (files int) {
		_ = filepath.WalkDir(p.Path("public"), func(_ string, entry fs.DirEntry, err error) error { // Files come and go.
			if err == nil && !entry.IsDir() {
				files++
			}
			return nil
		})
		return files
	})
	if _, err := os.Stat(p.Path("public/.unfinished")); err == nil {
		t.Error("unfinished files are left")
	}
}
