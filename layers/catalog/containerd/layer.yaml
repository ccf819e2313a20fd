format: 1
description: A container runtime, for a base that has none or in place of its own
sources:
  - deb: [containerd, runc]
    minimal: true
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
tests:
  - name: the layer's containerd runs a container
    run: |
      cmp /usr/bin/containerd "/proc/$(systemctl show containerd --property=MainPID --value)/exe"
      ctr images pull "$TEST_IMAGE" >/dev/null
      ctr run --rm "$TEST_IMAGE" sum /bin/busybox expr 6 '*' 7
    output: ^42$
