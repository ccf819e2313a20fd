format: 1
description: Tells switches which node is on a port, and the node which switch
sources:
  - deb: [lldpd]
    commands: [lldpd, lldpcli, lldpctl]
start: [lldpd.service]
allow:
  - {check: package-script, path: lldpd, why: "only root is to use lldpcli"}
tests:
  - name: it hears a neighbour
    run: |
      ip link add lldp0 type veth peer lldp1
      ip link set lldp0 up; ip link set lldp1 up
      until lldpcli configure system interface pattern lldp0,lldp1; do sleep 1; done
      until lldpcli show neighbors ports lldp0 | grep PortDescr; do lldpcli update; sleep 2; done
      ip link delete lldp0
    output: lldp1
