format: 1
description: A routing daemon for BGP and OSPF, which starts once there is an /etc/bird/bird.conf
sources:
  - deb: [bird2]
    commands: [bird, birdc]
    omit: [/etc/bird/bird.conf]
  - dir: files
start: [bird.service]
allow:
  - {check: package-script, path: bird2, why: "the config is the node's to bring, with its own mode"}
tests:
  - name: it puts a route into the kernel
    run: |
      cat >bird.conf <<'END'
      router id 192.0.2.1;
      protocol device {}
      protocol static { ipv4; route 198.51.100.0/24 blackhole; }
      protocol kernel { kernel table 77; ipv4 { export all; }; }
      END
      bird -c bird.conf -s bird.socket -u bird
      until ip route show table 77 | grep .; do sleep 1; done
      birdc -s bird.socket down
    output: blackhole 198.51.100.0/24 proto bird
