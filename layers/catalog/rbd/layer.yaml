format: 1
description: Ceph's client for block devices and for CephFS
sources:
  # A compressor plugin needs snappy, which the package does not say.
  - deb: [ceph-common, libsnappy1v5]
    minimal: true
    commands: [rbd, mount.ceph, ceph-rbdnamer]
    omit:
      # For Ceph's own daemons, and for its scripts that map devices at boot and upload logs.
      - /usr/lib/tmpfiles.d/ceph.conf
      - /etc/ceph/rbdmap
      - /usr/share/ceph
  - dir: files
modules: [rbd]
tests:
  - name: the client starts, and the kernel is ready for it (the suite volumes maps a volume)
    run: |
      test -d /sys/bus/rbd
      rbd --version
    output: ^ceph version
