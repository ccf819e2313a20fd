format: 1
description: A container runtime, for a base that has none or in place of its own
sources:
  - deb: [containerd, runc]
    commands: [containerd, containerd-shim-runc-v2, ctr, runc]
    # Debian's settings look for CNI plugins below /usr, where no add-on can install.
    omit: [/etc/containerd, /usr/lib/systemd/system/containerd.service]
  - go: sigs.k8s.io/cri-tools@v1.34.0
    packages: [cmd/crictl]
    license: Apache-2.0
    set:
      sigs.k8s.io/cri-tools/pkg/version.Version: v1.34.0
  - dir: files
start: [containerd.service]
modules: [overlay]
replaces:
  - /usr/bin/containerd
  - /usr/bin/containerd-shim-runc-v2
  - /usr/bin/ctr
  - /usr/bin/runc
  - /usr/bin/crictl
  - /usr/lib/systemd/system/containerd.service
  - /usr/share/containerd/config.toml
