package layers

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/format/component"
	"github.com/imgctl/imgctl/internal/format/spool"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/source/deb"
	"github.com/imgctl/imgctl/internal/source/relink"
)

// These links in the tree of parts hold facts as their targets.
const (
	// licenseFact is beside a package's own files, and has the package's licence.
	licenseFact = "/.license"
	// usersFact and groupsFact are at the top, and have the system accounts that the packages need.
	usersFact  = "/.users"
	groupsFact = "/.groups"
)

// parts returns a tree with a directory for each package that is needed. The directory holds what the package gives.
func (in debInput) parts(ctx context.Context, env source.Env, pin lock.Debian) (*tree.Tree, error) {
	key := []string{"deb parts", relink.Revision, in.id, string(in.arch), in.request()}
	pin.Packages = slices.Concat(pin.Packages, in.own)
	if pin.Complete = pin.Complete && !in.keys.Minimal; pin.Complete {
		key = append(key, "complete", relink.CompleteRevision)
	}
	for _, p := range pin.Packages {
		key = append(key, p.SHA256.String())
	}
	return spool.Tree(ctx, env.Cache, digest.OfStrings(key...), func(w *spool.Writer) (*tree.Tree, error) {
		taken, err := in.take(ctx, env, pin)
		if err != nil {
			return nil, err
		}
		if err := in.addCopyrights(taken, pin.Packages); err != nil {
			return nil, err
		}
		return spoolParts(w, taken, pin.Packages)
	})
}

func spoolParts(w *spool.Writer, taken relink.Result, pinned []lock.Package) (*tree.Tree, error) {
	parts := tree.New()
	for _, p := range pinned {
		if files := taken.Files[p.Name]; files != nil {
			if err := spoolBelow(w, parts, "/"+p.Name, files); err != nil {
				return nil, err
			}
		}
	}
	var errs []error
	for fact, names := range map[string][]string{usersFact: taken.Users, groupsFact: sortedSet(taken.Groups)} {
		if len(names) > 0 {
			errs = append(errs, parts.Put(fact, tree.NewSymlink(strings.Join(names, " "))))
		}
	}
	return parts, errors.Join(errs...)
}

// take unpacks the packages, and picks the files that the source asks for.
func (in debInput) take(ctx context.Context, env source.Env, pin lock.Debian) (relink.Result, error) {
	packages, err := in.unpack(ctx, env, pin)
	if err != nil {
		return relink.Result{}, err
	}
	taken, err := in.pick(env, packages, pin.Complete)
	if err != nil {
		return taken, err
	}
	for _, p := range packages {
		for _, command := range p.Undone {
			taken.Files[p.Name].Notef(scriptNotes+p.Name, "%s", command)
		}
	}
	return taken, nil
}

func (in debInput) pick(env source.Env, packages []relink.Package, complete bool) (relink.Result, error) {
	if len(in.keys.Commands) == 0 {
		return relink.Whole(packages, in.keys.Names)
	}
	env.Log.Stepf("finding what %s need", strings.Join(in.keys.Commands, ", "))
	return relink.Take(relink.Request{
		Arch:     in.arch,
		Packages: packages,
		Named:    in.keys.Names,
		Loads:    in.keys.Loads,
		Complete: complete,
		Commands: in.keys.Commands,
		Include:  func(name string) bool { return tree.MatchesAny(in.keys.Include, name) },
		Omit:     func(name string) bool { return tree.MatchesAny(in.omit, name) },
		// Each source has its own libraries, as two sources may have been pinned at different times.
		Private: path.Join(hostpath.Private(in.id), in.keys.Names[0]),
	})
}

// unpack returns the packages that files may be taken from. Only the family of the named packages adds users.
func (in debInput) unpack(ctx context.Context, env source.Env, pin lock.Debian) ([]relink.Package, error) {
	var sources []string
	for _, p := range pin.Packages {
		if slices.Contains(in.keys.Names, p.Name) {
			sources = append(sources, deb.SourceName(p))
		}
	}
	family := pin
	family.Packages = slices.DeleteFunc(slices.Clone(pin.Packages), func(p lock.Package) bool {
		return !slices.Contains(sources, deb.SourceName(p))
	})
	if len(in.keys.Commands) == 0 {
		pin = family
	}
	trees, err := deb.Trees(ctx, env, in.arch, pin)
	if err != nil {
		return nil, err
	}
	controls, err := deb.Controls(ctx, env, in.arch, family)
	if err != nil {
		return nil, err
	}
	scripts := map[string]deb.Script{}
	for i, p := range family.Packages {
		if scripts[p.Name], err = controls[i].Script(); err != nil {
			return nil, err
		}
	}
	packages := make([]relink.Package, len(trees))
	for i, p := range pin.Packages {
		packages[i] = relink.Package{Name: p.Name, Source: deb.SourceName(p), Files: trees[i], Users: scripts[p.Name].Users}
		if pin.Complete && slices.Contains(in.keys.Names, p.Name) {
			if err := install(&packages[i], scripts[p.Name]); err != nil {
				return nil, err
			}
		}
	}
	return packages, nil
}

// scriptNotes starts the path of each note that has a command of a package's script, in place of a text for people.
const scriptNotes = "/.script/"

// install gives a package what its script would add, and notes the script's other commands.
func install(p *relink.Package, script deb.Script) (err error) {
	p.Groups = script.Groups
	p.Installs, p.Undone, err = script.Apply(p.Files)
	return err
}

// addCopyrights gives each package that was taken its copyright file, until no further package is needed for that.
func (in debInput) addCopyrights(taken relink.Result, pinned []lock.Package) error {
	done := map[string]bool{}
	for len(done) < len(taken.Files) {
		for _, p := range pinned {
			if taken.Files[p.Name] == nil || done[p.Name] {
				continue
			}
			done[p.Name] = true
			if err := in.addCopyright(taken, p); err != nil {
				return err
			}
		}
	}
	return nil
}

// addCopyright also takes the packages that the file comes from, as one package's may be a link to another's.
func (in debInput) addCopyright(taken relink.Result, p lock.Package) error {
	_, node, owners := taken.Installed.Follow("/usr/share/doc/" + p.Name + "/copyright")
	if node == nil || node.Kind != tree.File {
		return nil
	}
	for _, owner := range owners {
		taken.Files[owner] = cmp.Or(taken.Files[owner], tree.New())
	}
	text, err := tree.ReadAll(node.Content)
	if err != nil {
		return err
	}
	files := taken.Files[p.Name]
	if license := component.DebianLicense(string(text)); len(license) <= tree.MaxPath {
		if err := files.Put(licenseFact, tree.NewSymlink(license)); err != nil {
			return err
		}
	}
	name := path.Join(hostpath.Licenses(in.id), p.Name+"_"+p.Version, "copyright")
	return files.Put(name, tree.NewFile(0o644, node.Content))
}

// spoolBelow copies the contents of files into the spool, and puts the files below dir in the tree into.
func spoolBelow(w *spool.Writer, into *tree.Tree, dir string, files *tree.Tree) error {
	if err := into.Put(dir, tree.NewDir()); err != nil {
		return err
	}
	into.Notes = append(into.Notes, files.Notes...)
	if err := w.AddTree(files); err != nil {
		return err
	}
	for name, node := range files.All() {
		if err := into.Put(dir+name, node); err != nil {
			return err
		}
	}
	return nil
}
