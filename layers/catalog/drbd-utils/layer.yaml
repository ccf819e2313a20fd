format: 1
description: The tools for DRBD's replicated block devices
sources:
  - deb: [drbd-utils]
    commands: [drbdadm, drbdsetup, drbdmeta]
    # The OS may have no such module, and LINSTOR brings its own.
    omit: [/usr/lib/modules-load.d, /usr/lib/systemd/system]
tests:
  - name: it writes and reads the metadata of a volume (replicating needs the kernel's module and a peer)
    run: |
      truncate --size 32M volume
      device=$(losetup --find --show volume)
      drbdmeta --force 7 v09 "$device" internal create-md 1
      drbdmeta --force 7 v09 "$device" internal dump-md
      losetup --detach "$device"
    output: ^max-peers 1;
