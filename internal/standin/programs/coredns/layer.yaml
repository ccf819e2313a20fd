format: 1
sources:
  - go: github.com/coredns/coredns@v1.13.2
    tags: [grpcnotrace]
