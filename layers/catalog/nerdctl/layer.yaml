format: 1
description: A command line for containerd that is like Docker's
version: "2.4"
sources:
  - go: github.com/containerd/nerdctl/v2@v{version}
    packages: [cmd/nerdctl]
    tags: [no_ipfs]
    license: Apache-2.0
    set:
      github.com/containerd/nerdctl/v2/pkg/version.Version: v{version}
tests:
  - name: it pulls an image, and runs a container
    run: nerdctl run --rm --network none "$TEST_IMAGE" /bin/busybox expr 6 '*' 7
    output: ^42$
