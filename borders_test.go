package imgctl_test

import (
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/imgctl/imgctl/"

// levels is the layout of docs/architecture.md. A package may import those of later rows, and those before it in its
// own row: the leaves come in the order in which they build on each other.
var levels = []string{
	"cmd/* magefiles/targets magefiles examples/*",
	"internal/bench internal/testenv internal/*/*test",
	"internal/cli",
	"internal/pipeline",
	"internal/project internal/inspect internal/doctor internal/publish/store internal/publish/registry internal/publish",
	"qemu-tests",
	"internal/testnet internal/standin internal/cluster internal/e2e internal/storageserver internal/vm",
	"images/internal/* images",
	"internal/selfhosted ignition",
	"layers",
	"internal/kubelet/facts internal/kubelet/facts/* internal/kubelet internal/kubeenv internal/join internal/check internal/staticpod internal/relink",
	"internal/toolbox",
	"internal/source internal/source/web internal/source/*",
	`. internal/fault internal/digest internal/arch internal/suggest internal/progress internal/command internal/parallel internal/hostpath
	internal/cache internal/component internal/tree internal/spool internal/unpack internal/elf internal/squashfs/quickzstd internal/squashfs
	internal/squashfs/reader internal/unitfile internal/yamlfile internal/lock internal/osprofile internal/sysext
	internal/sparse internal/sign internal/feed internal/secret internal/ociimage internal/sbom internal/release internal/evidence internal/evidence/report`,
}

const testSupport = 1

func place(t *testing.T, pkg string) (row, column int) {
	t.Helper()
	name := path.Clean(strings.TrimPrefix(pkg+"/", module))
	for row, patterns := range levels {
		if column := slices.IndexFunc(strings.Fields(patterns), func(p string) bool { ok, _ := path.Match(p, name); return ok }); column >= 0 {
			return row, column
		}
	}
	t.Fatalf("%s has no place in the layout; add it here and to docs/architecture.md", name)
	return 0, 0
}

func TestImportsPointDown(t *testing.T) {
	out, err := exec.Command("go", "list", "-tags=mage", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...").Output()
	if err != nil || len(out) == 0 {
		t.Fatalf("go list: %v", err)
	}
	for line := range strings.Lines(string(out)) {
		packages := strings.Fields(line)
		row, column := place(t, packages[0])
		for _, imported := range packages[1:] {
			if !strings.HasPrefix(imported+"/", module) {
				continue
			}
			toRow, toColumn := place(t, imported)
			if toRow < row || toRow == row && toColumn >= column && row != testSupport || toRow == testSupport && row != testSupport {
				t.Errorf("%s must not import %s", packages[0], imported)
			}
		}
	}
}

// A replace line would break `go install` and users' magefiles.
func TestModuleReplacesNothing(t *testing.T) {
	out, err := exec.Command("go", "mod", "edit", "-print").Output()
	if err != nil || strings.Contains(string(out), "=>") {
		t.Errorf("go.mod has a replace line (%v)", err)
	}
}
