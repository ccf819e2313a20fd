format: 1
description: The health of disks, with smartd on real hardware
sources:
  - deb: [smartmontools]
    commands: [smartctl, smartd]
    include: [/var/lib/smartmontools/drivedb]
    # Nodes send no mail.
    omit: [/etc/smartmontools/run.d]
start: [smartmontools.service]
allow:
  - {check: package-script, path: smartmontools, why: "the programs have the same list of drives built in"}
tests:
  - name: it starts, and looks for disks (their health needs hardware)
    run: smartctl --scan --json
    output: '"exit_status": 0'
