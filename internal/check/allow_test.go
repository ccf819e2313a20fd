package check_test

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/progress"
	"github.com/imgctl/imgctl/internal/check"
)

func TestAnEntryAllowsOnlyWhatItNames(t *testing.T) {
	t.Parallel()
	file := check.Secret.Refusal("harm", "remedy").Of("s.bu:1: ", "/etc/app/a.conf")
	unit := check.BadUnit.Refusal("harm", "remedy").Of("s.bu:1: ", "a.service")
	inLayer := check.HiddenFile.Refusal("harm", "remedy").InLayer("a", "/usr/bin/jq")
	final := check.SigningKey.Refusal("harm", "remedy").InLayer("a", "/usr/share/key")
	for _, c := range []struct {
		finding           check.Finding
		name, path, layer string
		allowed           bool
	}{
		{file, "secret", "/etc/app/a.conf", "", true},
		{file, "secret", "/etc/app", "", true},
		{file, "secret", "/etc/*/*.conf", "", true},
		{file, "secret", "/etc/app/a", "", false},
		{file, "bad-unit", "/etc/app/a.conf", "", false},
		{file, "secret", "/etc/app/a.conf", "a", false},
		{unit, "bad-unit", "", "", true},
		{unit, "bad-unit", "a.service", "", true},
		{unit, "bad-unit", "/etc/systemd/system/a.service", "", true},
		{unit, "bad-unit", "b.service", "", false},
		{inLayer, "hidden-file", "", "a", true},
		{inLayer, "hidden-file", "", "", true},
		{inLayer, "hidden-file", "", "b", false},
		{final, "signing-key", "", "", false},
		{final, "secret", "/usr/share/key", "", false},
	} {
		entries := check.Recorded([]release.Allowance{{Check: c.name, Path: c.path, Why: "a reason"}}, c.layer)
		left := entries.Sift([]check.Finding{c.finding})
		var said bytes.Buffer
		entries.WarnOfUseless(progress.New(&said), true)
		if (len(left) == 0) != c.allowed || strings.Contains(said.String(), "matches nothing") == c.allowed {
			t.Errorf("%s and %q in the layer %q left %v, and said %q", c.name, c.path, c.layer, left, &said)
		}
	}
}

func TestTheManualListsEachCheck(t *testing.T) {
	t.Parallel()
	table := "| Name | Finds |\n| --- | --- |\n"
	for _, d := range check.Descriptions {
		if d.Final {
			d.Finds += ". **Cannot be allowed**"
		}
		table += fmt.Sprintf("| `%s` | %s |\n", d.Name, d.Finds)
	}
	page, err := os.ReadFile("../../docs/checks.md")
	if err != nil || !strings.Contains(string(page), table+"\n") {
		t.Errorf("docs/checks.md lacks this table (%v):\n%s", err, table)
	}
}

// Users have these names in their files. A new name is added to the end.
const releasedNames = `
	invalid-image invalid-config signing-key secret shared-identity unverified hidden-file layer-clash frozen-opt lts-sbin
	bad-extension lost-service dangling-link bad-path unread-file missing-file file-mode decimal-mode home-owner lfs-pointer
	bad-syntax no-certificate bad-program missing-program missing-interpreter missing-library mixed-versions noexec bad-unit
	ignored-setting missing-unit never-started ordering-cycle missing-user bad-account missing-module bad-mount bad-partition
	bad-network no-transfer kubelet-exits kubelet-risk kubelet-insecure swap loopback-resolver bad-quantity bad-pod pod-network
	containerd-config cgroup-driver old-runtime kubeadm-config package-script`

func TestNamesStay(t *testing.T) {
	t.Parallel()
	var names []string
	for _, d := range check.Descriptions {
		names = append(names, string(d.Name))
	}
	if diff := cmp.Diff(slices.Sorted(strings.FieldsSeq(releasedNames)), slices.Sorted(slices.Values(names))); diff != "" {
		t.Errorf("(-held +code):\n%s", diff)
	}
}
