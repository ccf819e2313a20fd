format: 1
description: The FUSE client of GlusterFS
sources:
  - deb: [glusterfs-client]
    minimal: true
    commands: [glusterfs, mount.glusterfs]
    omit:
      # What only servers load or run.
      - /usr/lib/*/glusterfs/*/xlator/mgmt
      - /usr/lib/*/glusterfs/*/xlator/storage
      - /usr/lib/*/glusterfs/*/cloudsync-plugins
      - /usr/lib/*/glusterfs/[a-z]*
modules: [fuse]
tests:
  - name: the client starts, and the kernel is ready for it (the suite volumes mounts a volume)
    run: |
      test -c /dev/fuse
      glusterfs --version
    output: ^glusterfs \d
