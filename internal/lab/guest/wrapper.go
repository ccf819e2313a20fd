package guest

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_4/types"
	"github.com/vincent-petithory/dataurl"

	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/lab/standin"
	"github.com/imgctl/imgctl/internal/lab/testnet"
	"github.com/imgctl/imgctl/internal/lab/vm"
)

// Paths in a guest.
const (
	// TestDir has the files that only a test adds.
	TestDir = "/etc/imgctl-test"
	// UnitDir has the machine's own units.
	UnitDir = "/etc/systemd/system"
	// SiteCA is the certificate of the authority that signs for the site's servers.
	SiteCA = "/etc/ssl/certs/imgctl-test.pem"
)

// A guest gets an sshd of the test's own, since a node's may be masked, moved or closed to the test's user.
const (
	sshPort = 2222
	hostKey = TestDir + "/host_key"
	sshUnit = `[Service]
ExecStartPre=/bin/sh -c 'mkdir -p /run/sshd; test -e ` + hostKey + ` || ssh-keygen -q -t ed25519 -N "" -f ` + hostKey + `'
ExecStart=/usr/sbin/sshd -D -f ` + TestDir + `/sshd_config
Restart=always
[Install]
WantedBy=multi-user.target
`
	sshConfig = `Port %d
HostKey ` + hostKey + `
AuthorizedKeysFile ` + TestDir + `/authorized_keys
PidFile none
StrictModes no
PasswordAuthentication no
KbdInteractiveAuthentication no
`
)

// networkd takes the first file that matches an interface, so this name keeps a node's static address out.
const (
	networkFile   = "/etc/systemd/network/00-0-imgctl-test.network"
	networkConfig = `[Match]
PermanentMACAddress=%s
[Network]
DHCP=ipv4
LinkLocalAddressing=no
IPv6AcceptRA=no
`
)

// metadataUnit takes the place of the unit that asks a cloud, which no guest may do.
const metadataUnit = `[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/usr/bin/install -D ` + TestDir + `/metadata ` + hostpath.Metadata + "\n"

// A wrapper is the user-data of a guest. It merges the node's own config, unchanged and by its hash, and after that
// config what the test needs.
type wrapper struct {
	spec Spec
	port testnet.Port
	key  vm.Key
	// ca is the site's certificate, as PEM.
	ca string
}

func (w wrapper) encode() ([]byte, error) {
	additions, err := json.Marshal(w.additions())
	if err != nil {
		return nil, err
	}
	var authorities []types.Resource
	if !w.spec.ThroughProxy {
		authorities = append(authorities, inline(w.ca))
	}
	return json.Marshal(types.Config{Ignition: types.Ignition{
		Version:  types.MaxVersion.String(),
		Config:   types.IgnitionConfig{Merge: []types.Resource{w.nodeConfig(), inline(string(additions))}},
		Security: types.Security{TLS: types.TLS{CertificateAuthorities: authorities}},
		Proxy:    types.Proxy{NoProxy: w.direct()},
		// By default Ignition tries for ever.
		Timeouts: types.Timeouts{HTTPTotal: new(int(2 * Patience.Seconds()))},
	}})
}

// direct returns the hosts that a guest reaches without its node's proxy, which the site lacks.
func (w wrapper) direct() (hosts []types.NoProxyItem) {
	if !w.spec.Node.Proxied || w.spec.ThroughProxy {
		return nil
	}
	for _, address := range append([]string{w.spec.Build.Release.URL, "https://" + standin.Host}, w.spec.Node.Mirrors...) {
		if u, err := url.Parse(address); err == nil && !slices.Contains(hosts, types.NoProxyItem(u.Hostname())) {
			hosts = append(hosts, types.NoProxyItem(u.Hostname()))
		}
	}
	return hosts
}

func (w wrapper) nodeConfig() types.Resource {
	if w.spec.UserData != nil {
		return inline(string(w.spec.UserData))
	}
	config := w.spec.Node.Ignition
	return types.Resource{
		Source:       new(w.spec.Build.Release.URL + "/" + config.Path),
		Verification: types.Verification{Hash: new("sha256-" + config.SHA256.String())},
	}
}

// serialConsole makes the serial port a guest's console. Flatcar's own console is the screen, where no one would see why a
// boot failed. Ignition reboots once to apply the kernel argument, before it writes any file.
func serialConsole(a arch.Arch) types.Config {
	config := types.Config{Ignition: types.Ignition{Version: types.MaxVersion.String()}}
	config.KernelArguments.ShouldExist = []types.KernelArgument{types.KernelArgument(vm.SerialConsole(a))}
	return config
}

func (w wrapper) additions() types.Config {
	config := serialConsole(w.spec.Node.Arch)
	// A machine that runs from memory gets its console from iPXE.
	if w.spec.bare() && !w.spec.Machine.Baked {
		config.KernelArguments = types.KernelArguments{}
	}
	config.Systemd.Units = []types.Unit{{Name: "imgctl-test-sshd.service", Enabled: new(true), Contents: new(sshUnit)}}
	files := w.files()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		config.Storage.Files = append(config.Storage.Files, types.File{
			Node:          types.Node{Path: name, Overwrite: new(true)},
			FileEmbedded1: types.FileEmbedded1{Contents: inline(files[name]), Mode: new(0o644)},
		})
	}
	return config
}

func (w wrapper) files() map[string]string {
	files := map[string]string{
		TestDir + "/authorized_keys": w.key.Authorized() + "\n",
		TestDir + "/sshd_config":     fmt.Sprintf(sshConfig, sshPort),
		networkFile:                  fmt.Sprintf(networkConfig, w.port.MAC),
	}
	if w.spec.Machine.Name == "" {
		files["/etc/hostname"] = w.spec.Hostname() + "\n"
	}
	if !w.spec.ThroughProxy {
		files[SiteCA] = w.ca
	}
	if metadata := w.metadata(); metadata != "" {
		files[TestDir+"/metadata"] = metadata
		files[path.Join(UnitDir, hostpath.MetadataUnit)] = metadataUnit
	}
	for _, host := range w.direct() {
		files[hostpath.ProxyExempt] = strings.TrimPrefix(files[hostpath.ProxyExempt]+","+string(host), ",")
	}
	maps.Copy(files, w.spec.Files)
	return files
}

// metadata gives a value to each of the cloud's variables that the node's kubelet uses.
func (w wrapper) metadata() string {
	settings := w.spec.Node.Kubelet
	if settings == nil {
		return ""
	}
	var values strings.Builder
	for _, name := range settings.CloudNames {
		fmt.Fprintf(&values, "%s=%s\n", name, w.spec.CloudName())
	}
	for _, name := range settings.CloudAddresses {
		fmt.Fprintf(&values, "%s=%s\n", name, w.port.Address)
	}
	return values.String()
}

func inline(text string) types.Resource {
	return types.Resource{Source: new(dataurl.New([]byte(text), "application/octet-stream").String())}
}

// BeforeStart returns the file that holds a unit back until a line of shell has run, in the form of Spec.Files.
func BeforeStart(unit, line string) map[string]string {
	dropIn := path.Join(UnitDir, unit+".d/90-imgctl-test.conf")
	return map[string]string{dropIn: "[Service]\nTimeoutStartSec=infinity\nExecStartPre=/bin/sh -c '" + line + "'\n"}
}
