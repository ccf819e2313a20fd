format: 1
description: Spreads interrupts over the processors
sources:
  - deb: [irqbalance]
    commands: [irqbalance]
start: [irqbalance.service]
tests:
  - name: it places the interrupts once
    run: |
      systemctl is-active irqbalance
      irqbalance --oneshot --debug --interval 1
    output: Interrupt \d+ node_num
