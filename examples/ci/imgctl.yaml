format: 1
os: flatcar
url: https://nodes.example.com/fleet
signing: {keys: [keys/release.asc, keys/spare.asc]}
layers:
  kubernetes:
    version: "1.34"
    from: release
    with: [rbd]
nodes:
  worker:
    layers: [kubernetes]
    kubelet: {mode: kubeadm}
    updates: kured
    updateSettings: true
    rollBack: true
