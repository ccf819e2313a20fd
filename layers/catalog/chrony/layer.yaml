format: 1
description: Keeps the time in place of systemd-timesyncd, once there are servers in /etc/chrony/sources.d
sources:
  - deb: [chrony]
    commands: [chronyd, chronyc]
    # Debian's config names its own pool of servers.
    omit:
      - /etc/chrony
      - /usr/share/chrony
      - /usr/libexec/chrony
      - /usr/lib/systemd/system/chrony-wait.service
      - /usr/lib/systemd/system/chronyd-restricted.service
  - dir: files
start: [chrony.service]
allow:
  - {check: package-script, path: chrony, why: "systemd makes its directories, and a file of keys is the node's to bring"}
tests:
  - name: it measures the clock against a server on loopback
    run: |
      chronyd -d -x 'local stratum 8' 'allow 127.0.0.1' 'port 11123' 'cmdport 0' 'bindcmdaddress /' "pidfile $PWD/server.pid" &
      chronyd -Q -t 60 'server 127.0.0.1 port 11123 iburst' "pidfile $PWD/client.pid"
      kill $!
    output: System clock wrong by
  - name: its unit starts once there is a server
    run: |
      mkdir -p /etc/chrony/sources.d
      echo server 127.0.0.7 >/etc/chrony/sources.d/test.sources
      systemctl restart chrony
      until chronyc -n sources | grep 127.0.0.7; do sleep 1; done
