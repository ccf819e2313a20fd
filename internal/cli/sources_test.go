package cli_test

import (
	"crypto/sha512"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/format/unpack/tartest"
	"github.com/imgctl/imgctl/internal/source/deb/debtest"
	"github.com/imgctl/imgctl/internal/source/toolbox"
	"github.com/imgctl/imgctl/internal/testenv"
)

// Layers of these tests get their files from sources alone.
const noDir = "version: \"1.2.3\"\nsources:\n"

// squash has the real mksquashfs pack some files into name, and returns the image.
func squash(t *testing.T, p *testenv.Project, name string, files map[string]string) string {
	t.Helper()
	for file, text := range files {
		p.Write(name+".d/"+file, text)
	}
	tools := testenv.Tools(t, toolbox.Filesystems)
	_, err := tools.Run(t.Context(), "mksquashfs", p.Path(name+".d"), p.Path(name), "-all-root", "-noappend")
	must(t, err)
	return p.Read(name)
}

// bakeryFiles are laid out as sysext-bakery does it.
func bakeryFiles(release string) map[string]string {
	return map[string]string{
		"usr/lib/extension-release.d/extension-release.theirs":      release,
		"usr/lib/systemd/system/multi-user.target.d/10-theirs.conf": "[Unit]\nUpholds=theirs.service\n",
		"usr/lib/systemd/system/theirs.service":                     "[Service]\nExecStart=/usr/bin/theirs\n",
		"usr/bin/theirs":                                            "#!/bin/sh\nexec sleep 1d\n",
	}
}

func TestAnExtensionOfAnotherMakerBecomesALayer(t *testing.T) {
	t.Parallel()
	p, _ := newProject(t)
	web := newSite(t)
	image := squash(t, p, "theirs.raw", bakeryFiles("ID=_any\nARCHITECTURE=x86-64\nEXTENSION_RELOAD_MANAGER=1\n"))
	web.files.Store("/theirs-v1.2.3-x86-64.raw", image)
	web.files.Store("/SHA256SUMS", digest.Of([]byte(image)).String()+"  theirs-v1.2.3-x86-64.raw\n")
	p.Write("tool/layer.yaml", noDir+"  - sysext: "+web.URL+"/theirs-v{version}-{systemd_arch}.raw\n"+
		"    checksum_url: "+web.URL+"/SHA256SUMS\n")
	testenv.Lacks(t, p.Run("build", 0).Stderr, "warning")
	files := listing(t, p, toolImage)
	testenv.Contains(t, files, "usr/bin/theirs", "10-theirs.conf", "extension-release.tool")
	testenv.Lacks(t, files, "extension-release.theirs")
	testenv.Contains(t, p.Read("imgctl.lock")+p.Read(strings.TrimSuffix(toolImage, ".raw")+".spdx.json"), digest.Of([]byte(image)).String())

	p.Write("tool/layer.yaml", noDir+"  - sysext: ../other.raw\n")
	squash(t, p, "other.raw", bakeryFiles("ID=flatcar\nVERSION_ID=4081.2.0\n"))
	p.Run("build", 0, `version "4081.2.0" of the OS`)
	squash(t, p, "other.raw", bakeryFiles("ID=_any\nARCHITECTURE=arm64\n"))
	p.Run("build", 2, `is for "arm64"`, "{systemd_arch}")
	squash(t, p, "other.raw", bakeryFiles(""))
	p.Run("build", 2, "no system extension")
	p.Write("other.raw", image[:200])
	p.Run("build", 2, "whole squashfs image")
	_, err := testenv.Tools(t, toolbox.Filesystems).Run(t.Context(), "mke2fs", "-q", "-F", "-t", "ext4", p.Path("other.raw"), "2M")
	must(t, err)
	p.Run("build", 2, "it is ext4", "`dir:`")
}

func TestFilesGetTheirNamesAndAreCheckedBySHA512(t *testing.T) {
	t.Parallel()
	p, _ := newProject(t)
	web := newSite(t)
	sum := fmt.Sprintf("%x", sha512.Sum512([]byte(toolScript)))
	web.files.Store("/tool-1.2.3-x64", toolScript)
	web.files.Store("/helper-4.5", toolScript)
	web.files.Store("/sums", sum+" *helper-4.5\n"+strings.Repeat("0", 128)+" *other\n")
	p.Write("tool/layer.yaml", "versions: {helper: '4.5'}\n"+noDir+`  - url: `+web.URL+`/tool-{version}-{arch}
    archNames: {amd64: x64}
    rename: {"tool-{version}-{arch}": usr/bin/tool}
    sha512: `+sum+`
  - url: `+web.URL+`/helper-{helper_version}
    checksum_url: `+web.URL+`/sums
    to: /usr/bin/helper
  - dir: files
    rename: {usr/bin: usr/libexec/old, usr/bin/tool: usr/bin/third}
`)
	testenv.Lacks(t, p.Run("build", 0).Stderr, "warning")
	if got := p.Release().Layers[0].Commands; !slices.Equal(got, []string{"helper", "third", "tool"}) {
		t.Errorf("the commands are %v", got)
	}
	p.Edit("tool/layer.yaml", "usr/bin/tool: usr/bin/third", "usr/bin/toll: usr/bin/third")
	p.Run("build", 2, `has no "usr/bin/toll"`, "usr/bin/tool")
	p.Edit("tool/layer.yaml", "sha512: "+sum, "sha512: "+strings.Repeat("1", 128))
	p.Run("build", 4, "its SHA-512 is "+sum)
}

func TestAToThatWouldMakeAFileAFolderIsRefused(t *testing.T) {
	t.Parallel()
	p, _ := newProject(t)
	p.Write("tool/one/tool-linux", toolScript)
	for _, to := range []string{"/usr/bin/tool", "sbin/tool", "/usr/local/bin/tool", "/etc/systemd/system/tool.service"} {
		p.Write("tool/layer.yaml", noDir+"  - {dir: one, to: "+to+"}\n")
		p.Run("build", 2, "names a folder", "rename: {tool-linux: "+path.Base(to)+"}")
	}
	p.Write("tool/layer.yaml", noDir+"  - {dir: one, to: /usr/bin, rename: {tool-linux: tool}}\n  - {dir: one, to: /usr/libexec/tool}\n")
	p.Run("build", 0)
	testenv.Contains(t, listing(t, p, toolImage), "usr/bin/tool\n", "usr/libexec/tool/tool-linux\n")
}

func TestADebFileIsASource(t *testing.T) {
	t.Parallel()
	p, _ := newProject(t)
	web := newSite(t)
	vendors := func(architecture, text string) string {
		control := "Package: vendor-tool\nVersion: 7.1\nArchitecture: " + architecture + "\n"
		return string(debtest.Package(t, control, tartest.File("usr/share/vendor/text", text)))
	}
	p.Write("tool/vendor.deb", vendors("amd64", "first"))
	p.Write("tool/layer.yaml", noDir+"  - deb: vendor.deb\n")
	p.Run("build", 0)
	testenv.Contains(t, p.Read("dist/release.json"), "pkg:generic/vendor-tool@7.1")
	p.Write("tool/vendor.deb", vendors("all", "second"))
	p.Run("build --locked", 2, "stale")
	p.Run("build", 0, "revision 2")

	web.files.Store("/vendor_amd64.deb", vendors("arm64", "third"))
	p.Write("tool/layer.yaml", noDir+"  - deb: "+web.URL+"/vendor_{goarch}.deb\n")
	p.Run("build", 2, `is for "arm64"`)
	web.files.Store("/vendor_amd64.deb", vendors("amd64", "third"))
	p.Run("build", 0, "revision 3")
	testenv.Contains(t, fileIn(t, p, "dist/"+p.Release().Layers[0].Image.Path, "usr/share/vendor/text"), "third")
}

func TestAModuleOfTheProjectIsBuilt(t *testing.T) {
	t.Parallel()
	p := testenv.NewSharedProject(t)
	withFlatcar(t, p)
	p.Write("imgctl.yaml", projectFile)
	p.Write("tool/layer.yaml", noDir+"  - {go: ./src, packages: [cmd/agent], set: {main.version: '{version}'}}\n")
	const mod = "module corp.test/agent\n\ngo 1.22\n\nrequire corp.test/words v0.0.0\n\nreplace corp.test/words => ../../words\n"
	p.Write("tool/src/go.mod", mod)
	p.Write("tool/src/cmd/agent/main.go", `package main
import "corp.test/words"
var version string
func main() { println(words.Word, version) }`)
	p.Write("words/go.mod", "module corp.test/words\n")
	for _, word := range []string{"first", "second"} {
		p.Write("words/words.go", "package words\nconst Word = `"+word+"`")
		p.Run("build", 0)
		root := filepath.Join(t.TempDir(), "root")
		testenv.Unsquashfs(t, "-dest", root, p.Path(toolImage))
		testenv.Contains(t, testenv.Shell(t, root, "usr/bin/agent 2>&1"), word+" 1.2.3")
	}
	if p.Read("tool/src/go.mod") != mod {
		t.Error("the build has changed go.mod")
	}
	p.Edit("tool/layer.yaml", "./src", "./src/cmd")
	p.Run("build", 2, "the folder with go.mod")
}
