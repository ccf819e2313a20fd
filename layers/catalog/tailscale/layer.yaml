format: 1
description: Tailscale's daemon and command. /etc/default/tailscaled can set PORT and FLAGS
version: "1.102.5"
sources:
  - go: tailscale.com@v{version}
    packages: [cmd/tailscaled]
    tags: [ts_include_cli]
    license: BSD-3-Clause
    set:
      tailscale.com/version.longStamp: "{version}"
      tailscale.com/version.shortStamp: "{version}"
  - dir: files
links: {/usr/bin/tailscale: tailscaled}
start: [tailscaled.service]
modules: [tun]
tests:
  - name: the daemon has its interface, and waits for a login (joining needs a control server)
    run: |
      ip link show tailscale0
      tailscale status --json
    output: '"BackendState": "NeedsLogin"'
