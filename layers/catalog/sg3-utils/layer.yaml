format: 1
description: SCSI commands, as for reservations and rescans
sources:
  - deb: [sg3-utils]
    commands: [sg_inq, sg_vpd, sg_luns, sg_readcap, sg_persist, sg_turs, sg_reset, sg_scan, sg_map, rescan-scsi-bus.sh]
tests:
  - name: it decodes a disk's identity (asking a disk needs hardware)
    run: |
      echo 00 80 00 04 53 4e 34 32 >page
      sg_vpd --inhex=page
    output: 'serial number: SN42'
