package cli_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/coreos/ignition/v2/config/v3_4"
	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/check"
	"github.com/imgctl/imgctl/internal/lab/testnet"
	"github.com/imgctl/imgctl/internal/testenv"
)

const siteProject = `url: https://nodes.example.com/fleet
layers: {tool: {path: tool}}
defaults:
  layers: tool
  proxy: {https: "http://proxy.corp:3128/", noProxy: "*.corp, 203.0.113.0/24"}
  trust: ca.pem
  ntp: [ntp.corp, "2001:db8::1"]
  registries:
    docker.io: {mirrors: ["https://a.corp", "https://b.corp/v2/hub/"], ca: ca.pem, fallback: false}
    "*": {mirrors: "https://a.corp"}
  containerd: extra.toml
  kubelet: {mode: kubeadm}
nodes:
  worker:
`

func newSiteProject(t *testing.T) (_ *testenv.Project, ca string) {
	t.Helper()
	p, _ := newProject(t)
	withKubelet(p)
	authority, err := testnet.NewCA()
	must(t, err)
	p.Write("imgctl.yaml", siteProject)
	p.Write("ca.pem", "\ufeffOur CA\r\n"+strings.ReplaceAll(authority.PEM, "\n", "\r\n"))
	p.Write("extra.toml", "[plugins.'io.containerd.grpc.v1.cri']\nmax_container_log_line_size = 7\n")
	return p, authority.PEM
}

func TestSiteSettingsReachTheirReaders(t *testing.T) {
	t.Parallel()
	p, ca := newSiteProject(t)
	testenv.Lacks(t, p.Run("build", 0).Stderr, "warning")
	if got := onNode(t, p, fmt.Sprintf("/etc/ssl/certs/imgctl-%.12s.pem", digest.Of([]byte(ca)))); got != ca {
		t.Errorf("the store gets %q", got)
	}
	testenv.Contains(t, onNode(t, p, "/etc/imgctl/proxy.conf"), "HTTPS=http://proxy.corp:3128\n", ",.svc,", ",.corp,203.0.113.0/24")
	testenv.Contains(t, onNode(t, p, "/etc/systemd/timesyncd.conf.d/50-imgctl.conf"), "NTP=ntp.corp 2001:db8::1\n")
	testenv.Contains(t, onNode(t, p, "/etc/containerd/certs.d/docker.io/hosts.toml"),
		`server = "https://b.corp/v2/hub"`, "override_path = true", `[host."https://a.corp"]`, "docker.io/ca.crt")
	testenv.Lacks(t, onNode(t, p, "/etc/containerd/certs.d/_default/hosts.toml"), "server")
	testenv.Contains(t, onNode(t, p, "/etc/imgctl/containerd.toml"), "version = 2", "line_size = 7", "config_path", "SystemdCgroup = true")
	testenv.Contains(t, p.Read("dist/ignition/worker-x86-64.bu"),
		"https_proxy: http://proxy.corp:3128", "certificate_authorities", "name: update-engine.service", "name: imgctl-kubeadm.service")

	p.Write("extra.toml", "version = 3\n[plugins.'io.containerd.cri.v1.images']\nmax_concurrent_downloads = 9\n")
	p.Run("build", 0)
	newer := onNode(t, p, "/etc/imgctl/containerd.toml")
	testenv.Contains(t, newer, "version = 3", "cri.v1.images'.registry]", "cri.v1.runtime'.containerd.runtimes.runc.options]")
	testenv.Lacks(t, newer, "grpc.v1.cri")
}

func TestMistakesInSiteSettingsNameTheirLine(t *testing.T) {
	t.Parallel()
	p, ca := newSiteProject(t)
	for mistake, said := range map[[2]string][]string{
		{"http://proxy", "http://me:hunter2@proxy"}: {"imgctl.yaml:5:", "--proxy-credentials"},
		{"http://proxy", "proxy"}:                   {"imgctl.yaml:5:", "with its scheme"},
		{"*.corp,", "$(reboot),"}:                   {"imgctl.yaml:5:", "no host, domain or range"},
		{"[ntp.corp", `["a\nb"`}:                    {"imgctl.yaml:7:", "no time server"},
		{"docker.io:", "../etc:"}:                   {"imgctl.yaml:9:", "registry's host"},
		{`"https://a.corp"}`, "a.corp}"}:            {"imgctl.yaml:10:", "with its scheme"},
		{"extra.toml", "ca.pem"}:                    {"imgctl.yaml:11:", "line 1"},
	} {
		p.Write("imgctl.yaml", strings.Replace(siteProject, mistake[0], mistake[1], 1))
		testenv.Lacks(t, p.Run("build", 2, said...).Stderr, "hunter2")
	}
	p.Write("imgctl.yaml", siteProject)
	for text, said := range map[string]string{
		ca + strings.ReplaceAll(ca, "CERTIFICATE", "PRIVATE KEY"): "would be published",
		ca + ca[:200]: "cut off",
		"\x30\x82":    "DER",
	} {
		p.Write("ca.pem", text)
		p.Run("build", 2, said)
	}
}

func TestEachFormOfUserDataKeepsTheProxyAndTheCA(t *testing.T) {
	t.Parallel()
	p, ca := newSiteProject(t)
	noise := make([]byte, 20_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	p.Write("large.bu",
		fmt.Sprintf("variant: flatcar\nversion: 1.1.0\nstorage: {files: [{path: /etc/large, contents: {inline: %x}}]}", noise))
	p.Write("imgctl.yaml", siteProject+"    butane: large.bu\n")
	p.Write("login", "corp\\me:p@ss$word\r\n")
	p.Write("token", "abcdef.0123456789abcdef")
	p.Write("cluster.crt", ca)
	p.Run("build", 0)

	const withLogin = "http://corp%5Cme:p%40ss$word@proxy.corp:3128"
	const launch = "ignition worker --proxy-credentials login --join api.example.com:6443 --token-file token --ca cluster.crt"
	for _, form := range []string{"", " --baked", " --platform aws"} {
		config, _, err := v3_4.Parse([]byte(p.Run(launch+form, 0).Stdout))
		must(t, err)
		// Ignition lets each merged config override the one that names it.
		for _, child := range config.Ignition.Config.Merge {
			data, _ := check.Inline(child)
			if check.Remote(child) {
				data = []byte(p.Read("dist/ignition/worker-x86-64.ign"))
			}
			parsed, _, err := v3_4.Parse(data)
			must(t, err)
			config = v3_4.Merge(config, parsed)
		}
		if got := *config.Ignition.Proxy.HTTPSProxy; got != withLogin || len(config.Ignition.Security.TLS.CertificateAuthorities) == 0 {
			t.Errorf("with %q, Ignition has the proxy %s and %v", form, got, config.Ignition.Security)
		}
	}
	testenv.Contains(t, p.Run(launch+" --butane", 0).Stdout, "/etc/imgctl/proxy-exempt", "/etc/imgctl/proxy-credentials")
	testenv.Lacks(t, p.Read("dist/ignition/worker-x86-64.ign"), "word")
	for _, file := range []string{"login", "cluster.crt"} {
		p.Run(strings.NewReplacer(file, "-", "file token", "file -").Replace(launch), 2, "only one flag can read standard input")
	}

	clc := p.Run("ignition worker --clc", 0, "leaves out", "/etc/large", "/etc/imgctl/containerd.toml")
	testenv.Lacks(t, clc.Stderr, "proxy.conf", "tool.raw")
	source := regexp.MustCompile(`source: (data:\S+)`).FindStringSubmatch(clc.Stdout)
	if source == nil {
		t.Fatalf("nothing is appended:\n%s", clc.Stdout)
	}
	appended, err := check.Inline(types.Resource{Source: &source[1]})
	must(t, err)
	testenv.Contains(t, string(appended), "proxy.corp:3128", "certificateAuthorities", `"kubeadm.service"`)
}
