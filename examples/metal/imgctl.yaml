format: 1
os: flatcar
url: http://boot.example.com/nodes
signing: {keys: [keys/release.asc, keys/spare.asc]}
layers:
  kubernetes: {version: "1.34"}
nodes:
  worker:
    layers: [kubernetes]
    kubelet: {mode: kubeadm}
    updates: kured
    rollBack: true
    platforms: [pxe]
machines: machines.yaml
