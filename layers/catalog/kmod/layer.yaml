# A node has its own.
format: 1
description: modprobe and its siblings, for a kubelet that runs in a container
sources:
  - deb: [kmod]
    minimal: true
    commands: [kmod, modprobe, modinfo, insmod, rmmod, lsmod, depmod]
replaces:
  - /usr/bin/kmod
  - /usr/bin/modprobe
  - /usr/bin/modinfo
  - /usr/bin/insmod
  - /usr/bin/rmmod
  - /usr/bin/lsmod
  - /usr/bin/depmod
tests:
  - name: it loads a module, and removes it
    run: |
      modprobe dummy numdummies=0
      lsmod | grep ^dummy
      rmmod dummy
