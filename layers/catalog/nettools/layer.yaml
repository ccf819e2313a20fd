format: 1
description: What kubeadm, kube-proxy and network add-ons may call on the host
version: "1"
sources:
  - deb: [socat, conntrack, ethtool, ipset, ipvsadm]
    minimal: true
    commands: [socat, conntrack, ethtool, ipset, ipvsadm]
replaces:
  - /usr/bin/socat
  - /usr/bin/socat1
  - /usr/bin/conntrack
  - /usr/bin/ethtool
  - /usr/bin/ipset
  - /usr/bin/ipvsadm
tests:
  - name: socat carries bytes, and the others reach the kernel
    run: |
      ipset create imgctl-test hash:ip; ipset add imgctl-test 192.0.2.1; ipset test imgctl-test 192.0.2.1; ipset destroy imgctl-test
      ipvsadm --add-service --tcp-service 192.0.2.1:80; ipvsadm --delete-service --tcp-service 192.0.2.1:80
      conntrack --count
      ethtool lo | grep 'Link detected: yes'
      echo hello | socat -t 20 - 'EXEC:tr a-z A-Z'
    output: ^HELLO$
