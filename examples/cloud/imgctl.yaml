format: 1
os: flatcar
# A baked node fetches nothing from here until you turn `updates:` on.
url: https://nodes.example.com/fleet
layers:
  kubernetes:
    version: "1.34"
    from: release
nodes:
  worker:
    layers: [kubernetes]
    kubelet:
      mode: kubeadm
      nodeIP: ${COREOS_EC2_IPV4_LOCAL}
      labels: {pool: general}
    platforms: [aws]
