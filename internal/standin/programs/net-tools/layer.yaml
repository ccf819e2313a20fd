# What specs run in agnhost and jessie-dnsutils besides busybox. Debian's busybox shell would run its own nc, so sh is bash.
format: 1
sources:
  - deb: [bash, bind9-dnsutils, curl, libc-bin, netcat-openbsd]
    commands: [bash, curl, dig, getent, nc.openbsd, nslookup]
links:
  /usr/bin/sh: bash
  /usr/bin/nc: nc.openbsd
