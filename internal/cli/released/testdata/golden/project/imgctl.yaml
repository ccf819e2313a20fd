# Between them, these nodes use every key of a node and every mode of kubelet.
format: 1
os: flatcar
arch: [amd64, arm64]
url: https://nodes.example.com/fleet
signing: {keys: [test-key.asc]}
layers:
  kubernetes: {path: kubernetes}
  tool: {path: tool}
nodes:
  plain:
    layers: [tool]
    butane: [hostname.bu]
    allow: [{check: shared-identity, path: /etc/hostname, why: there is only one such machine}]
    osUpdates: "off"
    guest: {disks: [10G], nics: 2, memory: 4G, tpm: true}
    tests:
      - {name: it answers, run: tool, output: ok, timeout: 1m, afterReboot: true}
      - script: tool/files/usr/bin/tool
  standalone:
    layers: [kubernetes, tool]
    kubelet:
      mode: standalone
      config: {staticPodPath: /etc/pods, volumePluginDir: /var/lib/plugins}
    staticPods: [pod.yaml]
    butane: [snippet.bu]
    updates: stage
    osUpdates: reboot
    platforms: [qemu, metal, openstack]
  plane:
    layers: [kubernetes]
    kubelet: {mode: kubeadm, role: control-plane}
  kubeadm:
    layers: [kubernetes]
    kubelet:
      mode: kubeadm
      role: worker
      controlPlaneVersion: "1.34"
      nodeName: ${COREOS_EC2_HOSTNAME}
      nodeIP: ${COREOS_EC2_IPV4_LOCAL}
      providerID: aws:///${COREOS_EC2_AVAILABILITY_ZONE}/${COREOS_EC2_INSTANCE_ID}
      flags: {cloud-provider: external}
    updates: kured
    platforms: [aws, azure]
  bootstrap:
    layers: [kubernetes]
    kubelet:
      mode: bootstrap
      labels: {pool: gpu}
      taints: ["gpu=yes:NoSchedule", {key: spot, value: "true", effect: PreferNoSchedule}]
      featureGates: {GracefulNodeShutdown: true}
      evictionHard: {memory.available: 200Mi}
      evictionSoft: {memory.available: 500Mi}
      evictionSoftGracePeriod: {memory.available: 1m}
      kubeReserved: {cpu: 200m, memory: 1Gi}
      systemReserved: {cpu: 100m}
      config: {maxPods: 200}
    osUpdates: stage
  self-hosted:
    layers: [kubernetes]
    kubelet:
      mode: self-hosted
      image: registry.example.com/nodes/kubelet
  site:
    extends: kubeadm
    without: [platforms, {kubelet: [nodeName, nodeIP, providerID, flags]}]
    updateSettings: true
    rollBack: true
    proxy: {https: "http://proxy.example.com:3128", http: "http://proxy.example.com:3128", noProxy: [.example.com]}
    trust: [ca.crt]
    ntp: [ntp.example.com]
    registries:
      docker.io: {mirrors: ["https://mirror.example.com"], ca: ca.crt, fallback: false}
    containerd: containerd.toml
    preload: [./app]
    flatcarExtensions: [zfs]
machines:
  m11:
    node: site
    arch: amd64
    mac: 52-54-00-00-00-11
    network: {address: [10.10.0.11/24, "fd00::11/64"], gateway: 10.10.0.1, dns: 10.10.0.2}
    labels: {rack: r1}
    channel: canary
