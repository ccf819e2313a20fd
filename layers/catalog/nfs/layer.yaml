# mount.nfs starts rpc.statd and rpcbind when a version 3 mount needs locks, so until then no port is open.
format: 1
description: The NFS client
sources:
  - deb: [nfs-common, rpcbind, netbase]
    minimal: true
    commands: [mount.nfs, mount.nfs4, umount.nfs, umount.nfs4, rpc.statd, rpcbind, rpcinfo]
    # The resolver reads these, on behalf of mount.nfs.
    include: [/etc/protocols, /etc/services, /etc/rpc]
    # The layer's own tmpfiles make these, with the right owner.
    omit: [/var/lib/nfs]
  - dir: files
replaces:
  - /usr/bin/mount.nfs*
  - /usr/bin/umount.nfs*
  - /usr/bin/rpc.statd
  - /usr/bin/rpcbind
  - /usr/bin/rpcinfo
  - /usr/bin/sm-notify
  - /usr/bin/start-statd
  - /usr/lib/systemd/system/rpc-statd*.service
  - /usr/lib/systemd/system/rpcbind.*
  - /usr/lib/tmpfiles.d/rpcbind.conf
tests:
  - name: rpcbind and rpc.statd start as mount.nfs starts them
    run: |
      env -i /usr/sbin/start-statd
      env -i /usr/sbin/rpcinfo -T tcp 127.0.0.1 status
    output: ready and waiting
