format: 1
description: Docker Compose, also as a plugin of the OS's docker
sources:
  - deb: [docker-compose]
    commands: [docker-compose]
tests:
  - name: it resolves a project (running one needs Docker, which the test does not start)
    run: |
      echo 'services: {web: {image: "web:${TAG}"}}' >compose.yaml
      TAG=7 docker-compose config --images
    output: ^web:7$
