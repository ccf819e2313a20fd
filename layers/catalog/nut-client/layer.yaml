format: 1
description: Shuts the node down before its UPS is empty, once there is an /etc/nut/upsmon.conf
sources:
  - deb: [nut-client]
    commands: [upsmon, upsc, upscmd, upssched]
    omit: [/etc/nut, /usr/lib/systemd/system]
  - dir: files
start: [nut-monitor.service]
allow:
  - {check: package-script, path: nut-client, why: "the config is the node's to bring, and /run/nut is for a server"}
tests:
  - name: it reads a value from a stand-in for a UPS's server on loopback
    run: |
      cat >upsd <<'END'
      while read -r line; do
        case $line in "GET VAR ups battery.charge") echo 'VAR ups battery.charge "87"' ;; *) echo ERR UNKNOWN-COMMAND ;; esac
      done
      END
      systemd-run --unit=test-upsd systemd-socket-activate --listen=127.0.0.1:13493 --accept --inetd /bin/bash "$PWD/upsd"
      until upsc ups@127.0.0.1:13493 battery.charge; do sleep 1; done
    output: ^87$
