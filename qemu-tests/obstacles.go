package qemutests

import (
	"slices"
	"strings"

	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/lab/guest"
)

// obstacles says why a node's own config cannot boot in a guest, which has no way out.
func (q Request) obstacles(n release.Node) error {
	config, err := q.Build.Config(n)
	if err != nil {
		return err
	}
	var found []string
	resources := slices.Concat(config.Ignition.Config.Merge, config.Ignition.Security.TLS.CertificateAuthorities)
	for _, f := range config.Storage.Files {
		resources = append(resources, f.Contents)
		resources = append(resources, f.Append...)
		if f.Path == hostpath.OptionalExtensions && q.Target.OS.Traits().DownloadsExtensions {
			found = append(found, "has Flatcar download the extensions in "+f.Path)
		}
	}
	for _, l := range config.Storage.Luks {
		resources = append(resources, l.KeyFile)
		for _, server := range l.Clevis.Tang {
			found = append(found, "asks "+server.URL+" for a key")
		}
	}
	for _, r := range resources {
		if r.Source != nil && !strings.HasPrefix(*r.Source, "data:") && !q.serves(*r.Source) {
			found = append(found, "fetches "+*r.Source)
		}
	}
	for _, device := range guest.MissingDevices(config.Storage) {
		found = append(found, "sets up the device "+device+", but a guest's data disks are named as in "+guest.DiskNames)
	}
	if len(found) == 0 {
		return nil
	}
	return fault.Input.Errorf("node %s cannot be tested, since a guest has only empty disks and no way out, and the node's config\n  %s\n"+
		"choose another node with --node, or take these out of `butane:` and add them with `imgctl ignition %[1]s --merge`",
		n.Name, strings.Join(found, "\n  "))
}

// serves reports whether an address is that of one of the build's files.
func (q Request) serves(address string) bool {
	return slices.ContainsFunc(q.Build.Release.Files(), func(f release.File) bool { return address == q.Build.Release.URL+"/"+f.Path })
}
