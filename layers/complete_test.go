//go:build linux

package layers_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/testenv"
	"github.com/imgctl/imgctl/layers"
)

// Each of Debian's tools here needs something that none of its programs names by its path.
func TestDebiansToolsAreWhole(t *testing.T) {
	t.Parallel()
	for source, want := range map[string][]string{
		"chrony: chronyd":     {"/usr/share/factory/chrony/etc/chrony/chrony.conf", hostpath.Units + "/chronyd.service"},
		"sysstat: sar":        {"/usr/bin/sar", "/usr/libexec/sysstat/sadc", hostpath.Units + "/sysstat-collect.timer"},
		"drbd-utils: drbdadm": {"/usr/bin/drbdsetup", "/usr/lib/udev/rules.d/65-drbd.rules"},
		"nut-client: upsmon":  {"/usr/lib/sysusers.d/imgctl-nut-client-nut-client.conf"},
	} {
		t.Run(source, func(t *testing.T) {
			t.Parallel()
			name, command, _ := strings.Cut(source, ": ")
			dir := t.TempDir()
			noError(t, os.WriteFile(filepath.Join(dir, "layer.yaml"), []byte("sources: {deb: "+name+", commands: "+command+"}"), 0o644))
			definition, err := layers.Load(dir, ".")
			noError(t, err)
			l := assembleRemembered(t, layers.Layer{ID: name, Definition: definition})
			for _, file := range want {
				if _, node := l.Tree.Resolve(file); node == nil {
					t.Fatalf("the layer lacks %s", file)
				}
			}
			if name == "nut-client" {
				testenv.Contains(t, textAt(t, l.Tree, want[0]), "g nut -")
				testenv.Contains(t, strings.Join(l.Undone[name], "\n"), "chmod 770 /run/nut")
			}
		})
	}
}
