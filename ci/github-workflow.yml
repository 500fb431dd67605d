name: Addons
on:
  pull_request:
  # A tag can move upstream with no commit here.
  schedule:
    - cron: '17 5 * * *'
permissions:
  contents: read
  pull-requests: write
# An older run must not overwrite the comment of a newer one.
concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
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
