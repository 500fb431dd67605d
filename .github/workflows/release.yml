# A tag such as v1.2.3 drafts a release with the binaries and the npm package. A maintainer then publishes the draft.
name: Release

on:
  push:
    tags: ['v[0-9]*']

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - name: Check that the tag is the package's version
        run: test "$GITHUB_REF_NAME" = "v$(node -p 'require("./package.json").version')"
      - run: npm ci
      - run: npm run binary -- --all
      - name: Test the Linux binary
        run: npx vitest run test/install/binary.test.js test/pin/download.test.js
        env:
          ADDONPIN_BINARY: release/addonpin-linux-x64
      - name: Add the npm package
        run: |
          npm pack --pack-destination release
          cd release
          sha256sum addonpin-*.tgz >> SHA256SUMS
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: release/

  # The other binaries are cross-compiled, so each is started once on its own platform.
  start:
    needs: build
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04-arm, binary: addonpin-linux-arm64 }
          - { runner: macos-latest, binary: addonpin-darwin-arm64 }
          - { runner: macos-15-intel, binary: addonpin-darwin-x64 }
          - { runner: windows-latest, binary: addonpin-windows-x64.exe }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release
      - shell: bash
        run: |
          chmod +x "$BINARY"
          test "v$("./$BINARY" --version)" = "$GITHUB_REF_NAME"
        env:
          BINARY: ${{ matrix.binary }}

  draft:
    needs: start
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release
          path: release
      - run: gh release create "$GITHUB_REF_NAME" release/* --draft --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
