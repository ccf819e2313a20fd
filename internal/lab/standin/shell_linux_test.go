package standin

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/command"
	"github.com/imgctl/imgctl/internal/source/toolbox"
	"github.com/imgctl/imgctl/internal/testenv"
)

// unpackedBusybox returns a directory with the files of the stand-in for upstream's busybox.
func unpackedBusybox(t *testing.T) string {
	t.Helper()
	parts := &kit{ctx: t.Context(), env: testenv.Shared(t), arch: arch.Host()}
	image := parts.testRecipes("")["busybox"]()
	must(t, parts.err)
	files := mutate.Extract(image)
	defer files.Close()
	root := t.TempDir()
	tar := command.New(t.Context(), "tar", "-xC", root)
	tar.Stdin = files
	_, err := command.Output(tar)
	must(t, err)
	must(t, os.Mkdir(filepath.Join(root, "proc"), 0o755))
	return root
}

func TestShellActsAsThatOfUpstreamsBusybox(t *testing.T) {
	box := testenv.Tools(t, toolbox.Group{Name: "a sandbox", Packages: []string{"bubblewrap"}})
	sandbox := []string{"--unshare-user", "--ro-bind", unpackedBusybox(t), "/", "--ro-bind", "/proc", "/proc", "--clearenv"}
	for name, c := range map[string]struct{ variable, line, want string }{
		"a read-only root":     {"PLAIN", "/bin/echo test > /file", "/bin/sh: can't create /file: Read-only file system"},
		"a missing command":    {"PLAIN", "absent", "/bin/sh: absent: not found"},
		"a plain name":         {"PLAIN", "/bin/env", "PLAIN=two words"},
		"a name with a dash":   {"data-1", "/bin/env", "data-1=two words"},
		"a name with a dot":    {"data.1", "/bin/env", "data.1=two words"},
		"a digit first":        {"1st", "/bin/env", "1st=two words"},
		"a name with any sign": {"a b!~", "/bin/env", "a b!~=two words"},
	} {
		t.Run(name, func(t *testing.T) {
			args := slices.Concat(sandbox, []string{"--setenv", c.variable, "two words", "/bin/sh", "-c", c.line})
			cmd, err := box.Command(t.Context(), "bwrap", args...)
			must(t, err)
			out, err := cmd.CombinedOutput()
			if !slices.Contains(strings.Split(string(out), "\n"), c.want) {
				t.Errorf("%s printed no line %q (%v):\n%s", c.line, c.want, err, out)
			}
		})
	}
}
