# This repository's project, and the default where there is no imgctl.yaml. It needs package mirrors only.
# `imgctl init` writes a project for production.
format: 1
os: reference
arch: [amd64]
url: https://nodes.example.com/imgctl
layers:
  kubernetes:
    version: "1.34"
    from: [conda-forge, source]
    with: [rbd, iscsi, nfs, gluster, nettools]
nodes:
  worker:
    layers: [kubernetes]
