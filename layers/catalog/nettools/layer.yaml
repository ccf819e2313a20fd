format: 1
description: What kubeadm, kube-proxy and network add-ons may call on the host
version: "1"
sources:
  - deb: [socat, conntrack, ethtool, ipset, ipvsadm]
    commands: [socat, conntrack, ethtool, ipset, ipvsadm]
replaces:
  - /usr/bin/socat
  - /usr/bin/socat1
  - /usr/bin/conntrack
  - /usr/bin/ethtool
  - /usr/bin/ipset
  - /usr/bin/ipvsadm
