format: 1
description: An address that moves between nodes, once there is an /etc/keepalived/keepalived.conf
sources:
  - deb: [keepalived]
    commands: [keepalived]
start: [keepalived.service]
tests:
  - name: it takes its address
    run: |
      ip link add vrrp0 type veth peer vrrp1
      ip address add 192.0.2.1/24 dev vrrp0
      ip link set vrrp0 up; ip link set vrrp1 up
      printf '%s\n' 'vrrp_instance test {' 'interface vrrp0' 'virtual_router_id 7' 'virtual_ipaddress {' 192.0.2.77 '}' '}' >vrrp.conf
      keepalived --dont-fork --vrrp --use-file "$PWD/vrrp.conf" --pid "$PWD/main.pid" --vrrp_pid "$PWD/vrrp.pid" &
      until ip address show vrrp0 | grep 192.0.2.77; do sleep 1; done
      kill $!; wait
      ip link delete vrrp0
