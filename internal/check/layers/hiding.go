package layers

import (
	"fmt"
	"path"
	"strings"

	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/check"
	"github.com/imgctl/imgctl/internal/format/tree"
)

// hiding finds what the layer would hide of the OS, and where the layer clashes with another.
func (s *subject) hiding() error {
	for name, ours := range s.Tree.Below("/usr") {
		for _, p := range s.node.Providers {
			// Of two layers that clash, the one with the later ID gets the finding. The rule for shapes reports /usr/sbin.
			oursToReport := (p.Layer == nil || p.Layer.ID < s.ID) && name != "/usr/sbin"
			// The OS's further files share their directories with its base.
			reportedForBase := p.Advisory && s.node.OS.Base.Get(name) != nil
			if theirs := p.Tree.Get(name); theirs != nil && oursToReport && !reportedForBase {
				s.clash(name, ours, theirs, p)
			}
		}
		if ours.Kind != tree.Dir {
			s.precedence(name)
		}
	}
	return nil
}

// clash checks a path that the layer and another provider both have.
func (s *subject) clash(name string, ours, theirs *tree.Node, p check.Provider) {
	switch {
	case agree(ours, theirs):
	case p.Layer != nil && ours.Same(theirs):
	case p.Layer != nil:
		s.refuse(check.LayerClash, name, fmt.Sprintf("%s has a different %s there, and one would hide the other", p.Name, theirs.Kind),
			"keep it in one layer only, or put the layers on different nodes")
	case ours.IsDir():
		remedy := "move its files elsewhere"
		if theirs.Kind == tree.Symlink {
			at, _ := s.node.OS.Base.Resolve(name)
			remedy = "move its files to " + at + ", or elsewhere if that is not below /usr"
		}
		harm := fmt.Sprintf("this directory would replace a %s of %s, and hide all that is reached through it", theirs.Kind, p.Name)
		s.report(check.HiddenFile, hidingSeverity(p), name, harm, remedy)
	case !tree.MatchesAny(s.Replaces, name):
		harm := fmt.Sprintf("it would hide a %s of %s, from the OS's own programs too", theirs.Kind, p.Name)
		s.report(check.HiddenFile, hidingSeverity(p), name, harm, replaceRemedy(name))
	}
}

// agree reports whether two trees can both have a path, whichever is on top, without a look at the contents of files.
func agree(ours, theirs *tree.Node) bool {
	return ours.IsDir() && theirs.IsDir() || ours.Kind == tree.Symlink && ours.Target == theirs.Target
}

func hidingSeverity(p check.Provider) check.Severity {
	if p.Advisory {
		return check.Warning
	}
	return check.Error
}

// platformClashes finds the paths that the layer shares with a platform's extension. The node may never run on that
// platform, so each extension gives one warning. `replaces:` does not help, since nothing turns the extension off.
func (s *subject) platformClashes() error {
	for extension, files := range s.node.OS.PlatformExtensions {
		var shared []string
		for name, theirs := range files.Below("/usr") {
			if ours := s.Tree.Get(name); ours != nil && !agree(ours, theirs) {
				shared = append(shared, name)
			}
		}
		if shared == nil {
			continue
		}
		what := "this path"
		if len(shared) > 1 {
			what = fmt.Sprintf("this path and %d more of the layer's", len(shared)-1)
		}
		harm := fmt.Sprintf("%s's extension %s has %s too, so on that platform one would hide the other", s.node.OS.Name, extension, what)
		s.warn(check.HiddenFile, shared[0], harm, "leave the files out with `omit:`, or keep the layer off that platform")
	}
	return nil
}

func replaceRemedy(name string) string {
	const declare = ", or list the path under `replaces:` (pack: --replaces)"
	if isLibrary(name) {
		return "keep libraries in a directory of the layer's own, as `deb:` with `commands:` does" + declare
	}
	return "leave it out with `omit:`" + declare
}

// searchedLater returns the directories that are searched after dir for programs, libraries, units or settings.
func searchedLater(dir string) []string {
	rest, local := strings.CutPrefix(dir, "/usr/local/lib/")
	switch {
	case dir == "/usr/local/sbin" || dir == "/usr/local/bin":
		return []string{"/usr/sbin", "/usr/bin"}
	case local && (rest == "systemd/system" || rest == "systemd/network" || strings.HasSuffix(rest, ".d")):
		return []string{"/usr/lib/" + rest}
	case path.Base(path.Dir(dir)) == "glibc-hwcaps":
		return []string{path.Dir(path.Dir(dir))}
	}
	return nil
}

// precedence finds a file that hides its namesake in another directory, or is hidden by that namesake.
func (s *subject) precedence(name string) {
	for _, later := range searchedLater(path.Dir(name)) {
		other := path.Join(later, path.Base(name))
		file, p := s.node.Top(other)
		declared := tree.MatchesAny(s.Replaces, other) || tree.MatchesAny(s.Replaces, name)
		if file == nil || p.Tree == s.Tree || declared {
			continue
		}
		ours, _ := s.node.Resolve(name)
		theirs, _ := s.node.Resolve(other)
		if ours != theirs {
			s.report(check.HiddenFile, hidingSeverity(p), name, fmt.Sprintf("it would be found before %s of %s", other, p.Name),
				replaceRemedy(name))
		}
	}
	isUnit := path.Dir(name) == hostpath.Units
	if isUnit && s.node.OS.Base.Get(hostpath.EtcDefaults+"/systemd/system/"+path.Base(name)) != nil {
		s.warn(check.UnreadFile, name, s.node.OS.Name+" has a unit of this name in /etc, which wins", "give the unit another name")
	}
}

// factories finds files of /etc that two layers would each copy there.
func (s *subject) factories() error {
	factory := hostpath.Factory(s.Extension())
	for name, ours := range s.Tree.Below(factory + "/etc") {
		file := strings.TrimPrefix(name, factory)
		for _, other := range s.node.Layers {
			if other.ID >= s.ID {
				continue
			}
			if theirs := other.Tree.Get(hostpath.Factory(other.Extension()) + file); theirs != nil && !ours.Same(theirs) {
				s.warn(check.LayerClash, file, "layer "+other.ID+" has a different one, and a node keeps whichever is copied first",
					"keep it in one layer only")
			}
		}
	}
	return nil
}

// masking finds the services that the node would lose with an extension that the layer turns off.
func (s *subject) masking() error {
	for extension, files := range s.node.OS.Extensions {
		cause := check.Replaced(files, s.Layer)
		if cause == "" {
			continue
		}
		turnsOff := "replacing it turns off all of " + s.node.OS.Name + "'s extension " + extension
		for unit := range files.Get(hostpath.Units).Children() {
			if at, _ := s.node.Unit(unit); at == "" && path.Ext(unit) == ".service" {
				s.refuse(check.LostService, cause, turnsOff+", so the node would lose "+unit,
					"bring that service and its programs too, or leave this file to the OS")
			}
		}
	}
	return nil
}
