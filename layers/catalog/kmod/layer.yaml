# A node has its own.
format: 1
description: modprobe and its siblings, for a kubelet that runs in a container
sources:
  - deb: [kmod]
    commands: [kmod, modprobe, modinfo, insmod, rmmod, lsmod, depmod]
replaces:
  - /usr/bin/kmod
  - /usr/bin/modprobe
  - /usr/bin/modinfo
  - /usr/bin/insmod
  - /usr/bin/rmmod
  - /usr/bin/lsmod
  - /usr/bin/depmod
