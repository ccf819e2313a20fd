package layers

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/base/parallel"
	"github.com/imgctl/imgctl/internal/format/component"
	"github.com/imgctl/imgctl/internal/format/sysext"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/source"
)

// Assemble returns all that the layer image holds. The lock must not be stale.
func (l Layer) Assemble(ctx context.Context, env source.Env, a arch.Arch, locked lock.Layer) (sysext.Layer, error) {
	t, err := l.sourceFiles(ctx, env, a, locked)
	if err != nil {
		return sysext.Layer{}, err
	}
	var top []string
	for name := range t.Root.Children() {
		top = append(top, name)
	}
	settings := l.settings()
	w := wiring{tree: t, id: l.Extension()}
	var tmpfiles []string
	tmpfiles, w.err = confine(t, l.Extension())
	w.settings(settings, tmpfiles)
	w.boot(settings.Start)
	if w.err == nil && !hasFiles(t, "/") {
		return sysext.Layer{}, fault.Input.Errorf("layer %s would be empty: only what is below usr/ is merged, and its sources have %s; "+
			"move the files below usr/, or use `to:` and `strip:`", l.ID, describeTop(top))
	}
	w.extensionRelease(locked, a)
	if w.err != nil {
		return sysext.Layer{}, l.Definition.at.Errorf("layer %s: %w; leave the source's out with `omit:`", l.ID, w.err)
	}
	builtFrom, err := l.sourcePackages(ctx, env, a, locked)
	if err != nil {
		return sysext.Layer{}, err
	}
	layer := sysext.Layer{
		ID:        l.ID,
		Name:      l.Name,
		Version:   locked.FullVersion(),
		Arch:      a,
		Tree:      t,
		BuiltFrom: builtFrom,
		Undone:    takeScriptNotes(t),
		Manifest:  sysext.Manifest{Components: sysext.ComponentsOf(t), Start: settings.Start, Replaces: settings.Replaces},
	}
	err = layer.WriteManifest()
	openDirs(t)
	return layer, err
}

// takeScriptNotes moves the commands of packages' scripts out of a tree's notes, and returns them by package.
func takeScriptNotes(t *tree.Tree) map[string][]string {
	undone := map[string][]string{}
	t.Notes = slices.DeleteFunc(t.Notes, func(note tree.Note) bool {
		_, name, found := strings.Cut(note.Path, scriptNotes)
		if found {
			undone[name] = append(undone[name], note.Text)
		}
		return found
	})
	return undone
}

// sourceFiles fetches all sources side by side, and joins their files in the order of the sources.
func (l Layer) sourceFiles(ctx context.Context, env source.Env, a arch.Arch, locked lock.Layer) (*tree.Tree, error) {
	sources := l.bind(locked, a)
	fetched, err := parallel.Map(ctx, sources, func(ctx context.Context, s boundSource) (*tree.Tree, error) {
		pin, _ := findPin(locked.Inputs[a], s)
		files, err := s.files(ctx, env, pin)
		if err != nil {
			return nil, s.at.Wrap(err)
		}
		return files, nil
	})
	if err != nil {
		return nil, err
	}
	t := tree.New()
	for i, s := range sources {
		if err := s.addTo(t, fetched[i], l.Extension()); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// sourcePackages returns sysext.Layer.BuiltFrom.
func (l Layer) sourcePackages(ctx context.Context, env source.Env, a arch.Arch, locked lock.Layer) (map[string]component.Component, error) {
	all := map[string]component.Component{}
	for _, s := range l.bind(locked, a) {
		packaged, ok := s.input.(packagedInput)
		if !ok {
			continue
		}
		pin, _ := findPin(locked.Inputs[a], s)
		found, err := packaged.builtFrom(ctx, env, pin)
		if err != nil {
			return nil, s.at.Wrap(err)
		}
		maps.Copy(all, found)
	}
	return all, nil
}

// addTo puts the selected files of the source into the tree of the layer id.
func (s boundSource) addTo(layer, files *tree.Tree, id string) error {
	if s.License != "" || s.literal {
		for _, node := range files.All() {
			if s.literal {
				node.From = nil // The same files give the same layer image, whatever they came in.
			} else if node.From != nil {
				node.From.License = s.License
			}
		}
	}
	if s.traits().licenses {
		if err := moveLicenses(files, layer, id); err != nil {
			return s.at.Wrap(err)
		}
	}
	files, err := s.selected(files)
	if err != nil {
		return err
	}
	if err := addFiles(layer, files); err != nil {
		return s.at.Errorf("%w; leave one of them out with `omit:`", err)
	}
	return nil
}

// moveLicenses puts a source's licence files into the layer, whichever of its other files are selected.
func moveLicenses(files, layer *tree.Tree, id string) error {
	for name, node := range files.Below(source.Licenses) {
		dir := strings.ReplaceAll(node.From.Name, "/", "_") + "_" + node.From.Version
		if err := layer.Put(path.Join(hostpath.Licenses(id), dir, strings.TrimPrefix(name, source.Licenses)), node); err != nil {
			return err
		}
	}
	files.Remove(source.Licenses)
	return nil
}

// settings joins the keys besides sources of all the layer's definitions. Where two set one key, the layer's own wins.
func (l Layer) settings() spec {
	all := spec{Links: map[string]string{}, Writable: map[string]string{}, Sysctl: map[string]string{}}
	for _, d := range slices.Backward(l.definitions()) {
		maps.Copy(all.Links, d.spec.Links)
		maps.Copy(all.Writable, d.spec.Writable)
		maps.Copy(all.Sysctl, d.spec.Sysctl)
		all.Start = append(all.Start, d.spec.Start...)
		all.Modules = append(all.Modules, d.spec.Modules...)
		for _, pattern := range d.spec.Replaces {
			all.Replaces = append(all.Replaces, merged(tree.Clean(pattern)))
		}
	}
	all.Start = sortedSet(all.Start)
	all.Replaces = sortedSet(all.Replaces)
	return all
}

func describeTop(names []string) string {
	if len(names) == 0 {
		return "no files"
	}
	return strings.Join(names[:min(len(names), 5)], ", ") + " at the top"
}
