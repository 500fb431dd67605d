# A new repository does not let a workflow open pull requests. Under Settings > Actions > General, turn on
# "Allow GitHub Actions to create and approve pull requests", or put a token of your own in the secret ADDONPIN_TOKEN.
# With the job's own token, the checks of a pull request wait for approval, or on older servers do not start.
name: Update addons
on:
  schedule:
    - cron: '23 4 * * 1-5'
  workflow_dispatch:
permissions:
  contents: write
  pull-requests: write
concurrency: addonpin-update
jobs:
  update:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          # Soak times are read from git's history.
          fetch-depth: 0
          token: ${{ secrets.ADDONPIN_TOKEN || github.token }}
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - name: Build addonpin
        working-directory: ${{ runner.temp }}
        # Name the repository and commit that you take addonpin from.
        run: |
          git clone --quiet https://github.com/OWNER/addonpin
          cd addonpin
          git checkout --quiet COMMIT
          npm ci --no-audit --no-fund
      - name: Open or refresh a pull request for each addon
        env:
          # GH_TOKEN is also sent to upstreams on github.com, so it must not hold the token of another server.
          GH_TOKEN: ${{ github.server_url == 'https://github.com' && (secrets.ADDONPIN_TOKEN || github.token) || '' }}
          GH_ENTERPRISE_TOKEN: ${{ github.server_url != 'https://github.com' && (secrets.ADDONPIN_TOKEN || github.token) || '' }}
        run: |
          git config user.name 'github-actions[bot]'
          git config user.email '41898282+github-actions[bot]@users.noreply.github.com'
          node "$RUNNER_TEMP/addonpin/dist/addonpin.js" update --pr --images --fix
