name: Addons
on:
  pull_request:
    # An edit may give the pull request another base.
    types: [opened, synchronize, reopened, edited]
  # A merge queue waits for a required check, which does not start without this trigger.
  merge_group:
  # A tag can move upstream with no commit here.
  schedule:
    - cron: '17 5 * * *'
permissions:
  contents: read
  pull-requests: write
# An older run must not overwrite the comment of a newer one.
concurrency:
  group: ${{ github.workflow }}-${{ github.event.pull_request.number || github.ref }}
  cancel-in-progress: true
jobs:
  addonpin:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      # Name the repository and commit that you take addonpin from.
      - uses: OWNER/addonpin@COMMIT
        with:
          fail-on: error
