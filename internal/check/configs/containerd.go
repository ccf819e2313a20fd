package configs

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/check"
)

const (
	containerdUnit     = hostpath.ContainerdUnit
	containerdConfig   = "/etc/containerd/config.toml"
	containerdDefaults = hostpath.ContainerdDefaults
)

// containerdSkipsConfig reports whether nothing points containerd to containerdConfig.
// The OS's unit and the stock layer's both name containerdDefaults.
func (m *machine) containerdSkipsConfig() bool {
	if m.namedOutside(containerdConfig, containerdConfig) || m.namedOutside(containerdConfig, "CONTAINERD_CONFIG") {
		return false
	}
	if m.containerdFile() == containerdConfig {
		return false
	}
	at, _ := m.node.Unit(containerdUnit)
	knownUnit := m.layerWithUnit(containerdUnit) == "" || m.node.Get(containerdDefaults) != nil
	return check.Fixed(at) && knownUnit
}

// configArgument matches the file on containerd's command line.
var configArgument = regexp.MustCompile(`\s(?:--config|-c)[= ]["']?(/[^\s"']+)`)

// containerdFile returns the path of the config that containerd reads.
func (m *machine) containerdFile() string {
	unit := m.node.Whole(containerdUnit)
	command := unit.Last("ExecStart")
	if match := configArgument.FindStringSubmatch(command); match != nil {
		return match[1]
	}
	if command != "" && !strings.Contains(command, "$") {
		return containerdConfig
	}
	return cmp.Or(m.variable(containerdUnit, "CONTAINERD_CONFIG").value, containerdDefaults)
}

// containerdSettings are the parts of containerd's config that the rules look at.
type containerdSettings struct {
	Version  int      `toml:"version"`
	Imports  []string `toml:"imports"`
	Disabled []string `toml:"disabled_plugins"`
	Required []string `toml:"required_plugins"`
	Plugins  struct {
		Version1 criSettings `toml:"cri"`
		Version2 criSettings `toml:"io.containerd.grpc.v1.cri"`
		Version3 criSettings `toml:"io.containerd.cri.v1.runtime"`
		Images   criSettings `toml:"io.containerd.cri.v1.images"`
	} `toml:"plugins"`
	// sections has the names below `plugins`.
	sections []string
}

type criSettings struct {
	Containerd struct {
		Default  string `toml:"default_runtime_name"`
		Runtimes map[string]struct {
			Options struct{ SystemdCgroup bool } `toml:"options"`
		} `toml:"runtimes"`
	} `toml:"containerd"`
	Registry struct {
		ConfigPath string              `toml:"config_path"`
		Mirrors    map[string]struct{} `toml:"mirrors"`
	} `toml:"registry"`
}

// criPlugins are the names of the plugins that serve kubelet, in each version of the config.
var criPlugins = []string{"cri", "io.containerd.grpc.v1.cri", "io.containerd.cri.v1.runtime", "io.containerd.cri.v1.images"}

// cri returns the settings of the runtimes, which each version of the config has under another name.
func (s containerdSettings) cri() criSettings {
	switch {
	case s.Version < 2:
		return s.Plugins.Version1
	case s.Version == 2:
		return s.Plugins.Version2
	}
	return s.Plugins.Version3
}

func (s containerdSettings) defaultRuntime() string {
	return cmp.Or(s.cri().Containerd.Default, "runc")
}

// containerd checks the config that containerd reads, with its imports, if a snippet or a layer has it.
func (m *machine) containerd() {
	if at, _ := m.node.Flatcar.Unit(containerdUnit); at == "" || at == check.Mask {
		return
	}
	if file := m.containerdFile(); file != hostpath.ContainerdConfig && m.node.Written.Get(hostpath.ContainerdConfig) != nil {
		m.blame(file, check.IgnoredSetting.Warning("containerd reads this in place of "+hostpath.ContainerdConfig+
			", so the node's runtimes and registries are not set up", "name the file under the node's `containerd:` instead"))
	}
	at, main, readable := m.containerdPart(m.containerdFile())
	if !readable {
		return
	}
	parts := []containerdSettings{main}
	allKnown := true
	for _, pattern := range main.Imports {
		if !path.IsAbs(pattern) {
			pattern = path.Join(path.Dir(at), pattern)
		}
		for name := range m.node.Get(path.Dir(pattern)).Children() {
			if matches, _ := path.Match(path.Base(pattern), name); matches {
				_, part, readable := m.containerdPart(path.Join(path.Dir(pattern), name))
				parts = append(parts, part)
				allKnown = allKnown && readable
			}
		}
	}
	if allKnown && m.hasKubelet() {
		m.blame(at, m.runtimeFlaw(main, parts))
	}
}

// containerdPart checks one file by itself, and returns its settings.
func (m *machine) containerdPart(name string) (at string, s containerdSettings, readable bool) {
	at, text, isKnown := m.known(name)
	if !isKnown {
		return at, s, false
	}
	var sections struct {
		Plugins map[string]struct{} `toml:"plugins"`
	}
	data := []byte(strings.TrimPrefix(text, "\ufeff"))
	if err := cmp.Or(toml.Unmarshal(data, &s), toml.Unmarshal(data, &sections)); err != nil {
		m.blame(at,
			check.ContainerdConfig.Refusal("containerd cannot read it: "+tomlProblem(err), "correct it; a setting is `key = value`"))
		return at, s, false
	}
	s.sections = slices.Sorted(maps.Keys(sections.Plugins))
	m.blame(at, m.pluginFlaw(s))
	return at, s, true
}

func tomlProblem(err error) string {
	text := strings.TrimPrefix(err.Error(), "toml: ")
	if placed, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := placed.Position()
		return fmt.Sprintf("line %d: %s", line, text)
	}
	return text
}

// pluginFlaw returns what keeps containerd from starting, or from serving kubelet.
func (m *machine) pluginFlaw(s containerdSettings) *check.Flaw {
	for _, name := range slices.Concat(s.Disabled, s.Required, s.sections) {
		if s.Version >= 2 && !strings.HasPrefix(name, "io.containerd.") && strings.Count(name, ".") < 3 {
			return check.ContainerdConfig.Refusal(
				fmt.Sprintf("version %d takes no short name such as %q in `plugins`, disabled_plugins or required_plugins", s.Version,
					name),
				"give the full name in quotes, as in \"io.containerd.grpc.v1.cri\"")
		}
	}
	if !m.hasKubelet() {
		return nil
	}
	if slices.ContainsFunc(s.Disabled, func(name string) bool { return slices.Contains(criPlugins, name) }) {
		return check.ContainerdConfig.Refusal("disabled_plugins turns off the CRI plugin, so kubelet finds no runtime",
			"take it off that list")
	}
	for _, plugin := range []criSettings{s.cri(), s.Plugins.Images} {
		if plugin.Registry.ConfigPath != "" && len(plugin.Registry.Mirrors) > 0 {
			return check.ContainerdConfig.Refusal("the CRI plugin does not start with both `mirrors` and config_path",
				"move the mirrors to hosts.toml files below config_path")
		}
	}
	return nil
}

// runtimeFlaw looks at the default runtime of a config, whose parts include itself.
func (m *machine) runtimeFlaw(main containerdSettings, parts []containerdSettings) *check.Flaw {
	name := main.defaultRuntime()
	defined := name == "runc"
	systemd := false
	for _, part := range parts {
		part.Version = cmp.Or(part.Version, main.Version)
		runtime, has := part.cri().Containerd.Runtimes[name]
		defined = defined || has
		systemd = systemd || runtime.Options.SystemdCgroup
	}
	kubeletUsesSystemd := m.kubelet().Settings["cgroupDriver"] != "cgroupfs"
	switch {
	case !defined:
		return check.ContainerdConfig.Refusal("default_runtime_name is "+name+", which is not under `runtimes`, so CRI does not start",
			"add that runtime, or correct the name")
	case main.Version > 2 && m.node.HasContainerd1():
		return check.ContainerdConfig.Warning("containerd 1 does not read the sections of version 3, such as that with SystemdCgroup",
			"write the config for `version = 2`, which containerd 2 reads too")
	case systemd != kubeletUsesSystemd:
		return check.CgroupDriver.Warning(
			fmt.Sprintf("SystemdCgroup is %t for the runtime %s, unlike kubelet's cgroupDriver, so pods may restart now and then", systemd,
				name),
			fmt.Sprintf("set `SystemdCgroup = %t` in the runtime's options, with the `version` of that section",
				kubeletUsesSystemd))
	}
	return nil
}
