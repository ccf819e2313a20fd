package layers

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/package-url/packageurl-go"

	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/format/component"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/source/deb"
	"github.com/imgctl/imgctl/internal/source/relink"
)

// debKind is some commands with all that they need, or without commands the files of the named packages alone.
type debKind struct {
	Names    []string `yaml:"deb" fill:"placeholders" about:"Debian packages, or one .deb file by path or address"`
	Commands []string `yaml:"commands" about:"Programs to take, with all that they need"`
	Include  []string `yaml:"include" fill:"placeholders"`
	Loads    []string `yaml:"loads" about:"Libraries that the commands load by name as they run"`
	Minimal  bool     `yaml:"minimal" about:"Take only what the commands name by path, and pass over the packages' scripts"`
}

func (k debKind) traits(s sourceSpec) traits {
	t := traits{
		ignores:  []string{"include", "loads"},
		patterns: k.Include,
		version:  func(pin lock.Pin) string { return pin.Versions()[k.Names[0]] },
	}
	if slices.ContainsFunc(k.Names, namesDebFile) {
		file := archiveKind{Place: k.Names[0]}.traits(s)
		t.address, t.verifiedBy, t.version = file.address, file.verifiedBy, nil
		if len(k.Names) > 1 {
			t.mistake = s.at.Key("deb").Errorf("a .deb file is a source by itself; start the other packages with a - of their own")
		}
	}
	if len(k.Commands) > 0 {
		// Commands find their files by the paths that are compiled in.
		t.ignores = []string{"to", "mode", "strip", "only", "rename"}
	}
	if slices.ContainsFunc(k.Commands, func(name string) bool { return strings.Contains(name, "/") }) {
		t.mistake = s.at.Key("commands").Errorf("give bare names; for a program that is not in bin or sbin, use `include:`")
	}
	return t
}

func (k debKind) input(s sourceSpec, in site) input {
	debian := debInput{keys: k, omit: s.Omit, arch: in.arch, id: in.layerID}
	if namesDebFile(k.Names[0]) {
		return debFileInput{debian: debian, file: fileAt(k.Names[0], s, in, nil)}
	}
	return debian
}

type debInput struct {
	keys debKind
	omit []string
	arch arch.Arch
	// id names the layer, which has directories of its own for libraries and copyright files.
	id string
	// own has the named package if it is not Debian's, and so is not among the pinned ones.
	own []lock.Package
}

func (debInput) local() bool            { return false }
func (debInput) fits(pin lock.Pin) bool { return pin.Debian != nil }

// request has all that decides which packages are needed.
func (in debInput) request() string {
	request := "deb " + strings.Join(in.keys.Names, " ")
	if len(in.keys.Commands) == 0 {
		return request
	}
	request += " for " + strings.Join(in.keys.Commands, " ")
	if len(in.keys.Loads) > 0 {
		request += " loading " + strings.Join(in.keys.Loads, " ")
	}
	if len(in.keys.Include)+len(in.omit) > 0 {
		selection := digest.OfStrings(slices.Concat(in.keys.Include, []string{""}, in.omit)...)
		request += fmt.Sprintf(" with selection %.8s", selection)
	}
	return request
}

func (in debInput) resolve(ctx context.Context, env source.Env) (lock.Pin, error) {
	set, err := in.pinNeeded(ctx, env, in.keys.Names)
	return lock.Pin{Debian: set}, err
}

// pinNeeded pins only those of some packages and their dependencies that give files, so that a fix in any other package is
// not a new revision.
func (in debInput) pinNeeded(ctx context.Context, env source.Env, names []string) (*lock.Debian, error) {
	set, err := deb.Resolve(ctx, env, in.arch, slices.Concat(names, relink.Extras))
	if err != nil {
		return nil, err
	}
	set.Complete = !in.keys.Minimal
	parts, err := in.parts(ctx, env, set)
	if err != nil {
		return nil, err
	}
	set.Packages = slices.DeleteFunc(set.Packages, func(p lock.Package) bool { return parts.Get(p.Name) == nil })
	return &set, nil
}

func (in debInput) files(ctx context.Context, env source.Env, pin lock.Pin) (*tree.Tree, error) {
	parts, err := in.parts(ctx, env, *pin.Debian)
	if err != nil {
		return nil, err
	}
	root := tree.New()
	for _, p := range slices.Concat(pin.Debian.Packages, in.own) {
		if parts.Get(p.Name) == nil {
			continue
		}
		part := &tree.Tree{Root: parts.Get(p.Name)}
		c := in.component(p, pin.Debian.Suite)
		if fact := part.Get(licenseFact); fact != nil {
			c.License = fact.Target
			part.Remove(licenseFact)
		}
		if err := root.Overlay(markAs(part, c)); err != nil {
			return nil, err
		}
	}
	root.Notes = parts.Notes
	var lines strings.Builder
	for _, accounts := range []struct{ fact, kind string }{{groupsFact, "g"}, {usersFact, "u"}} {
		for name := range strings.FieldsSeq(cmp.Or(parts.Get(accounts.fact), &tree.Node{}).Target) {
			fmt.Fprintf(&lines, "%s %s -\n", accounts.kind, name)
		}
	}
	if lines.Len() > 0 {
		err = root.Put(path.Join(sysusersDir, "imgctl-"+in.id+"-"+in.keys.Names[0]+".conf"), tree.NewText(lines.String()))
	}
	return root, err
}

// component goes into the layer image's manifest, so a change here would give every such layer other bytes.
func (in debInput) component(p lock.Package, suite string) component.Component {
	c := component.New(packageurl.TypeDebian, "debian/"+p.Name, p.Version, "arch", string(in.arch), "distro", suite)
	if slices.Contains(in.own, p) {
		c = component.New(packageurl.TypeGeneric, p.Name, p.Version, "checksum", "sha256:"+p.SHA256.String())
	}
	c.SHA256 = p.SHA256
	return c
}

func (in debInput) builtFrom(ctx context.Context, env source.Env, pin lock.Pin) (map[string]component.Component, error) {
	sources, err := deb.Sources(ctx, env, in.arch, *pin.Debian)
	if err != nil {
		return nil, err
	}
	suite := pin.Debian.Suite
	byPURL := map[string]component.Component{}
	for i, p := range pin.Debian.Packages {
		from := component.New(packageurl.TypeDebian, "debian/"+sources[i].Name, sources[i].Version, "arch", "source", "distro", suite)
		byPURL[in.component(p, suite).PURL] = from
	}
	return byPURL, nil
}
