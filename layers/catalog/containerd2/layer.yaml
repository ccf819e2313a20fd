format: 1
description: containerd 2, for a base whose own containerd is 1.7 or that has none
# For a new lock. A project that is locked keeps its minor.
version: "2.4"
sources:
  - go: github.com/containerd/containerd/v2@v{version}
    packages: [cmd/containerd, cmd/containerd-shim-runc-v2, cmd/ctr]
    tags: [urfave_cli_no_docs]
    license: Apache-2.0
    set:
      github.com/containerd/containerd/v2/version.Version: v{version}
  # runc needs cgo and libseccomp.
  - deb: [runc]
    minimal: true
    commands: [runc]
  # containerd 2 converts a config of version 2 as it starts, as it does Flatcar's own.
  - dir: ../containerd/files
start: [containerd.service]
modules: [overlay]
replaces:
  - /usr/bin/containerd
  - /usr/bin/containerd-shim-runc-v2
  - /usr/bin/ctr
  - /usr/bin/runc
  - /usr/lib/systemd/system/containerd.service
  - /usr/share/containerd/config.toml
tests:
  - name: the layer's containerd runs a container
    run: |
      cmp /usr/bin/containerd "/proc/$(systemctl show containerd --property=MainPID --value)/exe"
      ctr images pull "$TEST_IMAGE" >/dev/null
      ctr run --rm "$TEST_IMAGE" sum /bin/busybox expr 6 '*' 7
    output: ^42$
