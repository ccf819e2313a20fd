# The node needs /etc/kubernetes/azure.json, as for Azure's cloud controller.
format: 1
description: Lets kubelet pull from Azure Container Registry with the machine's identity
version: "1.35.8"
sources:
  - go: sigs.k8s.io/cloud-provider-azure@v{version}
    packages: [cmd/acr-credential-provider]
    license: Apache-2.0
credentialProviders:
  acr-credential-provider:
    matchImages: ["*.azurecr.io", "*.azurecr.cn", "*.azurecr.us"]
    args: [/etc/kubernetes/azure.json]
tests:
  - name: it starts (a login needs Azure)
    run: acr-credential-provider --help
    output: ^Usage
