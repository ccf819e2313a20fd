//go:build vm

package cli_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/imgctl/imgctl/internal/testenv"
	"github.com/imgctl/imgctl/layers"
)

// catalogProject has all stock layers on one node. The two versions of containerd exclude each other, so the older one has a
// node with the runtimes.
func catalogProject(architecture string) string {
	text := "os: reference\narch: " + architecture + "\nurl: https://nodes.example.com/fleet\nlayers:\n"
	others := slices.DeleteFunc(layers.StockNames(), func(name string) bool { return name == "kubernetes" || name == "containerd" })
	for _, name := range others {
		text += "  " + name + ": {}\n"
	}
	return text + `  containerd: {}
  kubernetes: {version: "1.34", from: [conda-forge, source]}
nodes:
  all: {layers: [kubernetes, ` + strings.Join(others, ", ") + `], guest: {memory: 5G, tpm: true}}
  older: {layers: [kubernetes, containerd, crun, gvisor]}
`
}

func TestVMCatalog(t *testing.T) {
	p := testenv.NewSharedProject(t)
	for _, architecture := range []string{"arm64", "amd64"} {
		p.Write("imgctl.yaml", catalogProject(architecture))
		testenv.Lacks(t, p.Run("build", 0).Stderr, "warning")
	}
	testenv.Contains(t, p.Run("test layers", 0).Stdout, " 0 failed, 0 skipped")
}
