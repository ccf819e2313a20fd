package ignition

import (
	"reflect"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_4/types"
	"github.com/vincent-petithory/dataurl"

	"github.com/imgctl/imgctl/internal/artifact/release"
	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/dist"
	"github.com/imgctl/imgctl/internal/format/tree"
)

// sitePart returns the part of a node's config that addSite wrote, and has Cluster API's kubeadm use it too.
func sitePart(whole types.Config) types.Config {
	part := types.Config{Ignition: types.Ignition{
		Version:  whole.Ignition.Version,
		Proxy:    whole.Ignition.Proxy,
		Security: whole.Ignition.Security,
	}}
	part.Storage.Files = filter(whole.Storage.Files, func(f types.File) bool {
		return strings.HasPrefix(f.Path, hostpath.ProxyScript) || strings.HasPrefix(f.Path, authorityPrefix)
	})
	for _, u := range whole.Systemd.Units {
		dropIns := filter(u.Dropins, func(d types.Dropin) bool { return d.Name == siteDropIn })
		switch {
		case u.Name == proxyUnit || u.Name == trustUnit:
			part.Systemd.Units = append(part.Systemd.Units, u)
		case len(dropIns) == 0 || strings.HasPrefix(u.Name, "imgctl-"):
		case u.Name == hostpath.ContainerdUnit:
			part.Systemd.Units = append(part.Systemd.Units, types.Unit{Name: clusterAPIUnit, Dropins: dropIns})
			fallthrough
		default:
			part.Systemd.Units = append(part.Systemd.Units, types.Unit{Name: u.Name, Dropins: dropIns})
		}
	}
	return part
}

// appended returns the source of a config with a node's proxy and CAs, or "" if the node has none.
// The Container Linux Config format has no key for a proxy, but Flatcar's Ignition merges a config of any spec.
func appended(whole types.Config) (string, error) {
	part := sitePart(whole)
	if reflect.DeepEqual(part.Ignition, types.Ignition{Version: part.Ignition.Version}) {
		return "", nil
	}
	config, err := transcribe(nil, part)
	return dataurl.New(config.Ignition, "application/json").String(), err
}

// LeftOutOfCLC names what a built node's config has and CLCOf lacks, for people.
func LeftOutOfCLC(b dist.Build, n release.Node) ([]string, error) {
	whole, err := b.Config(n)
	if err != nil {
		return nil, err
	}
	kept := sitePart(whole)
	isLayers := func(name string) bool {
		return slices.ContainsFunc(layersForCLC(b, n), func(l release.Layer) bool {
			isMask := slices.ContainsFunc(l.Masks, func(mask string) bool { return name == hostpath.ExtensionLink(mask) })
			return isMask || name == hostpath.ExtensionLink(l.Extension()) ||
				tree.Within(name, hostpath.ExtensionImages+"/"+l.Extension())
		})
	}
	kept.Storage.Files = append(kept.Storage.Files, filter(whole.Storage.Files, func(f types.File) bool { return isLayers(f.Path) })...)
	kept.Storage.Links = filter(whole.Storage.Links, func(l types.Link) bool { return isLayers(l.Path) })
	kept.Systemd.Units = append(kept.Systemd.Units,
		filter(whole.Systemd.Units, func(u types.Unit) bool { return u.Name == hostpath.RebootUnit })...)
	return Baking{whole: whole, plain: kept}.Left(), nil
}
