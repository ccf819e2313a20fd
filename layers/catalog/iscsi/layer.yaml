# iscsiadm and iscsid speak a private protocol, so they always come from one build.
format: 1
description: The iSCSI initiator
sources:
  - deb: [open-iscsi]
    minimal: true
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
tests:
  - name: iSCSI is ready, under a name that the node made and keeps
    afterReboot: true
    run: |
      test -d /sys/module/iscsi_tcp
      env -i /usr/sbin/iscsiadm --mode discoverydb --type sendtargets --portal 127.0.0.1 --op new
      grep '^InitiatorName=iqn\.' /etc/iscsi/initiatorname.iscsi
      test -e initiatorname.first || cp /etc/iscsi/initiatorname.iscsi initiatorname.first
      cmp /etc/iscsi/initiatorname.iscsi initiatorname.first
