# iscsiadm and iscsid speak a private protocol, so they always come from one build.
format: 1
description: The iSCSI initiator
sources:
  - deb: [open-iscsi]
    commands: [iscsiadm, iscsid, iscsi-iname]
    omit:
      # kubelet and CSI drivers log in and out by themselves.
      - /usr/lib/systemd/system/open-iscsi.service
      - /usr/lib/udev/rules.d
  - dir: files
# The daemon runs from the boot on, because some CSI drivers enter its namespaces.
start: [iscsid.socket, iscsid.service]
modules: [iscsi_tcp]
replaces:
  - /usr/bin/iscsiadm
  - /usr/bin/iscsid
  - /usr/bin/iscsi-iname
  - /usr/lib/open-iscsi
  - /usr/lib/systemd/system/iscsid.service
  - /usr/lib/systemd/system/iscsid.socket
