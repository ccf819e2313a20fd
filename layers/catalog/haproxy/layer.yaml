format: 1
description: A load balancer, as in front of API servers
sources:
  - deb: [haproxy]
    commands: [haproxy]
  - dir: files
start: [haproxy.service]
tests:
  - name: it passes a request on
    run: |
      systemctl is-active haproxy
      cat >haproxy.cfg <<'END'
      defaults
        mode http
      listen front
        bind 127.0.0.1:18080
        server back 127.0.0.1:18081
      frontend back
        bind 127.0.0.1:18081
        http-request return content-type text/plain string "from the back"
      END
      haproxy -D -q -f haproxy.cfg -p haproxy.pid
      curl --silent --noproxy '*' http://127.0.0.1:18080/
      kill "$(cat haproxy.pid)"
    output: from the back
