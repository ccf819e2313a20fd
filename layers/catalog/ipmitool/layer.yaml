format: 1
description: Speaks to a server's management controller
sources:
  - deb: [ipmitool]
    commands: [ipmitool]
tests:
  - name: it starts (its job needs a management controller)
    run: ipmitool -V
    output: ^ipmitool version
