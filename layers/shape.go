package layers

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/format/unitfile"
)

// moves say where things go whose usual place a layer cannot have.
var moves = []struct{ from, to string }{
	// On the node these are links, which a directory in a layer would replace.
	{"/bin", "/usr/bin"},
	{"/sbin", "/usr/bin"},
	{"/usr/sbin", "/usr/bin"},
	{"/lib", "/usr/lib"},
	{"/lib64", "/usr/lib64"},
	// These are read early in a boot, and systemd looks in /usr for them too.
	{"/etc/systemd/system", hostpath.Units},
	{"/etc/udev/rules.d", udevDir},
	{"/etc/tmpfiles.d", hostpath.Tmpfiles},
	{"/etc/sysusers.d", sysusersDir},
	{"/etc/sysctl.d", sysctlDir},
	{"/etc/modules-load.d", modulesDir},
	{"/etc/modprobe.d", "/usr/lib/modprobe.d"},
}

// merged returns the place in a layer of a clean path.
func merged(name string) string {
	for _, move := range moves {
		if tree.Within(name, move.from) {
			return move.to + name[len(move.from):]
		}
	}
	return name
}

// isMoveRoot reports whether name is itself the `from` of a move.
func isMoveRoot(name string) bool {
	return merged(name) != name && merged(path.Dir(name)) == path.Dir(name)
}

// addFiles puts a source's files into the layer at their merged places.
func addFiles(layer, files *tree.Tree) error {
	for name, node := range files.All() {
		if isMoveRoot(name) {
			continue
		}
		if node.Kind == tree.Symlink {
			if node = movedLink(files, name, node); node == nil {
				continue
			}
		}
		if err := layer.Add(merged(name), node); err != nil {
			return err
		}
	}
	layer.Notes = append(layer.Notes, files.Notes...)
	return nil
}

// movedLink keeps a link pointing at the same file when the link or the file moves.
// It returns nil if both move to the same place, where the link would replace the file.
func movedLink(files *tree.Tree, name string, link *tree.Node) *tree.Node {
	target := path.Clean(link.Target)
	if !path.IsAbs(target) {
		target = path.Join(path.Dir(name), target)
	}
	moved := target
	if files.Get(target) != nil || files.Get("/usr"+target) != nil {
		moved = merged(target)
	}
	switch {
	case merged(name) == merged(target) && name != target:
		return nil
	case moved == target && (merged(name) == name || path.IsAbs(link.Target)):
		return link
	}
	copied := *link
	copied.Target, _ = filepath.Rel(path.Dir(merged(name)), moved) // Both paths are absolute.
	return &copied
}

// confine leaves nothing outside /usr, since only that is merged. What was in /etc and the directories of /var reach the
// node through the tmpfiles.d lines that confine returns. /opt stays, for the checks to refuse.
func confine(t *tree.Tree, id string) (tmpfiles []string, err error) {
	for name, node := range t.Below("/etc") {
		if node.Kind == tree.Dir {
			continue
		}
		if err := t.Add(hostpath.Factory(id)+name, node); err != nil {
			return nil, err
		}
		// C copies only what is missing, so the OS's files and the administrator's win.
		tmpfiles = append(tmpfiles, fmt.Sprintf("C %s - - - - %s", unitfile.Field(name), unitfile.Field(hostpath.Factory(id)+name)))
	}
	t.Remove("/etc")
	for name, node := range t.Below("/var") {
		if node.Kind == tree.Dir && node.Empty() && strings.Count(name, "/") > 2 {
			tmpfiles = append(tmpfiles, fmt.Sprintf("d %s - - - -", unitfile.Field(name)))
		}
	}
	for name, node := range t.All() {
		if node.Kind != tree.Dir && !below(name, "/usr") && !below(name, "/opt") {
			t.Notef(name, "is left out, as only /usr is merged; move it there with `to:`, or drop it with `omit:`")
		}
	}
	for name, node := range t.Root.Children() {
		stays := name == "usr" || name == "opt" && hasFiles(t, "/opt")
		if !node.IsDir() || !stays {
			t.Remove(name)
		}
	}
	return tmpfiles, nil
}

func hasFiles(t *tree.Tree, dir string) bool {
	for _, node := range t.Below(dir) {
		if node.Kind != tree.Dir {
			return true
		}
	}
	return false
}

// openDirs gives directories the mode 0755, with their special bits. In the merge a layer's directory decides the mode
// for the OS's directory too, so a /usr from `mktemp -d` would lock every user out.
func openDirs(t *tree.Tree) {
	t.Root.Perm = 0o755
	t.Root.Xattrs = nil
	for name, node := range t.All() {
		if node.Kind != tree.Dir {
			continue
		}
		if node.Perm&0o055 != 0o055 {
			const reason = "the mode of a layer's directory also applies to the OS's files in it"
			t.Notef(name, "had mode %04o and now has 0755, as %s", node.Perm, reason)
		}
		node.Perm = node.Perm&^0o777 | 0o755
	}
}
