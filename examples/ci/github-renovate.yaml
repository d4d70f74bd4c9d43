# Comments on each pull request with what it does to the cluster, and fails if that breaks something.
# Set the repository variable CRDPACK_URL to the Linux archive of a crdpack release.
name: upgrade-notice
on: pull_request
permissions:
  contents: read
  pull-requests: write
jobs:
  upgrade-notice:
    runs-on: ubuntu-24.04
    env:
      # The umbrella chart, or the file or folder that the controller starts from.
      UMBRELLA: root.yaml
      CRDPACK_URL: ${{ vars.CRDPACK_URL }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: azure/setup-helm@v4
      - run: curl -fsSL "$CRDPACK_URL" | sudo tar -xz -C /usr/local --strip-components=1 crdpack/bin
      - env:
          BASE: ${{ github.event.pull_request.base.sha }}
          NUMBER: ${{ github.event.pull_request.number }}
          COMMENT_TOKEN: ${{ github.token }}
        run: |
          status=0
          crdpack diff "$UMBRELLA" --umbrella --base "$BASE" --format markdown > notice.md || status=$?
          [ "$status" -lt 2 ] || echo "crdpack could not compare this change. See the job's log." > notice.md

          # A later run rewrites the comment of an earlier one.
          mark='<!-- crdpack -->'
          issues="$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/issues"
          api() { curl -fsS --header "Authorization: Bearer $COMMENT_TOKEN" --header "Content-Type: application/json" "$@"; }
          earlier=$(api "$issues/$NUMBER/comments?per_page=100" | jq --arg mark "$mark" 'first(.[] | select(.body | startswith($mark)) | .id)')
          jq -n --arg mark "$mark" --rawfile notice notice.md '{body: "\($mark)\n\($notice)"}' > comment.json
          if [ -n "$earlier" ]; then
            api --request PATCH --data @comment.json "$issues/comments/$earlier" > /dev/null
          else
            api --request POST --data @comment.json "$issues/$NUMBER/comments" > /dev/null
          fi
          exit "$status"
