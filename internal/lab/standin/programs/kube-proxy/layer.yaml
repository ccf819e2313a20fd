format: 1
origins:
  conda-forge:
    - conda: kubernetes-node={version}
      only: [bin/kube-proxy]
  source:
    - go: k8s.io/kubernetes@v{version}
      siblings: v0.{minor}.{patch}
      packages: [cmd/kube-proxy]
      tags: [selinux, notest, grpcnotrace]
sources:
  - deb: [iptables, conntrack]
    minimal: true
    commands: [xtables-nft-multi, conntrack]
    include: [/usr/lib/*/xtables]
links:
  /usr/bin/iptables: xtables-nft-multi
  /usr/bin/iptables-save: xtables-nft-multi
  /usr/bin/iptables-restore: xtables-nft-multi
  /usr/bin/ip6tables: xtables-nft-multi
  /usr/bin/ip6tables-save: xtables-nft-multi
  /usr/bin/ip6tables-restore: xtables-nft-multi
  /usr/local/bin/kube-proxy: ../../bin/kube-proxy
