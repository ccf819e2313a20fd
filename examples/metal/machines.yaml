# Installed on its disk, with a bond of two cards.
m11:
  node: worker
  mac: ["52:54:00:00:00:11", "52:54:00:00:01:11"]
  network: {address: 10.10.0.11/24, gateway: 10.10.0.1, dns: [10.10.0.2], bond: active-backup}
  install: /dev/disk/by-id/nvme-example-11
  labels: {rack: r1}
# The first to get each release.
m12:
  node: worker
  mac: ["52:54:00:00:00:12", "52:54:00:00:01:12"]
  network: {address: 10.10.0.12/24, gateway: 10.10.0.1, dns: [10.10.0.2], bond: active-backup}
  install: /dev/disk/by-id/nvme-example-12
  labels: {rack: r1}
  channel: canary
# Runs from memory.
m21:
  node: worker
  mac: "52:54:00:00:00:21"
  network: {address: 10.10.0.21/24, gateway: 10.10.0.1, dns: [10.10.0.2]}
  labels: {rack: r2}
