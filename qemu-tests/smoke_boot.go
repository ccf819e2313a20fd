package qemutests

import (
	"context"
	"slices"
)

// smokeBoot boots the node twice, and looks at its layers and its kubelet each time.
func smokeBoot(ctx context.Context, r *rig) error {
	sample, err := newSample(ctx, r.env)
	if err != nil {
		return err
	}
	files := map[string]string{samplePath: sample.image}
	first := []step{{"the node boots", (*guest).login}, ignitionRan, layersMerged, usrReadOnly}
	second := []step{{"the node reboots", (*guest).reboot}, ignitionRanOnce, layersMerged, usrReadOnly}
	tools, toolsAgain := toolSteps(r)
	first, second = append(first, unitsStarted), append(second, unitsStarted)
	last := []step{layersReadable, sample.step(), noUnitFailed, daemonsAreOurs, daemonsOwnLibraries}
	if r.node.KubeletMode != "" {
		pod := newWebPod(r, files)
		running := []step{kubeletHealthy, settingsApplied, pod.step(), kubeletNeverRestarted}
		first = slices.Concat(first, running, []step{cniDirWritable, leaveFiles, filesRemain("a restart of kubelet and a refresh of the layers", refresh)})
		second = slices.Concat(second, running, []step{filesRemain("the reboot", "")})
		last = append(last, kubeletStopsAndRecovers, kubeletFollowsKubeadm)
	}
	g, err := r.powerOn(ctx, setup{files: files})
	if err != nil {
		return err
	}
	defer g.close()
	return r.steps(g, slices.Concat(first, tools, second, toolsAgain, last, []step{commandsRun})...)
}
