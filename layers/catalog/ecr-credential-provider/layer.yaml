format: 1
description: Lets kubelet pull from Amazon ECR with the machine's role
version: "1.34.4"
sources:
  - go: k8s.io/cloud-provider-aws@v{version}
    packages: [cmd/ecr-credential-provider]
    license: Apache-2.0
credentialProviders:
  ecr-credential-provider:
    matchImages:
      - "*.dkr.ecr.*.amazonaws.com"
      - "*.dkr.ecr.*.amazonaws.com.cn"
      - "*.dkr.ecr-fips.*.amazonaws.com"
      - "*.dkr-ecr.*.on.aws"
    cacheDuration: 12h
tests:
  - name: it gets a login from a stand-in for ECR on loopback, and kubelet asks it if the node has one
    run: |
      registry=123456789012.dkr.ecr.eu-west-1.amazonaws.com
      cat >ecr <<'END'
      while read -r line && [ ${#line} -gt 1 ]; do :; done
      touch /run/ecr-asked
      body="{\"authorizationData\": [{\"authorizationToken\": \"$(printf AWS:word | base64)\", \"expiresAt\": 4102444800}]}"
      printf 'HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s' ${#body} "$body"
      cat >/dev/null
      END
      systemd-run --unit=test-ecr systemd-socket-activate --listen=127.0.0.1:9443 --accept --inetd /bin/bash "$PWD/ecr"
      printf '%s\n' AWS_{ACCESS_KEY_ID,SECRET_ACCESS_KEY}=none AWS_EC2_METADATA_DISABLED=true AWS_ENDPOINT_URL=http://127.0.0.1:9443 >aws
      api=credentialprovider.kubelet.k8s.io/v1
      echo "{\"apiVersion\": \"$api\", \"kind\": \"CredentialProviderRequest\", \"image\": \"$registry/app\"}" |
        env $(cat aws) ecr-credential-provider
      systemctl is-active kubelet || exit 0

      rm /run/ecr-asked
      echo "127.0.0.1 $registry" >>/etc/hosts
      mkdir -p /run/systemd/system/kubelet.service.d
      printf '[Service]\nEnvironmentFile=%s\n' "$PWD/aws" >/run/systemd/system/kubelet.service.d/ecr.conf
      systemctl daemon-reload
      systemctl restart kubelet
      pod=$(sed -n 's/^staticPodPath: //p' /etc/imgctl/kubelet-standalone.yaml)/ecr.yaml
      cat >"$pod" <<END
      apiVersion: v1
      kind: Pod
      metadata: {name: ecr}
      spec: {hostNetwork: true, containers: [{name: app, image: $registry/app}]}
      END
      until test -e /run/ecr-asked; do sleep 2; done
      rm "$pod"
    output: '"username":"AWS","password":"word"'
