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
  # The shim serves only pods, so it is left to the scenario `runtimes`.
  - name: a program runs on gVisor's kernel
    run: runsc --network=none do dmesg --syslog
    output: Starting gVisor
