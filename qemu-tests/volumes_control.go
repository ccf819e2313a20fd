package qemutests

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// volumesControl shows that the other scenarios pass thanks to the layer's tools: a node without them fails each case.
func volumesControl(ctx context.Context, r *rig) error {
	b, err := r.build(ctx, Variant{Bare: true}, map[string]string{"imgctl.yaml": "nodes: {bare: {kubelet: {mode: bootstrap}}}"})
	if err != nil {
		return err
	}
	w, err := r.openWorkers(ctx, b, b.Release.Nodes[0], 1)
	if err != nil {
		return err
	}
	var starts []action
	var claims []claim
	for _, v := range slices.Concat([]volume{nfsVolume(4), nfsVolume(3), r.rbdVolume("none"), glusterVolume}, iscsiVolumes("none")) {
		has, err := w.guests[0].has(v.tool)
		if err != nil {
			return err
		}
		// Where the OS has the tool, there is no control.
		if !has {
			starts = append(starts, w.apply(v.manifests()+"---\n"+v.pod(v.name, w.names[0], false, writesData)))
			claims = append(claims, that(fmt.Sprintf("%s: without %s, the pod does not start", v.title, v.tool), w.refused(v)))
		}
	}
	claims = append(claims, that("a CSI driver does not find rbd", w.finishes("chroot", driverPod("chroot", w.names[0], byChroot, "host /usr/sbin/rbd --version"),
		func(output string) error {
			if !strings.Contains(output, "No such file or directory") {
				return fmt.Errorf("the node has rbd without the layer")
			}
			return nil
		})))
	return r.see(append([]claim{w.installsDrivers(), that("a pod is made for each case", starts...)}, claims...)...)
}

// refused waits for the error that users see without a volume's tool.
func (w *workers) refused(v volume) action {
	return inOrder(w.within(patience, func() error {
		events, err := w.client.Run(w.ctx, "events", "--types=Warning", "--for=pod/"+v.name)
		if err == nil && !regexp.MustCompile(v.without).MatchString(events) {
			err = fmt.Errorf("no event matches %q:\n%s", v.without, events)
		}
		return err
	}), w.prints("get pod "+v.name+" --output=jsonpath={.status.phase}", "Pending"))
}
