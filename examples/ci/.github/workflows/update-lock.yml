# A pull request that the default token opens starts no workflow. Close and reopen it, or give gh a token of your own.
name: update-lock
on:
  schedule: [{cron: "17 4 * * 1"}]
  workflow_dispatch:
permissions: {contents: write, pull-requests: write}

jobs:
  propose:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with: {go-version-file: go.mod}
      - run: sudo apt-get install -y debian-archive-keyring
      - run: |
          go tool imgctl build --locked
          cp -r dist "$RUNNER_TEMP/before"
          go tool imgctl lock --update
          go tool imgctl build --locked
          { echo '```'; go tool imgctl diff "$RUNNER_TEMP/before" dist | cut -c-200 | sed -n 1,300p; echo '```'; } >"$RUNNER_TEMP/text"
      - env: {GH_TOKEN: "${{ github.token }}"}
        run: |
          if git diff --quiet imgctl.lock; then exit; fi
          git switch --create update-lock
          git -c user.name=github-actions -c user.email=github-actions@users.noreply.github.com commit --message "Update imgctl.lock" imgctl.lock
          git push --force origin update-lock
          if [ "$(gh pr list --head update-lock --json number --jq length)" = 0 ]; then
            gh pr create --title "Update imgctl.lock" --body-file "$RUNNER_TEMP/text"
          else
            gh pr edit update-lock --body-file "$RUNNER_TEMP/text"
          fi
