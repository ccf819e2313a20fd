format: 1
description: kubelet, kubeadm, kubectl and the CNI plugins
# For a new lock. A project that is locked keeps its minor.
version: "1.37"
from: release

origins:
  # The official downloads.
  release:
    - url: https://dl.k8s.io/v{version}/bin/linux/{goarch}/kubelet
      checksum_url: https://dl.k8s.io/v{version}/bin/linux/{goarch}/kubelet.sha256
      version_url: https://dl.k8s.io/release/stable-{version}.txt
      to: /usr/bin/kubelet
      license: Apache-2.0
    - url: https://dl.k8s.io/v{version}/bin/linux/{goarch}/kubeadm
      checksum_url: https://dl.k8s.io/v{version}/bin/linux/{goarch}/kubeadm.sha256
      to: /usr/bin/kubeadm
      license: Apache-2.0
    - url: https://dl.k8s.io/v{version}/bin/linux/{goarch}/kubectl
      checksum_url: https://dl.k8s.io/v{version}/bin/linux/{goarch}/kubectl.sha256
      to: /usr/bin/kubectl
      license: Apache-2.0
    - archive: https://github.com/containernetworking/plugins/releases/download/v1.10.0/cni-plugins-linux-{goarch}-v1.10.0.tgz
      checksum_url: https://github.com/containernetworking/plugins/releases/download/v1.10.0/cni-plugins-linux-{goarch}-v1.10.0.tgz.sha256
      to: /usr/libexec/cni
      license: Apache-2.0

  # conda-forge's own CNI plugins are too old.
  conda-forge:
    - conda: kubernetes-node={version}
      only: [bin/kubelet, bin/kubeadm]
    - conda: kubernetes-client={version}
      only: [bin/kubectl]
    - &cni-from-source
      go: github.com/containernetworking/plugins@v1.10.0
      packages:
        - plugins/ipam/dhcp
        - plugins/ipam/host-local
        - plugins/ipam/static
        - plugins/main/bridge
        - plugins/main/dummy
        - plugins/main/host-device
        - plugins/main/ipvlan
        - plugins/main/loopback
        - plugins/main/macvlan
        - plugins/main/ptp
        - plugins/main/tap
        - plugins/main/vlan
        - plugins/meta/bandwidth
        - plugins/meta/firewall
        - plugins/meta/portmap
        - plugins/meta/sbr
        - plugins/meta/tuning
        - plugins/meta/vrf
      set:
        github.com/containernetworking/plugins/pkg/utils/buildversion.BuildVersion: v1.10.0
      to: /usr/libexec/cni
      license: Apache-2.0

  source:
    - go: k8s.io/kubernetes@v{version}
      license: Apache-2.0
      siblings: v0.{minor}.{patch}
      packages: [cmd/kubelet, cmd/kubeadm, cmd/kubectl]
      tags: [selinux, notest, grpcnotrace]
      set:
        k8s.io/component-base/version.gitVersion: v{version}
        k8s.io/component-base/version.gitMajor: "{major}"
        k8s.io/component-base/version.gitMinor: "{minor}"
        k8s.io/component-base/version.gitCommit: ""
        k8s.io/client-go/pkg/version.gitVersion: v{version}
        k8s.io/client-go/pkg/version.gitMajor: "{major}"
        k8s.io/client-go/pkg/version.gitMinor: "{minor}"
        k8s.io/client-go/pkg/version.gitCommit: ""
    - *cni-from-source

sources:
  - dir: files

start: [kubelet.service, imgctl-kubeadm.service]
writable:
  /usr/libexec/kubernetes/kubelet-plugins/volume/exec: /var/kubernetes/kubelet-plugins/volume/exec
modules: [overlay, br_netfilter]
sysctl:
  net.ipv4.ip_forward: "1"
  net.bridge.bridge-nf-call-iptables: "1"
  net.bridge.bridge-nf-call-ip6tables: "1"
tests:
  - name: kubelet runs (the suites smoke, node and conformance go further)
    run: |
      until systemctl is-active kubelet; do sleep 2; done
      kubeadm version --output=short
    output: ^v1\.
