# What specs run in agnhost and jessie-dnsutils besides busybox. Debian's busybox prefers its own commands to all others:
# its shell would run its own nc, and its nsenter its own shell in place of the node's. Its dd cannot write past the page cache.
format: 1
sources:
  - deb: [bash, bind9-dnsutils, coreutils, curl, libc-bin, netcat-openbsd, util-linux]
    minimal: true
    commands: [bash, curl, dd, dig, getent, nc.openbsd, nsenter, nslookup]
links:
  /usr/bin/sh: bash
  /usr/bin/nc: nc.openbsd
