package layers

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/format/unitfile"
)

const (
	sysusersDir = "/usr/lib/sysusers.d"
	modulesDir  = "/usr/lib/modules-load.d"
	sysctlDir   = "/usr/lib/sysctl.d"
	udevDir     = "/usr/lib/udev/rules.d"
)

// wiring writes what makes a layer take effect at boot. All of it is inside the layer, because an update replaces the
// layer and never touches /etc.
type wiring struct {
	tree *tree.Tree
	id   string
	// err is the first failure, after which nothing more is written.
	err error
}

func (w *wiring) add(name string, node *tree.Node) {
	if w.err == nil {
		w.err = w.tree.Add(name, node)
	}
}

// lines writes a file, unless there is nothing to put in it.
func (w *wiring) lines(name string, lines ...string) {
	if len(lines) > 0 {
		w.add(name, tree.NewText(strings.Join(lines, "\n")+"\n"))
	}
}

// name returns the name of a generated file or unit.
func (w *wiring) name(suffix string) string { return "imgctl-" + w.id + suffix }

// settings writes what layer.yaml asks for besides sources. tmpfiles are lines that come from the sources.
func (w *wiring) settings(s spec, tmpfiles []string) {
	for name, target := range sorted(s.Links) {
		w.add(merged(tree.Clean(name)), tree.NewSymlink(target))
	}
	for name, target := range sorted(s.Writable) {
		name = merged(tree.Clean(name))
		target = path.Clean(target)
		if there := w.tree.Get(name); there.IsDir() && there.Empty() {
			w.tree.Remove(name)
		}
		w.add(name, tree.NewSymlink(target))
		tmpfiles = append(tmpfiles, fmt.Sprintf("d %s - - - -", unitfile.Field(target)))
	}
	var sysctl []string
	for key, value := range sorted(s.Sysctl) {
		sysctl = append(sysctl, key+" = "+value)
	}
	w.lines(hostpath.Fallbacks(w.id), sortedSet(tmpfiles)...)
	w.lines(path.Join(modulesDir, w.name(".conf")), s.Modules...)
	// 70 is after the OS's defaults, and before the 9x that administrators use.
	w.lines(path.Join(sysctlDir, "70-"+w.name(".conf")), sysctl...)
}

// boot writes the units that apply the layer's settings and start its units.
//
// A layer may be merged after systemd has planned the boot, so enabling a unit does nothing. Upholds= does work then,
// but would restart the unit after `systemctl stop`. So what is upheld is a target, which only wants the units.
func (w *wiring) boot(start []string) {
	wanted := slices.Clone(start)
	if commands := w.setupCommands(); len(commands) > 0 {
		setup := w.name("-setup.service")
		wanted = append(wanted, setup)
		w.lines(path.Join(hostpath.Units, setup), append([]string{
			"[Unit]",
			"Description=Apply the boot-time settings of the " + w.id + " layer",
			"DefaultDependencies=no",
			"After=local-fs.target systemd-sysext.service systemd-sysusers.service systemd-tmpfiles-setup.service",
			"After=systemd-modules-load.service systemd-sysctl.service systemd-udevd.service",
			"",
			"[Service]",
			"Type=oneshot",
			"RemainAfterExit=yes",
		}, commands...)...)
		for _, unit := range w.unitsAfterSetup(start) {
			w.lines(path.Join(hostpath.Units, unit+".d", "10-"+w.name(".conf")), "[Unit]", "Wants="+setup, "After="+setup)
		}
	}
	if len(wanted) == 0 {
		return
	}
	target := w.name(".target")
	// Without default dependencies the target waits for nothing, so a unit may be ordered after multi-user.target.
	w.lines(path.Join(hostpath.Units, target),
		"[Unit]",
		"Description=Units of the "+w.id+" layer",
		"DefaultDependencies=no",
		"Wants="+strings.Join(wanted, " "))
	w.lines(path.Join(hostpath.Units, "multi-user.target.d", "10-"+w.name(".conf")), "[Unit]", "Upholds="+target)
}

// unitsAfterSetup returns the units that are started, and the layer's own services and sockets, which something else may start.
func (w *wiring) unitsAfterSetup(start []string) []string {
	units := slices.DeleteFunc(slices.Clone(start), func(unit string) bool {
		// The set-up waits for local file systems.
		return slices.Contains([]string{".mount", ".automount", ".swap", ".target", ".slice"}, path.Ext(unit))
	})
	for name, node := range w.tree.Get(hostpath.Units).Children() {
		serviceOrSocket := path.Ext(name) == ".service" || path.Ext(name) == ".socket"
		if node.Kind == tree.File && serviceOrSocket && name != w.name("-setup.service") {
			units = append(units, name)
		}
	}
	return units
}

// setupCommands repeat, for this layer's files, the steps that the OS may have done before the merge. Users come before
// their directories, and modules before their sysctl keys. One bad line must not hold up the later steps, hence the "-".
func (w *wiring) setupCommands() (commands []string) {
	files := func(dir, suffix string) (names []string) {
		for name := range w.tree.Get(dir).Children() {
			if strings.HasSuffix(name, suffix) {
				names = append(names, name)
			}
		}
		return names
	}
	run := func(needed []string, words ...string) {
		if len(needed) > 0 {
			commands = append(commands, "ExecStart=-"+unitfile.Command(words...))
		}
	}
	// Given bare names, the tools prefer an administrator's file in /etc to the layer's.
	runOn := func(dir string, words ...string) {
		names := files(dir, ".conf")
		run(names, slices.Concat(words, []string{"--"}, names)...)
	}
	runOn(sysusersDir, "/usr/bin/systemd-sysusers")
	runOn(hostpath.Tmpfiles, "/usr/bin/systemd-tmpfiles", "--create")
	runOn(modulesDir, "/usr/lib/systemd/systemd-modules-load")
	// All files, so that their order of precedence holds.
	run(files(sysctlDir, ".conf"), "/usr/lib/systemd/systemd-sysctl")
	run(files(udevDir, ".rules"), "/usr/bin/udevadm", "control", "--reload")
	run(files(udevDir, ".rules"), "/usr/bin/udevadm", "trigger", "--action=add")
	return commands
}

// extensionRelease writes the extension-release file. ID=_any lets the layer merge on every version of the OS.
func (w *wiring) extensionRelease(locked lock.Layer, a arch.Arch) {
	for name := range w.tree.Below(hostpath.ExtensionReleases) {
		w.tree.Notef(name, "is left out, as imgctl writes the layer's extension-release file itself")
	}
	w.tree.Remove(hostpath.ExtensionReleases)
	w.lines(hostpath.ExtensionRelease(w.id),
		"ID=_any",
		"ARCHITECTURE="+a.Systemd(),
		"EXTENSION_RELOAD_MANAGER=1",
		"SYSEXT_ID="+w.id,
		"SYSEXT_VERSION_ID="+locked.FullVersion())
}
