package nodeconfig

import (
	"path"

	"github.com/imgctl/imgctl/ignition"
	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/base/yamlfile"
	"github.com/imgctl/imgctl/internal/check"
	"github.com/imgctl/imgctl/internal/kube/containerd"
	"github.com/imgctl/imgctl/internal/kube/credentials"
	"github.com/imgctl/imgctl/internal/project"
	"github.com/imgctl/imgctl/layers"
)

// addRuntime adds containerd's config and the credential providers to a node, after seeing that it has their programs.
func (c checker) addRuntime(n project.Node, sandbox string, ours *ignition.Node) error {
	settings := containerd.Settings{Runtimes: n.Offers.Runtimes, HasHosts: len(n.Site.Hosts) > 0, Sandbox: sandbox, Own: n.Site.Containerd}
	hasProviders := c.kubelet != nil && len(n.Offers.CredentialProviders) > 0
	if settings.IsZero() && !hasProviders {
		return nil
	}
	files, err := check.Merge(c.os, c.layers)
	if err != nil {
		return err
	}
	if err := c.decide(missingPrograms(files, n.Offers)); err != nil {
		return err
	}
	if hasProviders {
		if ours.Files[credentials.ConfigPath], err = credentials.Config(n.Offers.CredentialProviders); err != nil {
			return err
		}
	}
	if settings.IsZero() {
		return nil
	}
	base := []byte(c.os.ContainerdConfig)
	if file, from := files.Top(hostpath.ContainerdDefaults); from.Layer != nil {
		if base, err = check.Text(file); err != nil {
			return err
		}
	}
	ours.Containerd, err = settings.Over(base)
	return err
}

func missingPrograms(files *check.Node, offers layers.Offers) (findings []check.Finding) {
	require := func(program string, at yamlfile.Place, harm string) {
		if where, file := files.Program(program); !file.Executable() && check.Fixed(where) {
			flaw := check.MissingProgram.Refusal("the node has no such program, so "+harm, "add it to the layer, or correct the name")
			findings = append(findings, flaw.Of(at.String(), where))
		}
	}
	for _, r := range offers.Runtimes {
		for _, program := range r.Programs() {
			require(program, r.At, "no pod of this runtime would start")
		}
	}
	for name, p := range offers.CredentialProviders {
		require(path.Join(credentials.Dir, name), p.At, "kubelet would exit")
	}
	return findings
}
