package cli_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/coreos/ignition/v2/config/v3_4"

	"github.com/imgctl/imgctl/internal/check"
	"github.com/imgctl/imgctl/internal/lab/testnet"
	"github.com/imgctl/imgctl/internal/testenv"
)

const machinesProject = `url: https://nodes.example.com/fleet
layers: {tool: {path: tool}}
defaults: {layers: [tool], kubelet: {mode: kubeadm}, updates: stage}
nodes:
  worker: {}
  metal: {platforms: [pxe]}
  virtual: {platforms: [proxmox]}
  named: {kubelet: {nodeName: fixed}}
  frozen: {updates: off}
machines: machines.yaml
`

// machineProject has some nodes, and no machines.yaml yet.
func machineProject(t *testing.T) (*testenv.Project, *testenv.Flatcar) {
	t.Helper()
	p, server := imageProject(t)
	p.Write("imgctl.yaml", machinesProject)
	withKubelet(p)
	withKeys(t, p)
	for name, text := range map[string]string{
		"motd":   "storage: {files: [{path: /etc/motd.d/own.conf, contents: {inline: hello}}]}",
		"name":   "storage: {files: [{path: /etc/hostname, contents: {inline: other}}]}",
		"kargs":  "kernel_arguments: {should_exist: [quiet]}",
		"remote": "storage: {files: [{path: /etc/fetched, contents: {source: 'https://example.com/a'}}]}",
		"secret": "storage: {files: [{path: /etc/join, contents: {inline: 'token: " + joinToken + "'}}]}",
	} {
		p.Write(name+".bu", "variant: flatcar\nversion: 1.1.0\n"+text)
	}
	return p, server
}

// plainText returns a config that Ignition accepts, followed by the text of each of its files and drop-ins.
func plainText(t *testing.T, text string) string {
	t.Helper()
	config, report, err := v3_4.Parse([]byte(text))
	if err != nil || len(report.Entries) > 0 {
		t.Fatalf("%v: %s\n%s", err, report, text)
	}
	for _, f := range config.Storage.Files {
		data, err := check.Inline(f.Contents)
		must(t, err)
		text += fmt.Sprintf("\n%s:\n%s", f.Path, data)
	}
	for _, u := range config.Systemd.Units {
		for _, d := range u.Dropins {
			text += fmt.Sprintf("\n%s:\n%s", u.Name, check.Value(d.Contents))
		}
	}
	return text
}

func TestBadMachinesAreRefusedWithTheirLines(t *testing.T) {
	t.Parallel()
	p, _ := machineProject(t)
	const first = "a: {node: worker, mac: '52:54:00:aa:00:01', network: {address: [10.0.0.1/24, 'fd00::1/64']}}\n"
	const mac = "mac: '52:54:00:aa:00:02', "
	for _, bad := range []struct{ second, said string }{
		{"a: {node: worker}", "a: the key is repeated"},
		{"B_1: {node: worker}", "B_1: \"B_1\" cannot be a host name"},
		{"b: {node: wroker}", "b.node: there is no node"},
		{"b: {node: worker, arch: arm64}", "b.arch: the project is not built"},
		{"b: {node: worker, mac: 52-54-00-AA-00-01}", "b.mac[0]: machine a has 52:54:00:aa:00:01"},
		{"b: {node: worker, mac: 5254.00AA.0001}", "b.mac[0]: machine a has"},
		{"b: {node: worker, mac: '52:54:00:aa:00'}", "b.mac[0]: \"52:54:00:aa:00\" is no MAC"},
		{"b: {node: worker, mac: 'ff:ff:ff:ff:ff:ff'}", "b.mac[0]: no network card"},
		{"b: {node: worker, network: {address: 10.0.0.2/24}}", "b.network: say which network card"},
		{"b: {node: worker, " + mac + "network: {address: 10.0.0.1/16}}", "b.network.address[0]: machine a has 10.0.0.1"},
		{"b: {node: worker, " + mac + "network: {address: 'FD00:0::1/64'}}", "b.network.address[0]: machine a has fd00::1"},
		{"b: {node: worker, " + mac + "network: {address: 10.0.0.2}}", "b.network.address[0]: \"10.0.0.2\" is no address with"},
		{"b: {node: worker, " + mac + "network: {address: 10.0.0.0/24}}", "b.network.address[0]: 10.0.0.0/24 cannot be"},
		{"b: {node: worker, " + mac + "network: {gateway: 10.0.0.9}}", "b.network.gateway[0]: without an `address:`"},
		{"b: {node: worker, " + mac + "network: {address: 10.0.0.2/24, gateway: 10.0.1.1}}", "b.network.gateway[0]: 10.0.1.1 is outside"},
		{"b: {node: worker, " + mac + "network: {vlan: 0}}", "b.network.vlan: 0 is no VLAN"},
		{"b: {node: worker, " + mac + "network: {bond: lacp}}", "b.network.bond: unknown mode"},
		{"b: {node: worker, " + mac + "network: {bond: 802.3ad}}", "b.network.bond: this starts after the initrd"},
		{"b: {node: metal, " + mac + "network: {vlan: 20}}", "b.network.vlan: this starts after the initrd"},
		{"b: {node: virtual, " + mac + "network: {vlan: 20}, butane: remote.bu}", "b.network.vlan: this starts after the initrd"},
		{"b: {node: worker, " + mac + "install: /dev/sda}", "b.install: a machine is installed by PXE"},
		{"b: {node: metal, " + mac + "install: '/dev/sda imgctl.wipe=1'}", "b.install: \"/dev/sda imgctl.wipe=1\" cannot be a disk"},
		{"b: {node: metal, " + mac + "install: '/dev/${x}'}", "b.install: \"/dev/${x}\" cannot be a disk"},
		{"b: {node: metal, " + mac + "install: /dev/nvme0n1p2}", "b.install: /dev/nvme0n1p2 is a partition"},
		{"b: {node: metal, " + mac + "wipe: true}", "b.wipe: only an install"},
		{"b: {node: metal, " + mac + "butane: kargs.bu}", "b: a snippet has `kernel_arguments`"},
		{"b: {node: metal}", "b: PXE finds a machine"},
		{"b: {node: named}", "b: a machine has a name of its own"},
		{"b: {node: frozen, channel: canary}", "b.channel: node frozen takes no updates"},
		{"b: {node: worker, labels: {node-role.kubernetes.io/a: b}}", "b.labels.node-role.kubernetes.io/a: kubelet may not"},
		{"b: {node: worker, butane: name.bu}", "b: a snippet writes /etc/hostname"},
		{"b: {node: worker, butane: missing.bu}", "b.butane[0]: "},
	} {
		p.Write("machines.yaml", first+bad.second)
		p.Run("build", 2, "machines.yaml:2: "+bad.said)
	}
	p.Write("machines.yaml", "b: {node: worker, butane: secret.bu}")
	p.Run("build", 2, "secret.bu")
	p.Write("machines.yaml", "")
	p.Run("build", 2, "machines.yaml is empty")
	must(t, os.Remove(p.Path("machines.yaml")))
	p.Run("build", 2, "machines: ", "machines.yaml")
}

const someMachines = `
plain:
  node: worker
  mac: 52-54-00-AA-00-01
  network: {address: [10.0.0.1/24, 'fd00::1/64', 10.0.1.1/24], gateway: [10.0.0.9, 'fe80::1'], dns: 10.0.0.8}
  labels: {rack: r1}
  channel: canary
  butane: motd.bu
bonded:
  node: metal
  mac: ['52:54:00:aa:00:02', '52:54:00:aa:01:02']
  network: {address: 10.0.0.2/24, bond: 802.3AD, vlan: 20}
  install: /dev/disk/by-path/pci-0000:00:1f.2-ata-1
  channel: canary
memory:
  node: metal
  mac: '52:54:00:aa:00:03'
  network: {address: 'fd00::3/64', gateway: 'fd00::9', dns: ['fd00::8', 10.0.0.8]}
`

func TestAMachineIsItsNodeWithValuesOfItsOwn(t *testing.T) {
	t.Parallel()
	p, _ := machineProject(t)
	p.Write("machines.yaml", "one: {node: worker}")
	p.Run("build", 0)
	node := p.Read("dist/ignition/worker-x86-64.ign")
	p.Write("machines.yaml", someMachines)
	p.Run("ignition worker", 0, "imgctl build")
	p.Run("build", 0)
	if p.Read("dist/ignition/worker-x86-64.ign") != node {
		t.Error("machines have changed their node's config")
	}
	for _, plain := range []string{p.Read("dist/machines/plain.ign"), p.Run("ignition --machine plain", 0).Stdout} {
		testenv.Contains(t, plainText(t, plain), fmt.Sprintf("sha256-%x", sha256.Sum256([]byte(node))), "/etc/hostname:\nplain\n",
			"PermanentMACAddress=52:54:00:aa:00:01\n", "Address=fd00::1/64\n", "Gateway=fe80::1\n", "/etc/imgctl/channel:\ncanary", "hello",
			"--hostname-override=plain --node-ip=10.0.0.1,fd00::1 --node-labels=rack=r1")
		testenv.Lacks(t, plain, ".raw")
	}
	bonded := plainText(t, p.Read("dist/machines/bonded.ign"))
	testenv.Contains(t, bonded, "Mode=802.3ad", "Name=bond0\n\n[Network]\nVLAN=vlan20", "Name=vlan20\n\n[Network]\nAddress=10.0.0.2/24")
	testenv.Lacks(t, bonded+p.Run("ignition --machine plain --baked", 0).Stdout, "https://")
	testenv.Contains(t, plainText(t, p.Read("dist/machines/memory.ign")), "imgctl-update.timer:\n[Unit]")
	testenv.Contains(t, p.Read("dist/pxe/boot.ipxe"), " ip=[fd00::3]::[fd00::9]:64:memory::none:[fd00::8] ")
	testenv.Lacks(t, p.Read("dist/pxe/boot.ipxe"), "ip=10.0.0.2", "aa-00-01")

	p.Run("ignition --machine plian", 2, "plain")
	p.Run("ignition metal --machine plain", 2, "no such machine")
	p.Run("ignition --machine plain --merge name.bu", 2, "/etc/hostname")
	p.Run("boot --machine bonded", 2, "imgctl image metal")
	p.Run("boot --machine plain worker", 2, "leave NODE out")
	p.Run("boot worker --published dist", 2, "nothing is published")
	p.Run("boot worker --user-data imgctl.yaml", 2, "imgctl.yaml")
	p.Write("join.yaml", "apiVersion: kubeadm.k8s.io/v1beta4\nkind: InitConfiguration\nnodeRegistration: {name: other}\n")
	p.Run("ignition --machine plain --kubeadm-config join.yaml", 2, "join.yaml:3")
}

func TestUserDataOfAllMachinesIsPrivate(t *testing.T) {
	t.Parallel()
	p, _ := machineProject(t)
	p.Write("machines.yaml", "a: {node: worker}\nb: {node: virtual, mac: '52:54:00:aa:00:02', network: {vlan: 20}}")
	ca, err := testnet.NewCA()
	must(t, err)
	p.Write("ca.pem", ca.PEM)
	p.Write("token", joinToken)
	p.Run("build", 0)
	p.Run("publish public --new", 0)
	const all = "ignition --all-machines --join api.example.com:6443 --token-file token --ca ca.pem -o "
	must(t, os.Symlink("dist/machines", p.Path("link")))
	for _, published := range []string{"dist", "dist/new/deeper", "link", "link/new", "public/private"} {
		p.Run(all+published, 2, "gets published")
	}
	p.Write("private/a.ign", "that of an earlier run, which all may read")
	if out := p.Run(all+"private", 0).Stdout; out != "" {
		t.Errorf("it has printed %s", out)
	}
	testenv.Contains(t, testenv.Shell(t, p.Dir, "stat -c '%%a %%n' private/*"), "600 private/a.ign\n600 private/b.ign\n")
	for _, name := range []string{"a", "b"} {
		testenv.Contains(t, plainText(t, p.Read("private/"+name+".ign")), joinToken, "/etc/hostname:\n"+name+"\n")
	}
	testenv.Lacks(t, p.Read("private/b.ign"), "https://nodes")

	// The script of an earlier release still finds the user-data of that release.
	p.Write("machines.yaml", "c: {node: metal, mac: '52:54:00:aa:00:03'}")
	p.Run("build", 0)
	p.Run(all+"private", 0)
	earlier := p.Read("private/c.ign")
	pinned := regexp.MustCompile(`by-digest/\w+\.ign`).FindString(p.Read("dist/pxe/boot.ipxe"))
	p.Edit("tool/layer.yaml", "1.34.3", "1.34.4")
	p.Run("build", 0)
	p.Run(all+"private", 0)
	if p.Read("private/"+pinned) != earlier || p.Read("private/c.ign") == earlier {
		t.Errorf("%s is not the earlier user-data, or c.ign still is", pinned)
	}
}

func TestEachMachineBootsTheReleaseOfItsChannel(t *testing.T) {
	t.Parallel()
	p, server := machineProject(t)
	withBases(t, server, 330, "metal")
	withNetboot(server)
	p.Write("machines.yaml", someMachines)
	publish := func(flags string) string {
		p.Run("build", 0)
		p.Run("image metal", 0)
		var done struct{ Release string }
		must(t, json.Unmarshal([]byte(p.Run("publish public --json "+flags, 0).Stdout), &done))
		return done.Release
	}
	// boots fails the test unless the script sends the two machines to these releases.
	boots := func(canary, stable string) {
		t.Helper()
		p.Run("verify public --all", 0)
		for mac, want := range map[string]string{"aa-01-02": canary, "aa-00-03": stable} {
			_, after, _ := strings.Cut(p.Read("public/boot.ipxe"), mac+"\n")
			if _, after, _ = strings.Cut(after, "releases/"); after[:min(len(after), 64)] != want {
				t.Errorf("%s boots %.64q, want %q", mac, after, want)
			}
		}
	}
	p.Run("build", 0)
	p.Run("publish public --new", 2, "boots by PXE", "imgctl image metal")
	first := publish("--new")
	boots(first, first)
	testenv.Contains(t, p.Read("public/releases/"+first+"/pxe/kernel-x86-64"), "a kernel")
	testenv.Contains(t, plainText(t, p.Read("public/releases/"+first+"/pxe/install-metal-x86-64.ign")),
		"SHA256="+p.Release().DiskImages[0].Disk.SHA256.String())
	p.Run("publish public --no-images", 2, "boots by PXE")

	p.Edit("tool/layer.yaml", "1.34.3", "1.34.4")
	p.Edit("machines.yaml", "  install:", "  wipe: true\n  install:")
	p.Run("build", 0)
	testenv.Contains(t, p.Run("diff public dist", 0).Stdout, "+bonded: node metal", "ata-1, wipe true")
	second := publish("--channel canary")
	boots(second, first)
	p.Run("release promote public --to stable "+second, 0)
	boots(second, second)
	p.Run("release withdraw public "+second, 0)
	boots(first, first)

	script := p.Read("public/boot.ipxe")
	p.Write("public/boot.ipxe", strings.ReplaceAll(script, first, second))
	p.Run("verify public", 1, "boot.ipxe")
	p.Run("release withdraw public "+first, 0)
	boots("", "")
}
