format: 1
description: Checkpoints of processes and containers
sources:
  - deb: [criu]
    commands: [criu]
tests:
  - name: a process is frozen to the disk, and runs again
    run: |
      rm -rf checkpoint; mkdir checkpoint
      setsid sleep 600 </dev/null &>/dev/null &
      pid=$!
      sleep 2
      criu dump --tree $pid --images-dir checkpoint
      wait $pid || true
      test ! -e /proc/$pid
      criu restore --restore-detached --images-dir checkpoint
      cat /proc/$pid/comm
      kill $pid
    output: ^sleep$
