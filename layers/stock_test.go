//go:build linux

package layers_test

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/imgctl/imgctl/internal/base/arch"
	layercheck "github.com/imgctl/imgctl/internal/check/layers"
	"github.com/imgctl/imgctl/internal/check/osprofile"
	"github.com/imgctl/imgctl/internal/format/sysext"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/testenv"
	"github.com/imgctl/imgctl/layers"
)

// stockTools has, for each stock layer of tools, its findings on LTS.
var stockTools = map[string][]string{
	"containerd": nil,
	"gluster":    {"error /usr/bin/mount.glusterfs", "warning /usr/bin/mount.glusterfs"},
	"iscsi":      refusedCommands("iscsi-iname iscsiadm iscsid"),
	"kmod":       refusedCommands("depmod insmod modinfo modprobe rmmod"),
	"nettools":   refusedCommands("conntrack ethtool ipset ipvsadm"),
	"nfs":        refusedCommands("mount.nfs mount.nfs4 rpc.statd rpcbind rpcinfo sm-notify start-statd umount.nfs umount.nfs4"),
	"rbd":        {"warning /usr/bin/mount.ceph"},
}

func refusedCommands(names string) (findings []string) {
	for name := range strings.FieldsSeq(names) {
		findings = append(findings, "error /usr/bin/"+name)
	}
	return findings
}

// toolProbes has, for each program, arguments that make it change nothing, and a pattern for what it then prints.
var toolProbes = map[string]struct{ args, want string }{
	"containerd":              {"--version", `^containerd .* v?\d+\.\d+`},
	"containerd-shim-runc-v2": {"-v", `Version: +v?\d+\.\d+`},
	"crictl":                  {"--version", `^crictl version v1\.\d+`},
	"ctr":                     {"--version", `^ctr .* v?\d+\.\d+`},
	"runc":                    {"--version", `^runc version \d`},
	"fusermount-glusterfs":    {"-V", `^fusermount version: \d`},
	"glusterfs":               {"--version", `^glusterfs \d+\.\d`},
	"glusterfsd":              {"--version", `^glusterfs \d+\.\d`},
	"iscsi-iname":             {"--help", `Usage: iscsi-iname`},
	"iscsiadm":                {"--version", `^iscsiadm version \d`},
	"iscsid":                  {"--version", `^iscsid version \d`},
	"depmod":                  {"--version", `^kmod version \d`},
	"insmod":                  {"--version", `^kmod version \d`},
	"kmod":                    {"--version", `^kmod version \d`},
	"lsmod":                   {"--version", `^kmod version \d|^Usage: .*lsmod`},
	"modinfo":                 {"--version", `^kmod version \d`},
	"modprobe":                {"--version", `^kmod version \d`},
	"rmmod":                   {"--version", `^kmod version \d`},
	"conntrack":               {"--version", `^conntrack v\d`},
	"ethtool":                 {"--version", `^ethtool version \d`},
	"ipset":                   {"help", `^ipset v\d`},
	// ipvsadm asks the kernel first, which may have no IPVS.
	"ipvsadm":     {"--help", `ipvsadm v\d|Can't initialize ipvs`},
	"socat":       {"-V", `socat version \d`},
	"socat1":      {"-V", `socat version \d`},
	"mount.nfs":   {"-V", `^mount.nfs: \(linux nfs-utils \d`},
	"mount.nfs4":  {"-V", `^mount.nfs4: \(linux nfs-utils \d`},
	"umount.nfs":  {"-h", `^usage: umount.nfs `},
	"umount.nfs4": {"-h", `^usage: umount.nfs4 `},
	"rpc.statd":   {"--version", `version \d`},
	"rpcbind":     {"-?", `usage: rpcbind`},
	"rpcinfo":     {"-?", `Usage: rpcinfo`},
	"sm-notify":   {"-?", `Usage: sm-notify`},
	"mount.ceph":  {"-h", `usage: .*mount.ceph`},
	"rbd":         {"--version", `ceph version \d`},
	"htop":        {"--version", `^htop \d`},
	"tcpdump":     {"--version", `^tcpdump version \d`},
}

func stockTool(t *testing.T, name string) sysext.Layer {
	t.Helper()
	definition, err := layers.Stock(name)
	noError(t, err)
	return assembleRemembered(t, layers.Layer{ID: name, Definition: definition})
}

// checkOnFlatcar compares the findings, each as its severity and path, with want.
func checkOnFlatcar(t *testing.T, lts bool, want []string, node ...sysext.Layer) {
	t.Helper()
	profile, err := osprofile.Builtin(arch.Host(), lts)
	noError(t, err)
	findings, err := layercheck.Check(profile, node...)
	noError(t, err)
	for _, l := range node {
		if definition, err := layers.Stock(l.ID); err == nil {
			findings = layers.Layer{ID: l.ID, Definition: definition}.Allowances().Sift(findings)
		}
	}
	var got, full []string
	for _, f := range findings {
		got = append(got, string(f.Severity)+" "+f.Path)
		full = append(full, f.String())
	}
	if diff := cmp.Diff(want, slices.Compact(got), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("findings on %s (-want +got):\n%s\n%s", profile.Name, diff, strings.Join(full, "\n"))
	}
}

// checkProgramsRun runs all of /usr/bin but the scripts, which need the OS's shell.
func checkProgramsRun(t *testing.T, l sysext.Layer) {
	t.Helper()
	root := extract(t, l.Tree)
	ran := 0
	for name := range l.Tree.Get("/usr/bin").Children() {
		_, node := l.Tree.Resolve("/usr/bin/" + name)
		if !node.Executable() {
			t.Fatalf("%s is no program", name)
		}
		head, err := tree.Head(node.Content, 2)
		noError(t, err)
		probe, known := toolProbes[name]
		switch {
		case string(head) == "#!":
		case !known:
			t.Errorf("%s has no probe", name)
		default:
			ran++
			out := runConfined(t, root, "/usr/bin/"+name, strings.Fields(probe.args)...)
			if !regexp.MustCompile("(?m)" + probe.want).MatchString(out) {
				t.Errorf("%s %s printed no %q:\n%s", name, probe.args, probe.want, out)
			}
		}
	}
	if ran == 0 {
		t.Error("no program was run")
	}
}

func TestStockToolLayer(t *testing.T) {
	t.Parallel()
	for name, onLTS := range stockTools {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := stockTool(t, name)
			if len(l.Tree.Notes) > 0 {
				t.Errorf("a build would warn of %q", l.Tree.Notes)
			}
			checkOnFlatcar(t, false, nil, l)
			checkOnFlatcar(t, true, onLTS, l)
			checkProgramsRun(t, l)
		})
	}
}

func TestStockToolLayersShareANode(t *testing.T) {
	t.Parallel()
	var node []sysext.Layer
	// TestVMCatalog takes all stock layers, some of which compile for minutes.
	for _, name := range append(slices.Sorted(maps.Keys(stockTools)), "chrony", "crun", "haproxy", "sysstat") {
		node = append(node, stockTool(t, name))
	}
	checkOnFlatcar(t, false, nil, node...)
}

func threeLineLayer(t *testing.T, tool, more string) sysext.Layer {
	t.Helper()
	dir := t.TempDir()
	text := "sources:\n  - deb: [" + tool + "]\n    commands: [" + tool + "]\n"
	noError(t, os.WriteFile(filepath.Join(dir, "layer.yaml"), []byte(text+more), 0o644))
	definition, err := layers.Load(dir, ".")
	noError(t, err)
	return assembleRemembered(t, layers.Layer{ID: tool, Definition: definition})
}

func TestThreeLinesGiveHtop(t *testing.T) {
	t.Parallel()
	l := threeLineLayer(t, "htop", "")
	checkOnFlatcar(t, false, nil, l)
	checkOnFlatcar(t, true, nil, l)
	checkProgramsRun(t, l)
}

func TestThreeLinesGiveTcpdumpWithItsUser(t *testing.T) {
	t.Parallel()
	checkOnFlatcar(t, false, []string{"error /usr/bin/tcpdump"}, threeLineLayer(t, "tcpdump", ""))
	l := threeLineLayer(t, "tcpdump", "replaces: [/usr/bin/tcpdump]\n")
	checkOnFlatcar(t, false, nil, l)
	checkProgramsRun(t, l)
	var sysusers []byte
	for _, node := range l.Tree.Below("/usr/lib/sysusers.d") {
		data, err := tree.ReadAll(node.Content)
		noError(t, err)
		sysusers = append(sysusers, data...)
	}
	testenv.Contains(t, strings.Join(strings.Fields(string(sysusers)), " "), "u tcpdump ")
}
