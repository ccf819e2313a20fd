format: 1
description: An overlay network. nebula@NAME.service reads /etc/nebula/NAME.yml
sources:
  - deb: [nebula]
    commands: [nebula, nebula-cert]
modules: [tun]
tests:
  - name: it signs a certificate, and brings its interface up
    run: |
      rm -f ca.* host.*
      nebula-cert ca -name test
      nebula-cert sign -name host -ip 192.0.2.9/28
      echo '{pki: {ca: ca.crt, cert: host.crt, key: host.key}, listen: {host: 127.0.0.1}, tun: {dev: nebula-test}}' >nebula.yml
      nebula -config nebula.yml &
      until ip address show nebula-test | grep 192.0.2.9; do sleep 1; done
      kill $!
