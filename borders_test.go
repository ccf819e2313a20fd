package imgctl_test

import (
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/imgctl/imgctl"

// rows is the layout of docs/contributing/architecture.md. A package may import those of its own row and of later rows.
var rows = [][]string{
	{"cmd", "magefiles", "examples", "internal/cli"},
	{"internal/pipeline"},
	{"qemu-tests"},
	{"internal/project", "internal/publish", "internal/inspect", "internal/doctor"},
	{"internal/lab"},
	{"images", "ignition"},
	{"internal/kube"},
	{"layers"},
	{"internal/baseos"},
	{"internal/dist"},
	{"internal/check"},
	{"internal/source"},
	{"internal/artifact"},
	{"internal/format"},
	{"internal/base", "."},
}

// isTestSupport reports whether only tests may import a package. Such a package may import any other.
func isTestSupport(pkg string) bool {
	return strings.HasPrefix(pkg, module+"/internal/testenv") || strings.HasSuffix(pkg, "test")
}

func rowOf(t *testing.T, pkg string) int {
	t.Helper()
	holds := func(folder string) bool {
		return folder == "." && pkg == module || strings.HasPrefix(pkg+"/", module+"/"+folder+"/")
	}
	row := slices.IndexFunc(rows, func(folders []string) bool { return slices.ContainsFunc(folders, holds) })
	if row < 0 {
		t.Fatalf("%s is in no folder of the layout; move it into one, or add its folder here and to docs/contributing/architecture.md", pkg)
	}
	return row
}

// goList returns a line in some format for each package of the module.
func goList(t *testing.T, format string) []string {
	t.Helper()
	out, err := exec.Command("go", "list", "-tags=mage", "-f", format, "./...").Output()
	if err != nil || len(out) == 0 {
		t.Fatalf("go list: %v", err)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

func TestImportsPointDown(t *testing.T) {
	for _, line := range goList(t, `{{.ImportPath}} {{join .Imports " "}}`) {
		packages := strings.Fields(line)
		importer := packages[0]
		if isTestSupport(importer) {
			continue
		}
		row := rowOf(t, importer)
		for _, imported := range packages[1:] {
			if strings.HasPrefix(imported, module) && (isTestSupport(imported) || rowOf(t, imported) < row) {
				t.Errorf("%s must not import %s", importer, imported)
			}
		}
	}
}

func TestArchitecturePageNamesEveryPackage(t *testing.T) {
	page, err := os.ReadFile("docs/contributing/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(page), "\n| Folder |")
	table, _, _ = strings.Cut(table, "\n\n")
	for _, pkg := range goList(t, "{{.ImportPath}}") {
		folder := strings.TrimPrefix(pkg, module+"/")
		named := strings.Contains(table, "`"+folder+"`") || strings.Contains(table, "`"+path.Base(folder)+"`")
		if !named && pkg != module {
			t.Errorf("the table in docs/contributing/architecture.md lacks %s", folder)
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
