// Package credentials has kubelet ask the programs that layers bring for logins to registries.
package credentials

import (
	"cmp"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeletconfig "k8s.io/kubelet/config/v1"
	"sigs.k8s.io/yaml"

	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/layers"
)

const (
	// ConfigPath is where a node has what Config returns.
	ConfigPath = hostpath.Settings + "/credential-providers.yaml"
	// Dir has the programs.
	Dir = "/usr/bin"
)

// Flags returns those of kubelet, without their dashes.
func Flags() map[string]string {
	return map[string]string{"image-credential-provider-config": ConfigPath, "image-credential-provider-bin-dir": Dir}
}

// Config returns the CredentialProviderConfig for some valid providers.
func Config(providers map[string]layers.CredentialProvider) (string, error) {
	var config kubeletconfig.CredentialProviderConfig
	config.APIVersion = kubeletconfig.SchemeGroupVersion.String()
	config.Kind = "CredentialProviderConfig"
	for _, name := range slices.Sorted(maps.Keys(providers)) {
		p := providers[name]
		duration, err := time.ParseDuration(cmp.Or(p.CacheDuration, "10m"))
		if err != nil {
			return "", err
		}
		entry := kubeletconfig.CredentialProvider{
			Name:                 name,
			APIVersion:           "credentialprovider.kubelet.k8s.io/v1",
			MatchImages:          p.MatchImages,
			Args:                 p.Args,
			DefaultCacheDuration: &metav1.Duration{Duration: duration},
		}
		for _, variable := range slices.Sorted(maps.Keys(p.Env)) {
			entry.Env = append(entry.Env, kubeletconfig.ExecEnvVar{Name: variable, Value: p.Env[variable]})
		}
		config.Providers = append(config.Providers, entry)
	}
	text, err := yaml.Marshal(config)
	return string(text), err
}
