format: 1
description: The node's metrics for Prometheus, on port 9100
sources:
  - deb: [prometheus-node-exporter]
    commands: [prometheus-node-exporter]
start: [prometheus-node-exporter.service]
allow:
  - {check: package-script, path: prometheus-node-exporter, why: "it writes nothing there"}
tests:
  - name: it serves the node's metrics
    run: curl --silent --noproxy '*' --retry 30 --retry-connrefused --retry-delay 2 http://127.0.0.1:9100/metrics | grep ^node_boot
    output: ^node_boot_time_seconds \d
