package ignition

import (
	_ "embed"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/util"

	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/check"
	"github.com/imgctl/imgctl/internal/format/tree"
)

//go:embed settings.sh
var settingsScript string

// settingsService takes the extension-release file of the settings. It copies files, since a confext would lose to those that
// Ignition wrote.
const settingsService = `[Unit]
Description=Apply the node's settings
DefaultDependencies=no
ConditionPathExists=%s
After=local-fs.target systemd-sysext.service systemd-confext.service
Before=sysinit.target systemd-tmpfiles-setup.service network-pre.target
Before=systemd-networkd.service systemd-resolved.service systemd-timesyncd.service containerd.service

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=` + runScript + hostpath.SettingsScript + ` apply

[Install]
WantedBy=sysinit.target
`

// provisionedOnce has the paths that no settings change: what repairs a node, and what Flatcar reads before it has a root.
var provisionedOnce = []string{
	hostpath.UpdateScript,
	hostpath.UpdateScript + ".conf",
	hostpath.UpdateKeyring,
	hostpath.UpdateChannel,
	hostpath.SettingsScript,
	path.Join(check.AdminUnits, hostpath.UpdateUnit+".service"),
	path.Join(check.AdminUnits, hostpath.UpdateUnit+".timer"),
	path.Join(check.AdminUnits, hostpath.SettingsUnit),
	path.Join(check.AdminUnits, hostpath.JudgeUnit),
	hostpath.ExtensionLinks,
	hostpath.ExtensionImages,
	hostpath.OptionalExtensions,
}

func isProvisionedOnce(name string) bool {
	return strings.HasPrefix(name, "/etc/sysupdate.") ||
		slices.ContainsFunc(provisionedOnce, func(fixed string) bool { return tree.Within(name, fixed) })
}

// masks returns the names of the OS's extensions that the node's layers turn off.
func (n Node) masks() string {
	var names []string
	for _, l := range n.Layers {
		names = append(names, l.Masks...)
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), " ")
}

// SettingsOf returns the files of the layer node.Settings. config is the node's, with its snippets, and os is the system's tree.
// The two scripts on a node read this layout and are never updated, so it may only be added to.
func SettingsOf(node Node, config Config, os *tree.Tree) (*tree.Tree, error) {
	baking, err := config.Bake(nil)
	if err != nil {
		return nil, err
	}
	root, err := baking.Files(os)
	if err != nil {
		return nil, err
	}
	// Presets count at the first boot only.
	root.Remove(presetFile)
	for name := range root.All() {
		if isProvisionedOnce(name) {
			root.Remove(name)
		}
	}

	t := tree.New()
	dir := hostpath.Private(node.Settings)
	errs := []error{t.Put(dir+"/root", tree.NewDir()), addKubeletsCopies(root, node)}
	for name, file := range root.All() {
		errs = append(errs, t.Put(dir+"/root"+name, file))
	}
	for name, lines := range map[string][]string{
		"layers":    node.listedLayers(),
		"masks":     {node.masks()},
		"enabled":   baking.enabledUnits(),
		"untouched": baking.unbakedPaths(),
	} {
		var text strings.Builder
		for _, line := range slices.Sorted(slices.Values(lines)) {
			fmt.Fprintln(&text, line)
		}
		errs = append(errs, t.Put(path.Join(dir, name), tree.NewText(text.String())))
	}
	return t, errors.Join(errs...)
}

// addKubeletsCopies adds the static pods where the launcher has put them, since it replaces and removes none.
func addKubeletsCopies(root *tree.Tree, node Node) (err error) {
	for name, pod := range root.Get(podDir).Children() {
		err = errors.Join(err, root.Put(path.Join(node.Kubelet.Paths.Manifests, name), tree.NewFile(pod.Perm, pod.Content)))
	}
	return err
}

// listedLayers has a line for each layer besides the settings: its name, and the start of the versions in its series.
func (n Node) listedLayers() (lines []string) {
	for _, l := range n.Layers {
		start := "v"
		if series := l.Series.Of(l.Version); series != "" {
			start += series + "."
		}
		if l.ID != n.Settings {
			lines = append(lines, l.Extension()+" "+start)
		}
	}
	return lines
}

func (b Baking) enabledUnits() (names []string) {
	for _, u := range b.plain.Systemd.Units {
		if util.IsTrue(u.Enabled) && !isProvisionedOnce(path.Join(check.AdminUnits, u.Name)) {
			names = append(names, u.Name)
		}
	}
	return names
}

// unbakedPaths has those that only Ignition can write. A node keeps such a file, although the settings lack it.
func (b Baking) unbakedPaths() (names []string) {
	for _, p := range pathsOf(without(b.whole, b.plain)) {
		if !isProvisionedOnce(p.path) {
			names = append(names, p.path)
		}
	}
	return names
}
