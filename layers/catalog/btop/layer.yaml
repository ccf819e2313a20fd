format: 1
description: Shows what the node is busy with
sources:
  - deb: [btop]
    commands: [btop]
    include: [/usr/share/btop]
tests:
  - name: it draws the processes in a terminal
    run: |
      systemd-run --pty --quiet --setenv=HOME="$PWD" --setenv=TERM=xterm --property=RuntimeMaxSec=20 \
        /bin/sh -c 'stty columns 160 rows 60; exec btop --utf-force' < <(sleep 25) >screen || true
      grep --text --only-matching --max-count=1 systemd screen
