format: 1

# flatcar (the stable channel), flatcar:lts, flatcar:VERSION, or reference (a test system made of Debian packages).
os: {os}
arch: [amd64]

# Where nodes will download the layers from: the address that serves what `imgctl publish` writes.
url: https://example.com/nodes

# `imgctl keygen` makes the keys that publishing needs.
# signing: {keys: [keys/release.asc, keys/spare.asc]}

layers:
  kubernetes:
    # imgctl.lock pins the newest patch release. Commit that file, and keep dist/ out of version control.
    version: "{version}"
    # release (the official downloads), conda-forge (which lags by some minors) or source (which compiles for minutes).
    from: [{from}]
    # Host tools in the same image. Flatcar has its own iSCSI, NFS and network tools; add iscsi, nfs or nettools to pin them.
    with: [rbd]

nodes:
  worker:
    layers: [kubernetes]
    kubelet:
      # standalone gives pods a network of their own. kubeadm leaves that to the cluster's add-on.
      mode: standalone
    # With keys, `stage` fetches patch releases for the next boot, and `kured` also asks for that boot.
    updates: off
    # With `updates`, changes of this node reach the machines that run already.
    # updateSettings: true
    # With `updates`, a node whose update fails goes back by itself.
    # rollBack: true
    # `imgctl image` bakes a disk for each. `imgctl list` shows all.
    platforms: [qemu]
