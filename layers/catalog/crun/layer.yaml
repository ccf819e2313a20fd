format: 1
description: A small and fast runtime for containers, as the RuntimeClass crun
sources:
  - deb: [crun]
    commands: [crun]
runtimes:
  crun: {options: {BinaryName: /usr/bin/crun}}
tests:
  - name: a container runs under crun
    run: |
      ctr images pull "$TEST_IMAGE" >/dev/null
      ctr run --detach --runc-binary /usr/bin/crun "$TEST_IMAGE" under-crun /bin/busybox sleep 600
      crun --root /run/containerd/runc/default list
      ctr tasks delete --force under-crun
    output: ^under-crun +\d+ +running
