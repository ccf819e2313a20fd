name: nodes
on: [push, pull_request]
permissions: {contents: read}

jobs:
  nodes:
    runs-on: ubuntu-24.04
    env: {IMGCTL_CACHE: /tmp/imgctl}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with: {go-version-file: go.mod}
      - uses: actions/cache@v4
        with:
          path: /tmp/imgctl
          key: imgctl-${{ hashFiles('imgctl.lock', 'go.sum') }}
          restore-keys: imgctl-
      - run: |
          sudo apt-get install -y debian-archive-keyring
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          sudo chmod a+rw /dev/kvm
      - run: go tool imgctl build --locked
      - run: go tool mage smoke
      - if: github.event_name == 'push' && github.ref == 'refs/heads/main'
        run: go tool mage publish "$DESTINATION"
        env:
          DESTINATION: ${{ vars.DESTINATION }}
          IMGCTL_REQUIRE: smoke
          IMGCTL_SIGNING_KEY: ${{ secrets.IMGCTL_SIGNING_KEY }}
          AWS_REGION: ${{ vars.AWS_REGION }}
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
      - if: always()
        uses: actions/upload-artifact@v4
        with: {name: evidence, path: dist/evidence}
      - run: go tool imgctl cache --prune 14d
