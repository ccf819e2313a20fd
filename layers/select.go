package layers

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/base/suggest"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/format/unitfile"
)

// destination is where the source's root goes in the layer.
func (s sourceSpec) destination() string {
	t := s.traits()
	if t.placed {
		return "/"
	}
	return cmp.Or(s.To, t.root, "/")
}

// stripped returns name without its leading folders, or "" if nothing is left.
func (s sourceSpec) stripped(name string) string {
	for range s.Strip {
		i := strings.Index(name[1:], "/")
		if i < 0 {
			return ""
		}
		name = name[i+1:]
	}
	return name
}

// place returns where an entry of the source goes below destination, or "" if the entry is not taken.
func (s sourceSpec) place(destination, name string) string {
	name = s.stripped(name)
	if name == "" {
		return ""
	}
	wanted := len(s.Only) == 0 || tree.MatchesAny(s.Only, name)
	if !wanted || tree.MatchesAny(s.Omit, name) {
		return ""
	}
	return tree.Clean(destination + s.renamed(name))
}

// renamed returns a clean path as `rename:` has it. Of the keys that are the path or its parents, the longest counts.
func (s sourceSpec) renamed(name string) string {
	result := name
	longest := ""
	for from, to := range s.Rename {
		if from = tree.Clean(from); tree.Within(name, from) && len(from) > len(longest) {
			longest, result = from, tree.Clean(to)+name[len(from):]
		}
	}
	return result
}

// selected applies strip, only, omit, rename, to and mode, in that order.
func (s sourceSpec) selected(files *tree.Tree) (*tree.Tree, error) {
	destination := s.destination()
	if s.Strip == 0 && s.Only == nil && s.Omit == nil && s.Rename == nil && s.Mode == 0 && destination == "/" {
		return files, nil
	}
	out := tree.New()
	var names []string
	for name, node := range files.All() {
		if kept := s.stripped(name); kept != "" && len(s.Only)+len(s.Rename) > 0 {
			names = append(names, kept[1:])
		}
		name = s.place(destination, name)
		if name == "" {
			continue
		}
		if s.Mode != 0 && node.Kind == tree.File {
			node.Perm = s.Mode
		}
		if err := out.Add(name, node); err != nil {
			return nil, s.at.Errorf("%w; strip fewer folders, or narrow the source with `only:`", err)
		}
	}
	if err := errors.Join(s.checkOnly(names), s.checkRename(names), s.checkTo(out)); err != nil {
		return nil, err
	}
	for _, note := range files.Notes {
		note.Path = s.place(destination, note.Path)
		if note.Path != "" {
			out.Notes = append(out.Notes, note)
		}
	}
	return out, nil
}

// checkOnly refuses a pattern of `only:` that matches none of names, which are relative paths.
func (s sourceSpec) checkOnly(names []string) error {
	for i, pattern := range s.Only {
		if !slices.ContainsFunc(names, func(name string) bool { return tree.Matches(pattern, "/"+name) }) {
			hint := suggest.Hint(strings.TrimPrefix(pattern, "/"), names)
			return s.at.Key("only").Index(i).Errorf("the source has nothing that matches %q; %s", pattern, hint)
		}
	}
	return nil
}

// checkRename refuses a key of `rename:` that is none of names.
func (s sourceSpec) checkRename(names []string) error {
	for from := range sorted(s.Rename) {
		if name := tree.Clean(from)[1:]; !slices.Contains(names, name) {
			return s.at.Key("rename").Errorf("the source has no %q; %s", from, suggest.Hint(name, names))
		}
	}
	return nil
}

// checkTo refuses a `to:` that was surely meant as the path of the one file that it has become the folder of.
func (s sourceSpec) checkTo(selected *tree.Tree) error {
	to := s.destination()
	var files []string
	for name, node := range selected.All() {
		if !node.IsDir() {
			files = append(files, name)
		}
	}
	if len(files) != 1 || strings.HasSuffix(to, "/") {
		return nil
	}
	to = tree.Clean(to)
	isCommand := slices.Contains([]string{"/usr/bin", "/usr/local/bin", "/usr/local/sbin"}, merged(path.Dir(to)))
	isUnit := merged(path.Dir(to)) == hostpath.Units && unitfile.Startable(path.Base(to))
	isSettings := slices.Contains([]string{".conf", ".rules", ".toml", ".yaml", ".json"},
		path.Ext(to)) && path.Ext(to) == path.Ext(files[0])
	if !isCommand && !isUnit && !isSettings {
		return nil
	}
	return s.at.Key("to").Errorf("this names a folder, so the source's one file would be %s; "+
		"write `to: %s` and `rename: {%s: %s}`, or end the path with /", files[0], path.Dir(to), files[0][len(to)+1:], path.Base(to))
}
