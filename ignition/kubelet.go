package ignition

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/format/unitfile"
	"github.com/imgctl/imgctl/internal/kube/kubelet"
)

const (
	launcherPath = hostpath.Settings + "/start-kubelet"
	joinedPath   = hostpath.Settings + "/kubelet.yaml"
	dropInDir    = hostpath.Settings + "/kubelet.conf.d"
	// podDir keeps the static pods, since `kubeadm reset` empties the directory that kubelet reads.
	podDir = hostpath.Settings + "/manifests"
	// dropInName comes after the layer's drop-ins.
	dropInName = "20-imgctl.conf"
)

// addKubelet replaces the layer's two command lines with the node's own.
func (d *document) addKubelet(plan kubelet.Plan, pods map[string]string) {
	d.addText(launcherPath, 0o755, launcher(plan, slices.Sorted(maps.Keys(pods))))
	d.addText(hostpath.StandaloneKubeletConfig, 0o644, string(plan.Alone.Config))
	if !plan.Mode.UsesKubeadm() {
		d.addText(joinedPath, 0o644, string(plan.Joined.Config))
	} else if plan.Joined.Config != nil {
		d.addText(dropInDir+"/50-imgctl.conf", 0o644, string(plan.Joined.Config))
	}
	for _, name := range slices.Sorted(maps.Keys(pods)) {
		d.addText(path.Join(podDir, name), 0o600, pods[name])
	}
	// A link leads to the plugins from the default path, which is all that the controller manager of a plain
	// `kubeadm init` knows.
	if plan.Paths.Plugins != hostpath.FlexVolume && !overlap(plan.Paths.Plugins, hostpath.FlexVolumeState) {
		d.Storage.Links = append(d.Storage.Links, link{Path: hostpath.FlexVolumeState, Target: plan.Paths.Plugins, Overwrite: true})
	}
	d.addDropIn(hostpath.KubeletUnit, runScript+launcherPath+" $KUBELET_EXTRA_ARGS", plan.NodeName, plan.NodeIP, plan.ProviderID)
	// kubeadm makes the node's certificate, so kubeadm has to know the name.
	if plan.Mode == release.Kubeadm && plan.NodeName != "" {
		name := expand(plan.NodeName, func(text string) string { return unitfile.Command(text) }, "${%s}")
		d.addDropIn(hostpath.KubeadmUnit, hostpath.KubeadmScript+" try --node-name="+name, plan.NodeName)
	}
}

// overlap reports whether two directories are the same, or one is below the other.
func overlap(a, b string) bool {
	return strings.HasPrefix(a+"/", b+"/") || strings.HasPrefix(b+"/", a+"/")
}

// addDropIn gives a unit another command, and the cloud's values if one of the templates needs them.
func (d *document) addDropIn(unitName, command string, templates ...kubelet.Template) {
	text := "[Service]\nExecStart=\nExecStart=" + command + "\n"
	if len(kubelet.Variables(templates...)) > 0 {
		text = fmt.Sprintf("[Unit]\nWants=%[1]s\nAfter=%[1]s\n\n%sEnvironmentFile=%s\n", hostpath.MetadataUnit, text, hostpath.Metadata)
	}
	d.addToUnit(unitName, dropInName, text)
}

// expand writes a template's text through quote, and each variable's name through the format variable.
func expand(t kubelet.Template, quote func(string) string, variable string) string {
	var out strings.Builder
	for _, part := range t.Parts() {
		if part.Variable != "" {
			fmt.Fprintf(&out, variable, part.Variable)
		} else {
			out.WriteString(quote(part.Text))
		}
	}
	return out.String()
}
