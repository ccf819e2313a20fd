package standin

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	_ "embed"
	"encoding/pem"
	"errors"
	"maps"
	"math/big"
	"path/filepath"
	"slices"
	"sync"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/imgctl/imgctl/internal/base/arch"
	"github.com/imgctl/imgctl/internal/format/tree"
	"github.com/imgctl/imgctl/internal/lab/cluster"
	"github.com/imgctl/imgctl/internal/source"
	"github.com/imgctl/imgctl/layers"
)

// pause is the repository of the container image that holds each pod's namespaces.
const pause = "pause"

// recipes say how to make the stand-in of each repository. They also name the repositories that a suite needs of upstream's.
type recipes map[string]func() v1.Image

// images returns stand-ins, or a mirror of upstream's registry for a layer of upstream's own programs.
// list returns the references that upstream's programs of this version ask for.
func (k Kubernetes) images(parts *kit, all recipes, list func() ([]string, error)) (Images, error) {
	repositories := slices.Sorted(maps.Keys(all))
	if k.Upstream() {
		listed, err := list()
		if err != nil {
			return nil, err
		}
		return mirror{env: parts.env, arch: parts.arch, upstream: Host}.images(parts.ctx, listed, repositories)
	}
	images := Images{}
	for _, repository := range repositories {
		images[repository] = StandIn(all[repository]())
	}
	return images, parts.err
}

// layer returns the files of one of programs, without what only a node would use.
func (k *kit) layer(l layers.Layer) *tree.Tree {
	t := k.made(func() (*tree.Tree, error) { return assemble(k.ctx, k.env, l, k.arch) })
	for _, name := range []string{"/usr/share/licenses", "/usr/lib/systemd"} {
		t.Remove(name)
	}
	return t
}

// one returns a tree that has only the named program of the tree from, at a path.
func (k *kit) one(at string, from *tree.Tree, name string) *tree.Tree {
	return k.files(map[string]*tree.Node{at: program(from, name)})
}

func (k *kit) etcd() v1.Image {
	return k.image(v1.Config{}, k.base(), k.one("/usr/local/bin/etcd", k.layer(layers.Layer{ID: "etcd"}), "etcd"))
}

// ServerImages returns the container images of a control plane that kubeadm makes.
func (k Kubernetes) ServerImages(ctx context.Context, env source.Env, a arch.Arch) (Images, error) {
	parts := &kit{ctx: ctx, env: env, arch: a}
	return k.images(parts, k.serverRecipes(parts), func() ([]string, error) {
		host := &kit{ctx: ctx, env: env, arch: arch.Host()}
		dir, err := host.install(host.layer(layers.Layer{ID: "kubeadm", Version: layers.Version(k.Version)}))
		if err != nil {
			return nil, err
		}
		return listImages(ctx, filepath.Join(dir, "kubeadm"), "config", "images", "list", "--kubernetes-version=v"+k.Version)
	})
}

func (k Kubernetes) serverRecipes(parts *kit) recipes {
	all := recipes{"etcd": parts.etcd}
	servers := sync.OnceValue(func() *tree.Tree { return parts.layer(k.layer("control-plane")) })
	for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		all[name] = func() v1.Image {
			return parts.image(v1.Config{}, parts.base(), parts.libc(), parts.one("/usr/local/bin/"+name, servers(), name))
		}
	}
	return all
}

// E2EImages returns the container images of the add-ons, of the conformance specs and of the volume specs.
func (k Kubernetes) E2EImages(ctx context.Context, env source.Env, a arch.Arch) (Images, error) {
	parts := &kit{ctx: ctx, env: env, arch: a}
	return k.images(parts, k.e2eRecipes(parts), func() ([]string, error) {
		dir, err := k.E2E(ctx, env)
		if err != nil {
			return nil, err
		}
		listed, err := listImages(ctx, filepath.Join(dir, "e2e.test"), "--list-images")
		return append(listed, cluster.AddOnImages(k.Version)...), err
	})
}

func (k Kubernetes) e2eRecipes(parts *kit) recipes {
	all := recipes{
		"etcd": parts.etcd,
		"kube-proxy": func() v1.Image {
			return parts.image(v1.Config{}, parts.base(), parts.libc(), parts.layer(k.layer("kube-proxy")))
		},
		"coredns/coredns": func() v1.Image {
			dns := parts.layer(layers.Layer{ID: "coredns", From: append(k.layer("coredns").From, "source")})
			config := v1.Config{Entrypoint: []string{"/coredns"}}
			return parts.image(config, parts.base(), parts.libc(), parts.one("/coredns", dns, "coredns"))
		},
		// Specs start the provisioner even where they need no volume from it.
		"sig-storage/nfs-provisioner": func() v1.Image {
			return parts.image(v1.Config{Entrypoint: untilStopped("sleep 100000d")}, parts.base())
		},
	}
	for name, recipe := range parts.testRecipes(k.Version) {
		all["e2e-test-images/"+name] = recipe
	}
	return all
}

// testRecipes are for the container images that upstream builds from its test/images, by name.
func (k *kit) testRecipes(version string) recipes {
	base := sync.OnceValue(k.base)
	tools := sync.OnceValue(func() *tree.Tree { return k.layer(layers.Layer{ID: "net-tools"}) })
	programs := sync.OnceValue(func() *tree.Tree { return k.layer(layers.Layer{ID: "e2e-pods", Version: layers.Version(version)}) })
	web := func(root, name, text string) func() v1.Image {
		return func() v1.Image {
			page := k.files(map[string]*tree.Node{root + "/" + name: tree.NewText(text)})
			return k.image(v1.Config{Cmd: untilStopped("httpd -f -p 80 -h " + root)}, base(), page)
		}
	}
	server := func(id string) func() v1.Image {
		return func() v1.Image {
			return k.image(v1.Config{Entrypoint: []string{"/usr/bin/serve"}}, base(), k.layer(layers.Layer{ID: id}))
		}
	}
	dnsTools := func() v1.Image { return k.image(v1.Config{Cmd: []string{"bash"}}, base(), tools()) }
	return recipes{
		"agnhost": func() v1.Image {
			config := v1.Config{Entrypoint: []string{"/agnhost"}, Cmd: []string{"pause"}}
			return k.image(config, base(), tools(), k.agnhost(programs()))
		},
		"nonewprivs": func() v1.Image {
			setuid := k.setuid("/usr/local/bin/nnp", program(programs(), "nonewprivs"))
			return k.image(v1.Config{Cmd: []string{"nnp"}}, base(), setuid)
		},
		"sample-apiserver": func() v1.Image {
			apiServer := k.one("/sample-apiserver", programs(), "sample-apiserver")
			return k.image(v1.Config{Entrypoint: []string{"/sample-apiserver"}}, base(), apiServer)
		},
		"busybox": func() v1.Image { return k.image(v1.Config{Cmd: []string{"sh"}}, base(), k.shell()) },
		"nonroot": func() v1.Image { return k.image(v1.Config{Cmd: []string{"sh"}, User: "1234"}, base()) },

		// Upstream renamed the first to the second in 1.36.
		"jessie-dnsutils":   dnsTools,
		"glibc-dns-testing": dnsTools,

		"httpd":        web("/usr/local/apache2/htdocs", "index.html", "<html><body><h1>It works!</h1></body></html>\n"),
		"nginx":        web("/usr/share/nginx/html", "index.html", "<h1>Welcome to nginx!</h1>\n"),
		"kitten":       web("/srv", "data.json", `{"image": "kitten.jpg"}`+"\n"),
		"nautilus":     web("/srv", "data.json", `{"image": "nautilus.jpg"}`+"\n"),
		"volume/iscsi": server("iscsi-server"),
		"volume/nfs":   server("nfs-server"),
	}
}

//go:embed shell.sh
var shellScript string

// shell is an sh that acts as that of upstream's busybox.
func (k *kit) shell() *tree.Tree {
	return k.files(map[string]*tree.Node{
		"/usr/bin/sh":       tree.NewFile(0o755, tree.Bytes(shellScript)),
		"/usr/libexec/bash": program(k.debian("bash-static"), "bash-static"),
	})
}

// agnhost has the second name, the account and the certificate that specs look for.
func (k *kit) agnhost(programs *tree.Tree) *tree.Tree {
	// No client checks the certificate. A fixed key of this kind gives the same container image each time.
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1),
		DNSNames:     []string{"localhost"},
		NotBefore:    time.Unix(0, 0),
		NotAfter:     time.Unix(1<<32, 0),
	}
	certificate, certificateErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	k.err = errors.Join(k.err, certificateErr, err)
	asPEM := func(kind string, der []byte) *tree.Node {
		return tree.NewText(string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	return k.files(map[string]*tree.Node{
		"/agnhost":       program(programs, "agnhost"),
		"/agnhost-2":     tree.NewSymlink("agnhost"),
		"/uploads":       tree.NewDir(),
		"/localhost.crt": asPEM("CERTIFICATE", certificate),
		"/localhost.key": asPEM("PRIVATE KEY", private),
		"/etc/passwd": tree.NewText("root:x:0:0::/root:/bin/sh\n" +
			"user-defined-in-image:x:1000:1000::/:/bin/sh\n" +
			"nobody:x:65534:65534::/:/bin/false\n"),
		"/etc/group": tree.NewText("root:x:0:\n" +
			"user-defined-in-image:x:1000:\n" +
			"group-defined-in-image:x:50000:user-defined-in-image\n" +
			"nobody:x:65534:\n"),
	})
}

func (k *kit) setuid(at string, program *tree.Node) *tree.Tree {
	if program != nil {
		program = tree.NewFile(0o6755, program.Content)
	}
	return k.files(map[string]*tree.Node{at: program})
}
