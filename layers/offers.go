package layers

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/imgctl/imgctl/internal/base/yamlfile"
)

// Runtime is an entry of `runtimes:`: a way for containerd to run a pod.
type Runtime struct {
	Type    string                    `yaml:"type" about:"containerd's name for the shim. The default is io.containerd.runc.v2"`
	Options map[string]yamlfile.Value `yaml:"options" about:"The shim's options, such as BinaryName"`

	At yamlfile.Place `yaml:"-"`
}

// RuncShim runs runc, and any runtime with its command line.
const RuncShim = "io.containerd.runc.v2"

// Shim returns the runtime's type.
func (r Runtime) Shim() string { return cmp.Or(r.Type, RuncShim) }

// Programs returns those that containerd starts for the runtime, but for its own shim.
func (r Runtime) Programs() (programs []string) {
	if parts := strings.Split(r.Shim(), "."); r.Shim() != RuncShim {
		programs = append(programs, "containerd-shim-"+strings.Join(parts[len(parts)-2:], "-"))
	}
	if binary := r.Options["BinaryName"].Text; binary != "" {
		programs = append(programs, binary)
	}
	return programs
}

// CredentialProvider is an entry of `credentialProviders:`: a program in /usr/bin that gives kubelet logins for registries.
type CredentialProvider struct {
	MatchImages   []string          `yaml:"matchImages" about:"Patterns of registries, such as *.corp"`
	Args          []string          `yaml:"args"`
	Env           map[string]string `yaml:"env"`
	CacheDuration string            `yaml:"cacheDuration" about:"How long kubelet keeps a login. The default is 10m"`

	At yamlfile.Place `yaml:"-"`
}

// Offers is what some layers set up on each node that names them, by name.
type Offers struct {
	Runtimes            map[string]Runtime
	CredentialProviders map[string]CredentialProvider
}

// OffersOf joins the offers of a node's layers.
func OffersOf(layers []Layer) (Offers, error) {
	all := Offers{Runtimes: map[string]Runtime{}, CredentialProviders: map[string]CredentialProvider{}}
	var errs []error
	twice := func(at, other yamlfile.Place) {
		if other.String() != "" && other.String() != at.String() {
			errs = append(errs, at.Errorf("a node has this name from two layers; rename it here or at %s",
				strings.TrimSuffix(other.String(), ": ")))
		}
	}
	for _, l := range layers {
		for _, d := range l.definitions() {
			for name, r := range sorted(d.spec.Runtimes) {
				r.At = d.at.Key("runtimes").Key(name)
				twice(r.At, all.Runtimes[name].At)
				all.Runtimes[name] = r
			}
			for name, p := range sorted(d.spec.CredentialProviders) {
				p.At = d.at.Key("credentialProviders").Key(name)
				twice(p.At, all.CredentialProviders[name].At)
				all.CredentialProviders[name] = p
			}
		}
	}
	return all, errors.Join(errs...)
}

var (
	// runtimeName is also that of a RuntimeClass, and part of a label.
	runtimeName  = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?$`)
	shimName     = regexp.MustCompile(`^[\w-]+(\.[\w-]+)+$`)
	providerName = regexp.MustCompile(`^\w[\w.-]*$`)
	imagePattern = regexp.MustCompile(`^[\w*.-]+(:\d+)?(/[\w./-]*)?$`)
)

func (d *Definition) validateOffers() error {
	var errs []error
	require := func(ok bool, at yamlfile.Place, message string) {
		if !ok {
			errs = append(errs, at.Errorf("%s", message))
		}
	}
	for name, r := range sorted(d.spec.Runtimes) {
		at := d.at.Key("runtimes").Key(name)
		require(runtimeName.MatchString(name), at, "a runtime's name has up to 40 lower-case letters and digits, with - between them")
		require(shimName.MatchString(r.Shim()), at.Key("type"), "write the shim's name as in io.containerd.runsc.v1")
	}
	for name, p := range sorted(d.spec.CredentialProviders) {
		at := d.at.Key("credentialProviders").Key(name)
		require(providerName.MatchString(name), at, "give the bare name of a program in /usr/bin")
		require(len(p.MatchImages) > 0, at, "say with `matchImages:` which registries it is for")
		for i, pattern := range p.MatchImages {
			require(imagePattern.MatchString(pattern), at.Key("matchImages").Index(i),
				"write a registry's host without a scheme, as in *.corp; a port and a path may follow, but have no *")
		}
		duration, err := time.ParseDuration(cmp.Or(p.CacheDuration, "0s"))
		require(err == nil && duration >= 0, at.Key("cacheDuration"), "write a time with its unit, as in 10m or 12h")
	}
	return errors.Join(errs...)
}
