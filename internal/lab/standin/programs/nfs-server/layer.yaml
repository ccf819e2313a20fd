# Runs the NFS server of the node's kernel.
format: 1
sources:
  - deb: [nfs-kernel-server, rpcbind, netbase]
    minimal: true
    commands: [exportfs, rpc.mountd, rpc.nfsd, rpcbind]
    include: [/etc/protocols, /etc/services, /etc/rpc]
  - dir: files
