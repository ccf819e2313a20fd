package layers

import (
	"context"
	"strings"

	"github.com/imgctl/imgctl/internal/arch"
	"github.com/imgctl/imgctl/internal/check"
	"github.com/imgctl/imgctl/internal/fault"
	"github.com/imgctl/imgctl/internal/lock"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/tree"
)

// Assemble returns all that the layer's image holds, and what the checks need to know of it. The lock must not be stale.
func (l Layer) Assemble(ctx context.Context, env source.Env, a arch.Arch, locked lock.Layer) (check.Layer, error) {
	d, t := l.Definition, tree.New()
	for _, s := range d.bind(locked.Origin, Version(locked.Version), a) {
		pin, _ := findPin(locked.Inputs[a], s)
		files, err := s.files(ctx, env, pin)
		if err != nil {
			return check.Layer{}, s.at.Wrap(err)
		}
		if files, err = s.selected(files); err != nil {
			return check.Layer{}, err
		}
		if err := addFiles(t, files); err != nil {
			return check.Layer{}, s.at.Errorf("%w; leave one of them out with `omit:`", err)
		}
	}
	var top []string
	for name := range t.Root.Children() {
		top = append(top, name)
	}
	w := wiring{tree: t, id: l.ID}
	var tmpfiles []string
	tmpfiles, w.err = confine(t, l.ID)
	w.settings(d.spec, tmpfiles)
	w.boot(d.spec.Start)
	if w.err == nil && !hasFiles(t, "/") {
		return check.Layer{}, fault.Input.Errorf("layer %s would be empty: only what is below usr/ is merged, and its sources have %s; "+
			"move the files below usr/, or use `to:` and `strip:`", l.ID, describeTop(top))
	}
	w.release(locked, a)
	if w.err != nil {
		return check.Layer{}, d.at.Errorf("layer %s: %w; leave the source's out with `omit:`", l.ID, w.err)
	}
	openDirs(t)
	return check.Layer{ID: l.ID, Arch: a, Tree: t, Start: d.spec.Start, Replaces: d.spec.Replaces}, nil
}

func describeTop(names []string) string {
	if len(names) == 0 {
		return "no files"
	}
	return strings.Join(names[:min(len(names), 5)], ", ") + " at the top"
}
