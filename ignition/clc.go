package ignition

import (
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"io"

	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/base/yamlfile"
)

// clcDocument is the part of the Container Linux Config format that we write.
type clcDocument struct {
	Ignition struct {
		Config struct {
			Append []resource `yaml:"append,omitempty"`
		} `yaml:"config,omitempty"`
	} `yaml:"ignition,omitempty"`
	Storage struct {
		Files []clcFile `yaml:"files,omitempty"`
		Links []clcLink `yaml:"links,omitempty"`
	} `yaml:"storage,omitempty"`
	Systemd struct {
		Units []clcUnit `yaml:"units"`
	} `yaml:"systemd"`
}

type clcFile struct {
	Path       string `yaml:"path"`
	Filesystem string `yaml:"filesystem"`
	Mode       mode   `yaml:"mode"`
	Contents   struct {
		Remote struct {
			URL          string `yaml:"url"`
			Verification struct {
				Hash struct {
					Function string `yaml:"function"`
					Sum      string `yaml:"sum"`
				} `yaml:"hash"`
			} `yaml:"verification"`
		} `yaml:"remote"`
	} `yaml:"contents"`
}

type clcLink struct {
	link       `yaml:",inline"`
	Filesystem string `yaml:"filesystem"`
}

type clcUnit struct {
	Name    string   `yaml:"name"`
	Mask    bool     `yaml:"mask,omitempty"`
	Enabled bool     `yaml:"enabled,omitempty"`
	DropIns []dropIn `yaml:"dropins,omitempty"`
}

// clusterAPIUnit is written by Cluster API, and ordered after network.target only.
const clusterAPIUnit = "kubeadm.service"

// clusterAPIDropIn waits for the runtime to answer, since a runtime's unit can be active before its socket is. The
// runtime is only wanted, so that a user's command that restarts containerd does not stop kubeadm too.
const clusterAPIDropIn = `[Unit]
Wants=containerd.service network-online.target
After=containerd.service network-online.target

[Service]
ExecStartPre=/bin/sh -c 'until ctr --address ` + hostpath.RuntimeSocket + ` version >/dev/null 2>&1; do sleep 1; done'
`

// CLC returns what a node of Cluster API needs, as a Container Linux Config for its additionalConfig. That format
// takes no hash but SHA-512, so each layer image is read through open.
func CLC(url string, layers []release.Layer, maskReboots bool, open func(release.File) (io.ReadCloser, error)) ([]byte, error) {
	return clcDocument{}.with(url, layers, maskReboots, open)
}

func (doc clcDocument) with(
	url string, layers []release.Layer, maskReboots bool, open func(release.File) (io.ReadCloser, error),
) ([]byte, error) {
	ours := newDocument()
	for _, layer := range layers {
		sum, err := sha512Of(layer.Image, open)
		if err != nil {
			return nil, err
		}
		ours.addLayer(url, layer)
		image := ours.Storage.Files[len(ours.Storage.Files)-1]
		f := clcFile{Path: image.Path, Filesystem: "root", Mode: image.Mode}
		remote := &f.Contents.Remote
		remote.URL = image.Contents.Source
		remote.Verification.Hash.Function = "sha512"
		remote.Verification.Hash.Sum = sum
		doc.Storage.Files = append(doc.Storage.Files, f)
	}
	for _, l := range ours.Storage.Links {
		doc.Storage.Links = append(doc.Storage.Links, clcLink{link: l, Filesystem: "root"})
	}
	wait := dropIn{Name: "10-imgctl.conf", Contents: clusterAPIDropIn}
	doc.Systemd.Units = []clcUnit{{Name: clusterAPIUnit, Enabled: true, DropIns: []dropIn{wait}}}
	if maskReboots {
		doc.Systemd.Units = append(doc.Systemd.Units, clcUnit{Name: hostpath.RebootUnit, Mask: true})
	}
	body, err := yamlfile.Encode(doc)
	const comment = "# For ignition.containerLinuxConfig.additionalConfig of a KubeadmConfig with `format: ignition`.\n"
	return append([]byte(comment), body...), err
}

func sha512Of(image release.File, open func(release.File) (io.ReadCloser, error)) (string, error) {
	r, err := open(image)
	if err != nil {
		return "", err
	}
	defer r.Close()
	hash := sha512.New()
	if _, err := io.Copy(hash, r); err != nil {
		return "", fmt.Errorf("reading %s: %w", image.Path, err)
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}
