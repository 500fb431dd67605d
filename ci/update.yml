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
          # Pull requests that the job's own token opens start no checks. Set this secret if you need them.
          GH_TOKEN: ${{ secrets.ADDONPIN_TOKEN || github.token }}
        run: |
          git config user.name 'github-actions[bot]'
          git config user.email '41898282+github-actions[bot]@users.noreply.github.com'
          node "$RUNNER_TEMP/addonpin/dist/addonpin.js" update --pr
