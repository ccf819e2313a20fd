package nodeconfig

import (
	"errors"
	"slices"

	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/yamlfile"
	"github.com/imgctl/imgctl/internal/check"
	"github.com/imgctl/imgctl/internal/check/pods"
	"github.com/imgctl/imgctl/internal/project"
)

// loadStaticPods returns the manifests that the list at a place names, by their file names on the node.
func (c checker) loadStaticPods(p *project.Project, names []string, at yamlfile.Place) (map[string]string, error) {
	manifests := map[string]string{}
	if len(names) == 0 {
		return manifests, nil
	}
	files, err := check.Merge(c.os, c.layers)
	if err != nil {
		return nil, err
	}
	node := pods.Node{
		Files:      files,
		PodNetwork: c.node.KubeletMode == release.Standalone,
		PluginDir:  c.node.Kubelet.PluginDir,
		Secrets:    p.Secrets(),
	}
	var podNames []string
	var findings []check.Finding
	var errs []error
	for i, name := range names {
		switch pod, err := pods.Load(p.Dir, name); {
		case err != nil:
			errs = append(errs, at.Index(i).Wrap(err))
		case manifests[pod.FileName] != "":
			errs = append(errs, at.Index(i).Errorf("another manifest of the node is also called %s; rename one", pod.FileName))
		case slices.Contains(podNames, pod.Name()):
			errs = append(errs, at.Index(i).Errorf("another manifest of the node has the pod %s too, "+
				"and kubelet would run only one; rename one", pod.Name()))
		default:
			manifest, err := pod.OnNode()
			errs = append(errs, err)
			manifests[pod.FileName] = string(manifest)
			podNames = append(podNames, pod.Name())
			findings = append(findings, pod.Check(node)...)
		}
	}
	errs = append(errs, c.decide(findings))
	return manifests, errors.Join(errs...)
}
