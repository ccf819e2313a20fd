// Package containerd makes the config of a node's containerd. Flatcar's own config imports nothing, so a node that changes any
// setting needs a whole file.
package containerd

import (
	"errors"

	"github.com/pelletier/go-toml/v2"

	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/layers"
)

// The plugins that serve kubelet. Version 2 of the config, which containerd 1.7 and 2 both read, has one for all settings.
const (
	criPlugin     = "io.containerd.grpc.v1.cri"
	runtimePlugin = "io.containerd.cri.v1.runtime"
	imagesPlugin  = "io.containerd.cri.v1.images"
)

// Settings are what a node changes.
type Settings struct {
	Runtimes map[string]layers.Runtime
	// HasHosts is set if the node has files in hostpath.RegistryHosts.
	HasHosts bool
	// Sandbox, if set, is the container image that holds each pod's namespaces.
	Sandbox string
	// Own is the user's TOML, which has passed Validate.
	Own []byte
}

// IsZero reports whether the node can do with the config that its containerd comes with.
func (s Settings) IsZero() bool { return len(s.Runtimes)+len(s.Sandbox)+len(s.Own) == 0 && !s.HasHosts }

// Validate checks a part of a config that a user wrote.
func Validate(text []byte) error {
	own, err := parse(text)
	if _, stated := own["version"]; err == nil && stated && own.version() < 2 {
		return errors.New("its version must be the number 2 or a higher one")
	}
	return err
}

// Over returns the whole config: base, which is the one that the node's containerd comes with, and the settings on top.
func (s Settings) Over(base []byte) (string, error) {
	config, err := parse(base)
	if err != nil {
		return "", fault.Input.Errorf("the config that the node's containerd comes with cannot be read: %w; correct its layer", err)
	}
	own, err := parse(s.Own)
	if err != nil {
		return "", err
	}
	// The sections of version 3 would be passed over in silence in a config of version 2.
	plugins := own.at("plugins")
	if own.version() >= 3 || own.version() == 0 && (plugins[runtimePlugin] != nil || plugins[imagesPlugin] != nil) {
		config.upgrade()
	}
	if s.HasHosts {
		config.at("plugins", config.plugin(imagesPlugin), "registry")["config_path"] = hostpath.RegistryHosts
	}
	if s.Sandbox != "" && config.version() < 3 {
		config.at("plugins", criPlugin)["sandbox_image"] = s.Sandbox
	} else if s.Sandbox != "" {
		config.at("plugins", imagesPlugin, "pinned_images")["sandbox"] = s.Sandbox
	}
	runtimes := config.at("plugins", config.plugin(runtimePlugin), "containerd", "runtimes")
	for name, r := range s.Runtimes {
		runtime := runtimes.at(name)
		runtime["runtime_type"] = r.Shim()
		// All runtimes have to manage cgroups as kubelet does.
		if driver, stated := runtimes.at("runc", "options")["SystemdCgroup"]; stated && r.Shim() == layers.RuncShim {
			runtime.at("options")["SystemdCgroup"] = driver
		}
		for key, value := range r.Options {
			runtime.at("options")[key] = valueOf(value)
		}
	}
	config.merge(own)
	text, err := toml.Marshal(config)
	return "# containerd's whole config, as `imgctl build` made it.\n" + string(text), err
}

// upgrade moves the settings that configs of OSes and layers have from version 2 to version 3.
func (t table) upgrade() {
	if t.version() >= 3 {
		return
	}
	t["version"] = int64(3)
	old := t.at("plugins", criPlugin)
	delete(t.at("plugins"), criPlugin)
	if registry, has := old["registry"]; has {
		t.at("plugins", imagesPlugin)["registry"] = registry
		delete(old, "registry")
	}
	t.at("plugins", runtimePlugin).merge(old)
}

// plugin returns the name under which a config has the settings of runtimePlugin or imagesPlugin.
func (t table) plugin(name string) string {
	if t.version() < 3 {
		return criPlugin
	}
	return name
}

func (t table) version() int64 {
	version, _ := t["version"].(int64)
	return version
}
