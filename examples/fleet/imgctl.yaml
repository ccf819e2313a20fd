format: 1
os: flatcar
url: https://nodes.example.com/fleet
signing: {keys: [keys/release.asc, keys/spare.asc]}
layers:
  kubernetes: {version: "1.34", with: [rbd]}
  chrony: {}
  crun: {}
  haproxy: {}
  keepalived: {}
  node-exporter: {}
  smartmontools: {}
defaults:
  layers: [kubernetes, chrony, node-exporter]
  kubelet: {mode: kubeadm, systemReserved: {memory: 512Mi}}
  updates: kured
  updateSettings: true
  rollBack: true
  proxy: {https: "http://proxy.corp:3128", noProxy: [.corp]}
  trust: [corp-ca.pem]
  ntp: [ntp.corp]
  registries:
    docker.io: {mirrors: ["https://mirror.corp"]}
    registry.k8s.io: {mirrors: ["https://mirror.corp"], fallback: false}
nodes:
  plane: {kubelet: {role: control-plane}}
  worker:
    kubelet: {labels: {pool: general}, config: {maxPods: 110}}
  batch:
    extends: worker
    layers: [crun]
    kubelet: {labels: {pool: batch}, config: {maxPods: 250}}
  storage:
    extends: worker
    layers: [smartmontools]
    kubelet: {labels: {pool: storage}, taints: ["storage=true:NoSchedule"]}
  balancer:
    without: [kubelet, registries, {layers: kubernetes}]
    layers: [haproxy, keepalived]
    updates: stage
