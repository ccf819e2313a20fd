package released_test

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
)

const (
	goldenProject = "testdata/golden/project"
	goldenOutput  = "testdata/golden/output"
	rewriteGolden = "go test ./internal/cli/released -run TestGoldenFiles -update"
)

// printed has the commands whose standard output is a golden file, by the name of that file.
var printed = map[string]string{
	"baked.ign":          "ignition standalone --arch amd64 --baked",
	"cluster-api.yaml":   "ignition kubeadm --arch amd64 --clc",
	"join-bootstrap.ign": "ignition bootstrap --arch amd64 --join api.example.com:6443 --token-file token --ca ca.crt",
	"join-kubeadm.ign":   "ignition kubeadm --arch amd64 --join api.example.com:6443 --token-file token --ca ca.crt",
	"kube-env.yaml":      "kube-env export bootstrap --arch amd64",
	"kubeadm-init.ign":   "ignition plane --arch amd64 --kubeadm-config kubeadm-init.yaml --merge merged.bu",
}

func TestGoldenFiles(t *testing.T) {
	t.Parallel()
	p := copyProject(t, goldenProject)
	p.run("build")
	p.run("publish public --new")
	p.run("verify public")

	got := map[string]string{"imgctl.lock": p.Read("imgctl.lock")}
	addFolder(t, got, p, "dist")
	addFolder(t, got, p, "public")
	for name, line := range printed {
		got["printed/"+name] = p.run(line)
	}

	if *update {
		must(t, os.RemoveAll(goldenOutput))
		for name, text := range got {
			writeFile(t, filepath.Join(goldenOutput, name), text)
		}
	}
	compareFiles(t, got, readTree(t, goldenOutput))
	if t.Failed() {
		t.Logf("if the change is meant, run `%s` and read the diff", rewriteGolden)
	}
}

// ofTheClock matches the serial of a ledger, and its signature.
var ofTheClock = regexp.MustCompile(`(?:"serial": |^\S+\nimgctl-ledger 1 )\d+`)

// addFolder adds to golden a list of all files in a folder of the project, with their digests, and the text of some.
func addFolder(t *testing.T, golden map[string]string, p project, folder string) {
	t.Helper()
	files := readTree(t, p.Path(folder))
	var list strings.Builder
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if path.Ext(name) == ".gpg" {
			// A signature holds the time at which it was made.
			checkSignature(t, p.Path(folder+"/"+name))
			fmt.Fprintf(&list, "%-64s  %s\n", "(a good signature)", name)
			continue
		}
		text := ofTheClock.ReplaceAllString(files[name], "(by the clock)")
		fmt.Fprintf(&list, "%x  %s\n", sha256.Sum256([]byte(text)), name)
		isCopy := slices.Contains(slices.Collect(maps.Values(golden)), text)
		if worthReading(name) && !isCopy {
			golden[folder+"/"+name] = text
		}
	}
	golden[folder+".txt"] = list.String()
}

// worthReading reports whether a file's text is kept beside its digest: not for binaries, nor for a second architecture.
func worthReading(name string) bool {
	isBinary := path.Ext(name) == ".raw" || strings.Contains(name, "/blobs/") || strings.HasPrefix(name, "inputs/")
	return !isBinary && !strings.Contains(name, "arm64")
}

func compareFiles(t *testing.T, got, want map[string]string) {
	t.Helper()
	for _, name := range slices.Sorted(maps.Keys(want)) {
		text, written := got[name]
		if !written {
			t.Errorf("%s is no longer written", name)
		} else if text != want[name] {
			t.Errorf("%s has changed (-want +got):\n%s", name, cmp.Diff(want[name], text))
		}
	}
	for name := range got {
		if _, known := want[name]; !known {
			t.Errorf("%s is new", name)
		}
	}
}

func TestGoldenProjectUsesEveryNodeKeyAndMode(t *testing.T) {
	t.Parallel()
	p := copyProject(t, goldenProject)
	var document yaml.Node
	must(t, yaml.Unmarshal([]byte(p.Read("imgctl.yaml")), &document))
	nodes := children(children(document.Content, yaml.MappingNode, "nodes"), yaml.MappingNode, "")

	node := p.schema("project").Properties["nodes"].Patterns["."]
	all := node.keys("nodes.*", nil)
	if !slices.Contains(all, "nodes.*.kubelet.mode") {
		t.Fatalf("the schema of a node was not understood: its keys are %q", all)
	}
	used := node.keys("nodes.*", nodes)
	for _, key := range all {
		if !slices.Contains(used, key) {
			t.Errorf("no node in %s sets %s; add it there, and run `%s`", goldenProject, key, rewriteGolden)
		}
	}

	var usedModes []string
	for _, mode := range children(children(nodes, yaml.MappingNode, "kubelet"), yaml.MappingNode, "mode") {
		usedModes = append(usedModes, mode.Value)
	}
	for _, mode := range constantsOf(t, "internal/artifact/release", "KubeletMode") {
		if !slices.Contains(usedModes, mode) {
			t.Errorf("no node in %s has the mode %s; add such a node, and run `%s`", goldenProject, mode, rewriteGolden)
		}
	}
}
