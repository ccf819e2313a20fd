package qemutests

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/imgctl/imgctl/internal/lab/guest"
	"github.com/imgctl/imgctl/internal/lab/storageserver"
	"github.com/imgctl/imgctl/internal/lab/testnet"
)

// storageAddress is that of every storage server.
var storageAddress = testnet.Gateway.String()

// A volume is one case of the volume suite.
type volume struct {
	// name is that of the volume's objects, and title starts the names of its checks.
	name, title string
	// source has the fields of the PersistentVolume that say where the data is.
	source string
	// objects are further manifests that the volume needs.
	objects string
	// block is set for a raw device.
	block bool
	// tool is the command that the volume needs on the node.
	tool string
	// withoutTool matches the event that users see where the tool is missing.
	withoutTool string
}

// manifests returns the volume's PersistentVolume, its PVC and its further objects.
func (v volume) manifests() string {
	mode := "Filesystem"
	if v.block {
		mode = "Block"
	}
	return fmt.Sprintf(`apiVersion: v1
kind: PersistentVolume
metadata: {name: %[1]s}
spec: {capacity: {storage: 64Mi}, accessModes: [ReadWriteMany], volumeMode: %[2]s, claimRef: {name: %[1]s, namespace: default}, %[3]s}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: %[1]s}
spec: {resources: {requests: {storage: 64Mi}}, accessModes: [ReadWriteMany], volumeMode: %[2]s, volumeName: %[1]s, storageClassName: ""}
---
%[4]s`, v.name, mode, v.source, v.objects)
}

// access says how a pod mounts a volume. Its value is that of the field readOnly.
type access bool

const (
	readWrite access = false
	readOnly  access = true
)

// pod runs a line of shell in which $data is a file on the volume, or the device. The pod needs no address of its own.
func (v volume) pod(name, node string, mode access, line string) shellPod {
	use := "volumeMounts: [{name: it, mountPath: /volume}],"
	data := "/volume/" + v.name
	if v.block {
		use = "volumeDevices: [{name: it, devicePath: /dev/volume}],"
		data = "/dev/volume"
	}
	const spec = "nodeName: %q, hostNetwork: true, volumes: [{name: it, persistentVolumeClaim: {claimName: %s, readOnly: %t}}],"
	return shellPod{
		name:      name,
		spec:      fmt.Sprintf(spec, node, v.name, mode),
		container: use,
		line:      "data=" + data + "; " + line + "; echo finished; sleep 1d",
	}
}

// Lines of script.
const (
	writesData = `head -c 2097152 /dev/urandom >/tmp/data && dd if=/tmp/data of=$data bs=1M conv=fsync` +
		` && echo "sum=$(sha256sum </tmp/data)"`
	readsData = `echo "sum=$(head -c 2097152 $data | sha256sum)"`

	volumeMounts = `'/kubelet/.*kubernetes.io[~/](nfs|iscsi|rbd|flexvolume)|/volumes/imgctl~|/volumeDevices/'`
	// nothingAttached passes if no volume is left on a node.
	nothingAttached = `test -z "$(grep -E ` + volumeMounts + ` /proc/1/mountinfo)"
		test -z "$(find /sys/class/iscsi_session /sys/bus/rbd/devices -mindepth 1 -maxdepth 1 2>/dev/null)"
		test -z "$(losetup --all | grep volumeDevices)"`
)

// An outputCheck judges what a pod printed.
type outputCheck func(output string) error

func anyOutput(string) error { return nil }

// finishes starts a pod, waits for its last line, and checks its output. If the pod does not get that far, the error
// has the pod's events.
func finishes(api *kubeAPI, pod shellPod, look outputCheck) guest.Action {
	return func() error {
		if err := guest.InOrder(api.apply(pod.manifest()), api.prints("logs "+pod.name, "finished"))(); err != nil {
			events, _ := api.warnings(pod.name) // Without the events the message is only shorter.
			return fmt.Errorf("%w\n%s", err, events)
		}
		output, err := api.output("logs", pod.name)
		if err == nil {
			err = look(output)
		}
		if err != nil {
			return fmt.Errorf("%w; the pod %s printed:\n%s", err, pod.name, output)
		}
		return nil
	}
}

var checksum = regexp.MustCompile(`sum=([0-9a-f]{64})`)

// A transfer compares the checksum that one pod prints with that of another. Its methods are outputChecks.
type transfer struct{ sum string }

func (t *transfer) written(output string) error {
	t.sum = checksum.FindString(output)
	if t.sum == "" {
		return errors.New("the data was not written")
	}
	return nil
}

func (t *transfer) read(output string) error {
	if checksum.FindString(output) != t.sum {
		return fmt.Errorf("what was written had %s", t.sum)
	}
	return nil
}

var refusedWrite = regexp.MustCompile(`Read-only file system|Operation not permitted|Permission denied`)

func (t *transfer) readAfterRefusedWrite(output string) error {
	if !refusedWrite.MatchString(output) {
		return errors.New("the write was not refused")
	}
	return t.read(output)
}

// leaves deletes a pod, and waits until its guest has no volume left.
func leaves(api *kubeAPI, pod shellPod, g *guest.Guest) guest.Action {
	return guest.InOrder(api.kubectl("delete pod "+pod.name), g.Soon(nothingAttached))
}

// moves has a pod write to a volume on the first node, and another pod read on the second.
func moves(w *workers, v volume) []check {
	var data transfer
	writer := v.pod(v.name+"-writer", w.names[0], readWrite, writesData)
	reader := v.pod(v.name+"-reader", w.names[1], readOnly, "dd if=/dev/zero of=$data count=1 conv=fsync; "+readsData)
	// nothingAttached must fail while the volume is in use, or its passing later would prove nothing.
	inUse := w.guests[0].Does("(", nothingAttached, ") 2>/dev/null & if wait $!; then false; fi")
	return []check{
		that(v.title+": a pod writes data", w.api.apply(v.manifests()), finishes(w.api, writer, data.written), inUse),
		that(v.title+": once it is deleted, no mount, login or device is left", leaves(w.api, writer, w.guests[0])),
		that(v.title+": on the other node the checksum matches, and a read-only mount refuses writes",
			finishes(w.api, reader, data.readAfterRefusedWrite),
			leaves(w.api, reader, w.guests[1])),
	}
}

// withServer starts a storage server, and makes the checks for the server's secret. A kind whose tool the node lacks is
// no part of the suite, and a kind whose server cannot run here counts as not run.
func (r *rig) withServer(ctx context.Context, w *workers, kind storageserver.Kind, tool string, checks func(secret string) []check) error {
	hasTool, err := w.guests[0].Has(tool)
	if err != nil {
		return err
	}
	if !hasTool {
		r.env.Log.Stepf("  node %s has no %s, so there is nothing to test with %s", r.node.Name, tool, kind.Name)
		return nil
	}
	box, err := kind.Fetch(ctx, r.env)
	if errors.Is(err, storageserver.ErrNeedsRoot) {
		r.env.Log.Warnf("%v; its checks count as not run", err)
		r.checks.skip(err.Error(), checks("")...)
		return nil
	}
	if err != nil {
		return err
	}
	dir, err := r.scope.Scratch()
	if err != nil {
		return err
	}
	clock := w.site.Clock
	var server *storageserver.Server
	err = r.checks.see(that(kind.Name+" starts", func() (err error) {
		options := storageserver.Options{Launch: w.site.Network.Start, Dir: dir, Log: r.checks.LogPath(kind.Name), Failed: clock.Fail}
		server, err = kind.Start(clock.Context(), box, options)
		return err
	}))
	if err != nil {
		return err
	}
	defer server.Stop()
	err = r.checks.see(checks(server.Secret)...)
	if err != nil {
		// A mount whose server is gone could hang the node, and fail the later scenarios.
		detaches := func(g *guest.Guest) guest.Action { return clock.Within(guest.Patience/4, g.Does(nothingAttached)) }
		_ = guest.InOrder(w.api.kubectl("delete pods --all --timeout=1m"), guest.OnEach(w.guests, detaches))()
	}
	return err
}
