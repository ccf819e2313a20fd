format: 1
description: SSH logins through OpenID Connect
sources:
  - deb: [opkssh]
    commands: [opkssh]
tests:
  - name: it starts (a login needs an identity provider)
    run: opkssh --version
    output: ^opkssh version
