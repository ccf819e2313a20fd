//go:build vm

package cli_test

import (
	"maps"
	"os"
	"testing"

	"github.com/imgctl/imgctl/internal/testenv"
)

// The other host has an empty cache in another place, no program on its PATH, and a proxy that is closed.
func TestVMAHostWithOnlyAnArchiveBuildsBakesAndTests(t *testing.T) {
	p := testenv.NewSharedProject(t)
	p.Write("imgctl.yaml", `os: reference
url: https://nodes.example.com/fleet
layers: {kubernetes: {version: "1.34", from: conda-forge}, numactl: {}}
nodes: {worker: {layers: [kubernetes, numactl]}}`)
	p.Run("build", 0)
	p.Run("image", 0)
	p.Run("cache export inputs.tar.zst", 0)

	other := testenv.NewProject(t)
	other.Environ = append(other.Environ, "PATH=")
	for _, name := range []string{"imgctl.yaml", "imgctl.lock", "inputs.tar.zst"} {
		must(t, os.Rename(p.Path(name), other.Path(name)))
	}
	other.Run("cache import inputs.tar.zst", 0)
	other.Run("build --locked", 0)
	other.Run("image", 0)
	if got, want := other.Digests("dist"), p.Digests("dist"); !maps.Equal(got, want) {
		t.Errorf("the other host makes %v, want %v", got, want)
	}
	testenv.Contains(t, other.Run("test layers", 0).Stdout, " 0 failed")
}
