format: 1
description: A sandbox with a kernel of its own, as the RuntimeClass runsc
version: "20260224"
sources:
  # gVisor's releases are no Go modules. This is a commit of its branch for the go command.
  - go: gvisor.dev/gvisor@v0.0.0-20260224225140-573d5e7127a8
    packages: [runsc, shim]
    rename: {shim: containerd-shim-runsc-v1}
    license: Apache-2.0
  - dir: files
runtimes:
  runsc:
    type: io.containerd.runsc.v1
    options: {TypeUrl: io.containerd.runsc.v1.options, ConfigPath: /usr/share/gvisor/runsc.toml}
tests:
  - name: a container runs on gVisor's kernel
    run: |
      ctr images pull "$TEST_IMAGE" >/dev/null
      ctr run --rm --runtime io.containerd.runsc.v1 "$TEST_IMAGE" under-gvisor /bin/busybox dmesg
    output: Starting gVisor
