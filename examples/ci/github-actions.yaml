# One job a package, for a repository that holds any number of them.
# Set the repository variable CRDPACK_URL to the Linux archive of a crdpack release.
name: packages
on: [push, pull_request]
permissions:
  contents: read
env:
  CRDPACK_URL: ${{ vars.CRDPACK_URL }}
jobs:
  list:
    runs-on: ubuntu-24.04
    outputs:
      packages: ${{ steps.list.outputs.packages }}
    steps:
      - uses: actions/checkout@v4
      - run: curl -fsSL "$CRDPACK_URL" | sudo tar -xz -C /usr/local --strip-components=1 crdpack/bin
      # A package that cannot be read is listed all the same, and fails in its own job.
      - id: list
        run: echo "packages=$(crdpack list --format json | jq -c .packages)" >> "$GITHUB_OUTPUT"
  package:
    needs: list
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      security-events: write
    strategy:
      fail-fast: false
      matrix:
        package: ${{ fromJSON(needs.list.outputs.packages) }}
    env:
      PACKAGE: ${{ matrix.package.path }}
    steps:
      - uses: actions/checkout@v4
      - uses: azure/setup-helm@v4
      - run: curl -fsSL "$CRDPACK_URL" | sudo tar -xz -C /usr/local --strip-components=1 crdpack/bin
      - run: crdpack -C "$PACKAGE" package --format sarif > findings.sarif
      - if: ${{ !cancelled() }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: findings.sarif
          category: ${{ matrix.package.path }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.package.name }}-${{ strategy.job-index }}
          path: ${{ matrix.package.path }}/dist
