format: 1
description: sar, iostat and their kin, with a record of the node's load
sources:
  - deb: [sysstat]
    commands: [sar, sadf, iostat, mpstat, pidstat]
start: [sysstat.service, sysstat-collect.timer, sysstat-summary.timer, sysstat-rotate.timer]
allow:
  - {check: package-script, path: sysstat, why: "the timers read no /etc/default/sysstat, and the unit makes the first record"}
tests:
  - name: its timer is set, and sar reads what was collected
    run: |
      systemctl is-active sysstat-collect.timer
      systemctl start sysstat-collect.service
      sleep 2
      systemctl start sysstat-collect.service
      sar
    output: ^Average
