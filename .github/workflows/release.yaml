# A tag vX.Y.Z publishes one archive a platform. Each is also a Helm plugin.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  build:
    strategy:
      matrix:
        include:
          # A binary needs a glibc as new as the one that it was built on, so build on Debian 12's, not the runner's.
          - {runner: ubuntu-24.04, container: "rust:1.95.0-bookworm"}
          - {runner: ubuntu-24.04-arm, container: "rust:1.95.0-bookworm"}
          - {runner: macos-15}
          - {runner: macos-15-intel}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95.0 --profile minimal && rustup default 1.95.0
      - run: cargo build --locked --release
      - run: test "v$(target/release/crdpack --version | cut -d' ' -f2)" = "$GITHUB_REF_NAME"
      - run: .ci/bundle target/release/crdpack release
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: release/*.tar.gz
  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum -- *.tar.gz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes -- *.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
