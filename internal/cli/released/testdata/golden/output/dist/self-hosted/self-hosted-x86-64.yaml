# The kubelet of the nodes "self-hosted". Push its image first, with its digest unchanged.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  labels:
    app: kubelet-self-hosted-amd64
  name: kubelet-self-hosted-amd64
  namespace: kube-system
spec:
  minReadySeconds: 30
  selector:
    matchLabels:
      app: kubelet-self-hosted-amd64
  template:
    metadata:
      annotations:
        imgctl-kubelet-config: |
          apiVersion: kubelet.config.k8s.io/v1beta1
          authentication:
            anonymous:
              enabled: false
            webhook:
              enabled: true
            x509:
              clientCAFile: /etc/kubernetes/pki/ca.crt
          authorization:
            mode: Webhook
          cgroupDriver: systemd
          containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
          kind: KubeletConfiguration
          readOnlyPort: 0
          rotateCertificates: true
          staticPodPath: /etc/kubernetes/manifests
      labels:
        app: kubelet-self-hosted-amd64
    spec:
      automountServiceAccountToken: false
      containers:
      - args:
        - /pod/state
        - /run/lock/kubelet.lock
        - --config=/pod/config/kubelet.yaml
        - --bootstrap-kubeconfig=/var/lib/kubelet/bootstrap-kubeconfig
        - --kubeconfig=/var/lib/kubelet/kubeconfig
        - --node-labels=imgctl-self-hosted=self-hosted
        - --hostname-override=$(NODE_NAME)
        env:
        - name: NODE_NAME
          valueFrom:
            fieldRef:
              fieldPath: spec.nodeName
        - name: NODE_IPS
          valueFrom:
            fieldRef:
              fieldPath: status.hostIPs
        image: registry.example.com/nodes/kubelet:v1.34.3-9e753bf4be83@sha256:9e753bf4be836682ca932d3ab2416f064b8af7a2b71890c321e0478e1eceb11c
        name: kubelet
        readinessProbe:
          exec:
            command:
            - cat
            - /pod/state/holding
          periodSeconds: 15
          timeoutSeconds: 10
        resources: {}
        securityContext:
          privileged: true
        terminationMessagePath: /pod/termination-log
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /pod/state
          name: state
        - mountPath: /pod/config
          name: config
          readOnly: true
        - mountPath: /dev
          mountPropagation: HostToContainer
          name: host-2
        - mountPath: /etc
          mountPropagation: HostToContainer
          name: host-3
        - mountPath: /home
          mountPropagation: HostToContainer
          name: host-4
        - mountPath: /mnt
          mountPropagation: HostToContainer
          name: host-5
        - mountPath: /opt
          mountPropagation: HostToContainer
          name: host-6
        - mountPath: /proc
          mountPropagation: HostToContainer
          name: host-7
        - mountPath: /run
          mountPropagation: HostToContainer
          name: host-8
        - mountPath: /srv
          mountPropagation: HostToContainer
          name: host-9
        - mountPath: /sys
          mountPropagation: HostToContainer
          name: host-10
        - mountPath: /var
          mountPropagation: HostToContainer
          name: host-11
        - mountPath: /var/lib/kubelet
          mountPropagation: Bidirectional
          name: host-12
        - mountPath: /usr/lib/modules
          mountPropagation: None
          name: host-13
          readOnly: true
        - mountPath: /usr/lib/os-release
          mountPropagation: None
          name: host-14
          readOnly: true
        - mountPath: /usr/share/baselayout
          mountPropagation: None
          name: host-15
          readOnly: true
        - mountPath: /usr/share/ca-certificates
          mountPropagation: None
          name: host-16
          readOnly: true
      dnsPolicy: Default
      enableServiceLinks: false
      hostIPC: true
      hostNetwork: true
      hostPID: true
      nodeSelector:
        imgctl-self-hosted: self-hosted
        kubernetes.io/arch: amd64
      priorityClassName: system-node-critical
      tolerations:
      - operator: Exists
      volumes:
      - emptyDir: {}
        name: state
      - downwardAPI:
          items:
          - fieldRef:
              fieldPath: metadata.annotations['imgctl-kubelet-config']
            path: kubelet.yaml
        name: config
      - hostPath:
          path: /dev
        name: host-2
      - hostPath:
          path: /etc
        name: host-3
      - hostPath:
          path: /home
        name: host-4
      - hostPath:
          path: /mnt
        name: host-5
      - hostPath:
          path: /opt
        name: host-6
      - hostPath:
          path: /proc
        name: host-7
      - hostPath:
          path: /run
        name: host-8
      - hostPath:
          path: /srv
        name: host-9
      - hostPath:
          path: /sys
        name: host-10
      - hostPath:
          path: /var
        name: host-11
      - hostPath:
          path: /var/lib/kubelet
        name: host-12
      - hostPath:
          path: /usr/lib/modules
        name: host-13
      - hostPath:
          path: /usr/lib/os-release
        name: host-14
      - hostPath:
          path: /usr/share/baselayout
        name: host-15
      - hostPath:
          path: /usr/share/ca-certificates
        name: host-16
