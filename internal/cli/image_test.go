package cli_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/imgctl/imgctl/images"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/baseos"
	"github.com/imgctl/imgctl/internal/source/toolbox"
	"github.com/imgctl/imgctl/internal/testenv"
)

// imageProject is newProject with the tools for baking.
func imageProject(t *testing.T) (*testenv.Project, *testenv.Flatcar) {
	t.Helper()
	p, server := newProject(t)
	p.ShareTools(toolbox.Filesystems, toolbox.Disks)
	return p, server
}

// withBases gives each platform a base of its own, and returns their directories.
func withBases(t *testing.T, server *testenv.Flatcar, rootMiB int, platforms ...string) map[string]string {
	t.Helper()
	dirs := map[string]string{}
	for _, platform := range platforms {
		dirs[platform] = t.TempDir()
		testenv.SmallDisk(t, filepath.Join(dirs[platform], "disk.raw"), "oem of "+platform, rootMiB)
		server.PutDisk("stable", stable, platform, dirs[platform])
	}
	return dirs
}

// withNetboot offers the files with which Flatcar runs from memory.
func withNetboot(server *testenv.Flatcar) {
	server.Put("stable", stable, "flatcar_production_pxe.vmlinuz", "a kernel")
	server.Put("stable", stable, "flatcar_production_pxe_image.cpio.gz", "an initrd")
}

// judgeDisk has the reference tools accept the raw disk baked.raw in dir.
// It returns a function that runs debugfs on its ROOT.
func judgeDisk(t *testing.T, dir string) (debugfs func(request string) string) {
	t.Helper()
	root := fmt.Sprintf("'baked.raw?offset=%d'", testenv.SmallRoot)
	testenv.Contains(t, testenv.Shell(t, dir, "e2fsck -fn %s; sgdisk --verify baked.raw", root), "No problems found")
	return func(request string) string { return testenv.Shell(t, dir, "debugfs -R '%s' %s 2>&1", request, root) }
}

// readBack has, by platform, a script that turns the disk image $f into baked.raw with real tools, and what it must print.
var readBack = map[string]struct{ file, script, says string }{
	"qemu": {
		file:   "qemu.qcow2",
		script: "qemu-img check -f qcow2 $f; qemu-img info $f; qemu-img convert -f qcow2 $f baked.raw",
		says:   "compat: 0.10",
	},
	"openstack": {
		file:   "openstack.qcow2",
		script: "qemu-img check -f qcow2 $f; qemu-img convert -f qcow2 $f baked.raw",
		says:   "No errors",
	},
	"aws": {
		file:   "aws.vmdk",
		script: "qemu-img check -f vmdk $f; qemu-img info $f; qemu-img convert -f vmdk $f baked.raw",
		says:   "create type: streamOptimized",
	},
	"azure": {
		file: "azure.vhd",
		script: `qemu-img convert -f vpc $f baked.raw
			echo $(($(stat -c %s $f) - $(stat -c %s baked.raw))) $(($(stat -c %s baked.raw) % 1048576))`,
		says: "512 0",
	},
	"gce": {
		file: "gce.tar.gz",
		script: `tar --extract --gzip --verbose --file $f; mv disk.raw baked.raw
			gzip -dc $f | wc -c | awk '$1 < 9e6 {print "sparse"}'`,
		says: "disk.raw\nsparse",
	},
	"proxmox": {
		file:   "proxmox.qcow2",
		script: "qemu-img check -f qcow2 $f; qemu-img convert -f qcow2 $f baked.raw",
		says:   "No errors",
	},
	"vmware": {
		file: "vmware.ova",
		script: `tar --extract --verbose --file $f; sed -E 's/SHA256\((.*)\)= (.*)/\2  \1/' node.mf | sha256sum --check
			qemu-img convert -f vmdk node.vmdk baked.raw`,
		says: "node.ovf\nnode.mf\nnode.vmdk\nnode.ovf: OK\nnode.vmdk: OK",
	},
	"pxe": {
		file:   "pxe.tar.gz",
		script: "tar --extract --gzip --verbose --file $f; mv disk.raw baked.raw",
		says:   "disk.raw",
	},
	"metal": {
		file:   "metal.raw",
		script: `cp $f baked.raw; du -k $f | awk '$1 < 9000 {print "sparse"}'`,
		says:   "sparse",
	},
}

func TestEachPlatformsImageIsItsOwnBaseWithTheNodeOnRoot(t *testing.T) {
	t.Parallel()
	p, server := imageProject(t)
	bases := withBases(t, server, 330, "qemu", "openstack", "aws", "azure", "gce", "metal", "proxmox", "vmware")
	bases["pxe"] = bases["metal"]
	withNetboot(server)
	p.Write("imgctl.yaml", projectFile+"    platforms: [QEMU, openstack, aws, azure, gce, metal, proxmox, vmware, pxe]\n")
	p.Run("build", 0)
	p.Run("image", 0, "no evidence that worker-x86-64-aws.vmdk boots")
	if len(images.Platforms()) != len(readBack) {
		t.Errorf("not all of %v are judged", images.Platforms())
	}
	for platform, how := range readBack {
		dir := t.TempDir()
		disk := p.Path("dist/images/worker-x86-64-" + how.file)
		testenv.Contains(t, testenv.Shell(t, dir, "f=%s; %s", disk, how.script), how.says)
		debugfs := judgeDisk(t, dir)
		debugfs("dump /opt/extensions/tool/" + filepath.Base(toolImage) + " layer.raw")
		testenv.Contains(t, debugfs("stat /etc/extensions/tool.raw"),
			"symlink", "User:     0   Group:     0", "/opt/extensions/tool/tool-v1.2.3-x86-64.raw")
		testenv.Lacks(t, debugfs("ls /etc"), "machine-id", "ssh")
		// All before and after ROOT is the base's: partition tables, boot code, and the platform's own OEM.
		testenv.Shell(t, dir, `cmp layer.raw %s
			cmp --bytes=%d baked.raw %[3]s
			cmp --ignore-initial=%[4]d baked.raw %[3]s
			grep -aq 'oem of %[5]s' baked.raw`,
			p.Path(toolImage), testenv.SmallRoot, filepath.Join(bases[platform], "disk.raw"), testenv.SmallRoot+330<<20,
			strings.Replace(platform, "pxe", "metal", 1))

		system, err := baseos.Of(p.Release())
		must(t, err)
		target := baseos.Target{Arch: arch.AMD64, OS: system}
		overlay, err := images.Overlay(t.Context(), p.Env(), target, images.Platform(platform), disk, t.TempDir())
		must(t, err)
		testenv.Shell(t, dir, `qemu-img convert %s booted.raw
			cmp --ignore-initial=%d --bytes=2M booted.raw %s
			cmp --bytes=%[2]d booted.raw baked.raw
			cmp --ignore-initial=%[4]d booted.raw baked.raw`,
			overlay, testenv.SmallOEM, filepath.Join(bases["qemu"], "disk.raw"), testenv.SmallRoot)
	}

	first := p.Digests("dist")
	for _, cloud := range []string{"aws", "azure", "gce", "openstack"} {
		script := "dist/images/worker-x86-64-" + cloud + ".sh"
		testenv.Contains(t, p.Read(script), "NOT RUN AGAINST A CLOUD", readBack[cloud].file, "--platform "+cloud)
		testenv.Shell(t, p.Dir, "sh -n %s", script)
	}
	for _, hypervisor := range []string{"proxmox", "vmware"} {
		script := "dist/images/worker-x86-64-" + hypervisor + ".sh"
		testenv.Contains(t, p.Read(script), "NOT RUN AGAINST A HYPERVISOR", readBack[hypervisor].file)
		testenv.Shell(t, p.Dir, "sh -n %s", script)
	}
	p.Run("build", 0, "up to date")
	must(t, os.RemoveAll(p.Path("dist")))
	p.Run("build", 0)
	again := p.Command("image", "--platform=pxe,vmware,proxmox,metal,gce,azure,aws,openstack,qemu")
	again.Env = append(again.Env, "TZ=Asia/Tokyo", "GOMAXPROCS=1")
	p.Finish(again, 0)
	if diff := cmp.Diff(first, p.Digests("dist")); diff != "" {
		t.Errorf("a second bake differs:\n%s", diff)
	}
}

func bakeMetal(t *testing.T, p *testenv.Project, said ...string) (dir string, debugfs func(string) string) {
	t.Helper()
	p.Run("build", 0)
	p.Run("image --platform metal", 0, said...)
	dir = t.TempDir()
	must(t, os.Symlink(p.Path("dist/images/worker-x86-64-metal.raw"), filepath.Join(dir, "baked.raw")))
	return dir, judgeDisk(t, dir)
}

func TestRootGrowsAndTheOtherPartitionsKeepTheirBytes(t *testing.T) {
	t.Parallel()
	p, server := imageProject(t)
	base := filepath.Join(withBases(t, server, 20, "metal")["metal"], "disk.raw")
	p.Write("tool/files/usr/share/noise", noise(24<<20))
	dir, debugfs := bakeMetal(t, p, "growing ROOT")
	debugfs("dump /opt/extensions/tool/" + filepath.Base(toolImage) + " layer.raw")
	testenv.Shell(t, dir, `cmp layer.raw %s; cmp --bytes=440 baked.raw %[2]s; cmp --ignore-initial=1M --bytes=7M baked.raw %[2]s
		table() { sgdisk --info=1 --info=3 --info=6 --info=9 --print $1 | grep -E 'GUID|First sector|Attribute|name'; }
		diff <(table baked.raw) <(table %[2]s)`, p.Path(toolImage), base)
	// The OS would not grow a file system that is smaller than its partition.
	testenv.Contains(t, testenv.Shell(t, dir, "sgdisk --info=9 baked.raw; stat -Lc %%s baked.raw"),
		fmt.Sprint("Partition size: ", 1014<<11), fmt.Sprint(1<<30))
	testenv.Contains(t, strings.Join(strings.Fields(debugfs("stats -h")), " "), fmt.Sprint("Block count: ", 1014<<8))
	var info syscall.Stat_t
	must(t, syscall.Stat(filepath.Join(dir, "baked.raw"), &info))
	if info.Blocks*512 > 40<<20 {
		t.Errorf("the disk takes %d bytes", info.Blocks*512)
	}
	first := p.Digests("dist")
	must(t, os.RemoveAll(p.Path("dist")))
	bakeMetal(t, p)
	if !cmp.Equal(first, p.Digests("dist")) {
		t.Error("a second bake differs")
	}
}

const bakedSnippet = `variant: flatcar
version: 1.1.0
passwd: {users: [{name: core, ssh_authorized_keys: [ssh-ed25519 AAAA]}]}
storage:
  directories: [{path: /var/lib/app, mode: 0700}]
  files:
    - {path: '/etc/odd <2> "name" $x', mode: 04750, contents: {inline: odd}}
    - {path: /home/core/note, contents: {inline: home}}
    - {path: /etc/owned, user: {name: core}, contents: {inline: owned}}
    - {path: /etc/fetched, contents: {source: "https://files.example.com/x"}}
  links: [{path: /etc/long, target: /var/lib/app/a target that is too long to be kept in the inode of the link itself}]
systemd:
  units:
    - {name: app.service, enabled: true, contents: "[Service]\nExecStart=/usr/bin/tool\n[Install]\nWantedBy=multi-user.target\n"}
    - {name: each@.service, contents: "[Service]\nExecStart=/usr/bin/tool\n[Install]\nWantedBy=multi-user.target\n"}
    - {name: each@a.service, enabled: true}
    - {name: each@b.service, enabled: true}
    - {name: update-engine.service, dropins: [{name: 10-x.conf, contents: "[Service]\nNice=5\n"}]}
`

func TestAllOfAConfigIsEitherBakedOrInTheUserData(t *testing.T) {
	t.Parallel()
	p, server := imageProject(t)
	withBases(t, server, 330, "metal")
	p.Write("imgctl.yaml", projectFile+"    osUpdates: stage\n    butane: [more.bu]\n")
	p.Write("more.bu", bakedSnippet)
	dir, debugfs := bakeMetal(t, p, "only Ignition can set up /etc/fetched, /etc/owned, /home/core/note, users and groups")
	debugfs("rdump /etc /var .")
	testenv.Contains(t, testenv.Shell(t, dir, "find etc var -printf '%%m %%p %%l\\n'; cat etc/odd* etc/systemd/system-preset/*"),
		`750 etc/odd <2> "name" $x`, "700 var/lib/app", "of the link itself", "locksmithd.service /dev/null",
		"644 etc/systemd/system/app.service", "update-engine.service.d/10-x.conf", "oddenable app.service\nenable each@.service a b\n")
	testenv.Contains(t, debugfs("ls -l /etc"), "104750")

	p.Write("launch.bu", "variant: flatcar\nversion: 1.1.0\nstorage: {files: [{path: /etc/launch, contents: {inline: x}}],\n"+
		"directories: [{path: /var/lib/app, mode: 0700}]}")
	userData := p.Run("ignition worker --baked --merge launch.bu --butane", 0).Stdout
	testenv.Contains(t, userData, "/etc/fetched", "/etc/owned", "/home/core/note", "ssh-ed25519", "/etc/launch")
	testenv.Lacks(t, userData, "extensions", "app.service", "/etc/long", "/var/lib/app", "locksmithd")
}

func TestImagesLastAsLongAsTheirNodeIsTheSame(t *testing.T) {
	t.Parallel()
	p, server := imageProject(t)
	withBases(t, server, 330, "qemu")
	p.Run("image", 2, "imgctl build")
	p.Run("build", 0)
	p.Run("test images", 2, "run `imgctl image`")
	p.Run("image", 0)
	p.Run("image", 0, "is up to date")
	const disk = "dist/images/worker-x86-64-qemu.qcow2"
	p.Write("imgctl.yaml", projectFile+"  other: {layers: [tool]}\n")
	p.Run("build", 0, "is written")
	if len(p.Release().DiskImages) != 1 {
		t.Error("another node cost this one its disk image")
	}
	p.Write(disk, "damaged")
	p.Run("verify", 1, disk, "run `imgctl image` again")
	p.Run("image worker", 0, "baking")
	p.Run("verify", 0)
	p.Edit("dist/release.json", `"baking": "`+images.BakeRevision+`"`, `"baking": "earlier"`)
	p.Run("build", 0)
	if _, err := os.Stat(p.Path(disk)); err == nil || len(p.Release().DiskImages) > 0 {
		t.Error("a disk image from an earlier way of baking is still there")
	}
	p.Run("image worker", 0, "baking")
	p.Write("tool/files/usr/bin/tool", toolScript+"# changed\n")
	p.Run("build", 0)
	if _, err := os.Stat(p.Path(disk)); err == nil || len(p.Release().DiskImages) > 0 {
		t.Error("a disk image of the old layer is still there")
	}
}

func TestBadInputToImageChangesNothing(t *testing.T) {
	t.Parallel()
	for said, spoil := range map[string]string{
		"no intact GPT":          "sgdisk --zap-all disk.raw",
		"no partition ROOT":      "sgdisk --change-name=9:data disk.raw",
		"has the type":           "sgdisk --typecode=9:8300 disk.raw",
		"not the last partition": "sgdisk --new=10:338M:+1M disk.raw",
		"is not a clean ext4":    "dd if=/dev/zero of=disk.raw bs=1M seek=8 count=1 conv=notrunc",
		"or has been booted":     `printf 'mkdir etc\ncd etc\nwrite /dev/null machine-id\n' | debugfs -w -f - 'disk.raw?offset=8388608'`,
	} {
		p, server := imageProject(t)
		dir := t.TempDir()
		testenv.SmallDisk(t, filepath.Join(dir, "disk.raw"), "", 330)
		testenv.Shell(t, dir, "%s", spoil)
		server.PutDisk("stable", stable, "qemu", dir)
		p.Run("build", 0)
		before := p.Digests(".")
		p.Run("image", 2, "not laid out as Flatcar's", said)
		if !cmp.Equal(before, p.Digests(".")) {
			t.Errorf("%s: the project has changed", said)
		}
	}
	p, _ := newProject(t)
	p.Run("build", 0)
	p.Run("image --platform gcp", 2, `unknown platform "gcp"`, "gce")
	p.Run("image --platform aws", 2, "had no flatcar_production_ami_image.bin.bz2")
	p.Run("image nobody", 2, `no node "nobody"`)
	p.Write(toolImage, "cut off")
	p.Run("image", 2, "no longer matches release.json")
	p.Write("imgctl.yaml", projectFile+"    platforms: [ec2]\n")
	p.Run("build", 2, "imgctl.yaml:9", `unknown platform "ec2"`)
}

func TestUserDataOverACloudsLimitBecomesAPointer(t *testing.T) {
	t.Parallel()
	p, _ := newProject(t)
	p.Write("imgctl.yaml", projectFile+"    butane: [more.bu]\n")
	// The length of an address goes into the config byte for byte.
	padded := func(name string, n int) {
		p.Write(name, fmt.Sprintf("variant: flatcar\nversion: 1.1.0\nignition: {timeouts: {http_total: 77}}\n"+
			"storage: {files: [{path: /etc/%s, contents: {source: 'https://files.example.com/%s'}}]}", name, strings.Repeat("x", n)))
	}
	padded("more.bu", 0)
	p.Run("build", 0)
	room := 16384 - len(p.Run("ignition worker", 0).Stdout)
	padded("more.bu", room)
	p.Run("build", 0)
	if got := p.Run("ignition worker --platform aws", 0).Stdout; len(got) != 16384 {
		t.Errorf("a config at the limit became %d bytes", len(got))
	}
	padded("more.bu", room+1)
	p.Run("build", 0)
	testenv.Contains(t, p.Run("ignition worker --platform gce", 0).Stdout, "/etc/more.bu")

	p.Write("secret.bu", "variant: flatcar\nversion: 1.1.0\nstorage: {files: [{path: /etc/secret, contents: {inline: hunter2}}]}")
	pointer := p.Run("ignition worker --platform aws --merge secret.bu", 0, "publish the build").Stdout
	testenv.Contains(t, pointer, "hunter2", `"httpTotal":77`)
	testenv.Lacks(t, pointer, "/etc/more.bu", "extensions")
	var config struct {
		Ignition struct {
			Config struct {
				Merge []struct {
					Source       string
					Verification struct{ Hash string }
				}
			}
		}
	}
	must(t, json.Unmarshal([]byte(pointer), &config))
	withKeys(t, p)
	p.Run("build", 0)
	p.Run("publish public --new", 0)
	hosted := config.Ignition.Config.Merge[0]
	testenv.Shell(t, p.Path("public"), "echo '%s  %s' | sha256sum --check", strings.TrimPrefix(hosted.Verification.Hash, "sha256-"),
		strings.TrimPrefix(hosted.Source, "https://nodes.example.com/fleet/"))

	padded("large.bu", 16384)
	p.Run("ignition worker --platform aws --merge large.bu", 2, "aws takes 16384")
	p.Run("ignition worker --platform aws --baked", 0)
}
