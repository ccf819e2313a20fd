format: 1
description: fusermount3, with which CSI drivers mount FUSE file systems
sources:
  - deb: [fuse3]
    commands: [fusermount3, fusermount, mount.fuse3, mount.fuse]
modules: [fuse]
allow:
  - {check: package-script, path: fuse3, why: "the module is loaded, and only root is to mount"}
tests:
  - name: it unmounts a FUSE file system
    run: |
      mkdir -p fuse
      exec 5<>/dev/fuse
      mount --internal-only --types fuse --options fd=5,rootmode=40000,user_id=0,group_id=0 test fuse
      exec 5>&-
      grep "$PWD/fuse" /proc/mounts
      fusermount3 -u -z "$PWD/fuse"
      if grep "$PWD/fuse" /proc/mounts; then false; fi
