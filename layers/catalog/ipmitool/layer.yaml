format: 1
description: Speaks to a server's management controller
sources:
  - deb: [ipmitool]
    commands: [ipmitool]
allow:
  - {check: package-script, path: ipmitool, why: "that is for ipmievd, which the layer lacks"}
tests:
  - name: it starts (its job needs a management controller)
    run: ipmitool -V
    output: ^ipmitool version
