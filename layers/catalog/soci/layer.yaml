# A node has containerd use the snapshotter through its `containerd:`.
format: 1
description: The SOCI snapshotter, which starts a container before its image has been pulled
version: "0.16.1"
sources:
  # The programs are a module without tags. This is its commit of the release.
  - go: github.com/awslabs/soci-snapshotter/cmd@v0.0.0-20260930233240-61147fe7c929
    siblings: v0.16.1
    packages: [soci, soci-snapshotter-grpc]
    cgo: true
    static: true
    tags: [netgo, osusergo]
    libraries: [zlib1g-dev]
    license: Apache-2.0
    set:
      github.com/awslabs/soci-snapshotter/version.Version: v0.16.1
  - dir: files
start: [soci-snapshotter.service]
modules: [fuse, overlay]
tests:
  - name: it indexes an image, and the snapshotter listens
    run: |
      test -S /run/soci-snapshotter-grpc/soci-snapshotter-grpc.sock
      ctr images pull "$TEST_IMAGE" >/dev/null
      # soci cannot index zstd.
      ctr images convert --oci --uncompress "$TEST_IMAGE" localhost/busybox:plain
      soci create --min-layer-size 1 localhost/busybox:plain
      soci index list
    output: ^sha256:.*busybox
