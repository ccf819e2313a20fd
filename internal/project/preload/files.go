package preload

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgctl/imgctl/internal/artifact/lock"
	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/internal/source/oci"
)

//go:embed import.sh
var importScript string

// Unit imports the container images.
const Unit = "imgctl-preload.service"

// service takes the layer's directory. kubeadm.service is Cluster API's.
const service = `[Unit]
Description=Give containerd the node's container images
Wants=containerd.service
After=containerd.service
Before=` + hostpath.KubeletUnit + " " + hostpath.KubeadmUnit + ` kubeadm.service

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=%[1]s/import %[1]s
`

// Files returns the files of the layer id. Each container image is an OCI layout of its own, so that a node imports only what it
// lacks. The layer image stores equal blobs once.
func (l List) Files(ctx context.Context, env source.Env, id string, a arch.Arch, pins []lock.Pin) (*tree.Tree, error) {
	t := tree.New()
	dir := hostpath.Private(id)
	var lines []string
	for i, item := range l.Items {
		for _, pin := range l.pinsOf(item, pins) {
			places := l.places(pin.Image.Name)
			if isLayout(item) {
				places = []oci.Ref{l.layout(item)}
			}
			stored, err := fromFirst(places, func(ref oci.Ref) (oci.Stored, error) { return oci.StorePinned(ctx, env, ref, a, *pin.Image) })
			if err != nil {
				return nil, l.At.Index(i).Wrap(err)
			}
			folder := digest.OfStrings(pin.Image.Name).String()[:16]
			if err := addLayout(t, path.Join(dir, folder), a, *pin.Image, stored); err != nil {
				return nil, err
			}
			lines = append(lines, fmt.Sprintf("%s sha256:%s %s\n", pin.Image.Name, pin.Image.Manifest, folder))
		}
	}
	return t, errors.Join(
		t.Put(dir+"/images", tree.NewText(strings.Join(slices.Compact(slices.Sorted(slices.Values(lines))), ""))),
		t.Put(dir+"/import", tree.NewFile(0o755, tree.Bytes(importScript))),
		t.Put(path.Join(hostpath.Units, Unit), tree.NewText(fmt.Sprintf(service, dir))),
		t.Put(path.Join(hostpath.Units, hostpath.KubeletUnit+".d/10-imgctl-preload.conf"), tree.NewText("[Unit]\nWants="+Unit+"\n")),
	)
}

func addLayout(t *tree.Tree, dir string, a arch.Arch, pin lock.Image, stored oci.Stored) error {
	index, err := json.Marshal(v1.IndexManifest{SchemaVersion: 2, Manifests: []v1.Descriptor{{
		MediaType:   stored.MediaType,
		Size:        int64(len(stored.Manifest)),
		Digest:      v1.Hash{Algorithm: "sha256", Hex: pin.Manifest.String()},
		Annotations: map[string]string{oci.NameAnnotation: pin.Name},
	}}})
	if err != nil {
		return err
	}
	files := map[string]tree.Content{
		"oci-layout":                            tree.Bytes(`{"imageLayoutVersion":"1.0.0"}`),
		"index.json":                            tree.Bytes(index),
		"blobs/sha256/" + pin.Manifest.String(): tree.Bytes(stored.Manifest),
	}
	for hash, file := range stored.Blobs {
		info, err := os.Stat(file)
		if err != nil {
			return err
		}
		sum, _ := digest.Parse(hash.Hex) // The blob is stored under it.
		files["blobs/sha256/"+hash.Hex] = tree.OnDisk{Path: file, Length: info.Size(), SHA256: sum}
	}
	from := oci.Ref{Name: pin.Name}.Component(a, pin)
	for name, content := range files {
		node := tree.NewFile(0o644, content)
		node.From = &from
		err = errors.Join(err, t.Put(path.Join(dir, name), node))
	}
	return err
}
