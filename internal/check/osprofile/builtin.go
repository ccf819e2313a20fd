package osprofile

import (
	_ "embed"
	"errors"
	"path"
	"strings"

	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/base/yamlfile"
	"github.com/imgctl/imgctl/internal/format/tree"
)

//go:embed flatcar.yaml
var builtinData []byte

// contents are the files of the OS or of one of its extensions. Each string has names with spaces between them.
type contents struct {
	Bin       string `yaml:"bin"`
	Sbin      string `yaml:"sbin"`
	Libraries string `yaml:"libraries"`
	Units     string `yaml:"units"`
	Programs  string `yaml:"programs"`
	Files     string `yaml:"files"`
	// Directories exist, but their contents are not listed.
	Directories string            `yaml:"directories"`
	Links       map[string]string `yaml:"links"`
}

// channel has what one of Flatcar's channels adds to the files of all channels.
type channel struct {
	Base contents `yaml:"base"`
	More contents `yaml:"more"`
}

// Builtin returns the well-known files of Flatcar's Stable or LTS channel, for when no listing can be had.
// The profile of Stable serves for every version that is not LTS, so its Major is not set.
func Builtin(a arch.Arch, lts bool) (Profile, error) {
	var data struct {
		Base       contents            `yaml:"base"`
		Extensions map[string]contents `yaml:"extensions"`
		More       contents            `yaml:"more"`
		Stable     channel             `yaml:"stable"`
		LTS        channel             `yaml:"lts"`
	}
	if _, err := yamlfile.Decode("flatcar.yaml", builtinData, 1, &data); err != nil {
		return Profile{}, err
	}
	p := Profile{Name: "Flatcar Stable", Partial: true, Extensions: map[string]*tree.Tree{}, ContainerdConfig: FlatcarContainerd}
	sbin := "/usr/bin"
	own := data.Stable
	if lts {
		p.Name = "Flatcar LTS"
		p.Major = LTSMajor
		own = data.LTS
		p.Glibc = "2.38"
		sbin = "/usr/sbin"
		// LTS has containerd 1.7.
		runtime := data.Extensions["containerd-flatcar"]
		runtime.Bin += " containerd-shim containerd-shim-runc-v1"
		data.Extensions["containerd-flatcar"] = runtime
	} else {
		data.Base.Links["/usr/sbin"] = "bin"
	}
	data.Base.Libraries += " " + a.Loader()
	if a == arch.ARM64 {
		data.Base.Links["/usr/lib/"+a.Loader()] = "../lib64/" + a.Loader()
	}
	var err error
	if p.Base, err = treeOf(sbin, data.Base, own.Base); err != nil {
		return Profile{}, err
	}
	if p.More, err = treeOf(sbin, data.More, own.More); err != nil {
		return Profile{}, err
	}
	for name, c := range data.Extensions {
		if p.Extensions[name], err = treeOf(sbin, c); err != nil {
			return Profile{}, err
		}
	}
	return p, nil
}

func treeOf(sbin string, parts ...contents) (*tree.Tree, error) {
	t := tree.New()
	for _, c := range parts {
		if err := c.addTo(t, sbin); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (c contents) addTo(t *tree.Tree, sbin string) error {
	var errs []error
	add := func(dir, names string, perm tree.Perm) {
		for name := range strings.FieldsSeq(names) {
			errs = append(errs, t.Put(path.Join(dir, name), tree.NewFile(perm, tree.Bytes(""))))
		}
	}
	add("/usr/bin", c.Bin, 0o755)
	add(sbin, c.Sbin, 0o755)
	add("/usr/lib64", c.Libraries, 0o755)
	add(hostpath.Units, c.Units, 0o644)
	add("/", c.Programs, 0o755)
	add("/", c.Files, 0o644)
	for name := range strings.FieldsSeq(c.Directories) {
		errs = append(errs, t.Put(name, tree.NewDir()))
	}
	for name, target := range c.Links {
		errs = append(errs, t.Put(name, tree.NewSymlink(target)))
	}
	return errors.Join(errs...)
}
