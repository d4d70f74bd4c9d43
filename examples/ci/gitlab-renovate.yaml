# Comments on each of Renovate's merge requests with what it does to the cluster, and fails if that breaks something.
# Set CRDPACK_URL to the Linux archive of a crdpack release; BUILD_IMAGE to an image with glibc, curl, git, jq, Helm and
# kubectl; and COMMENT_TOKEN, masked, to a project access token with the scope `api`.
upgrade-notice:
  stage: test
  image: $BUILD_IMAGE
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_SOURCE_BRANCH_NAME =~ /^renovate\//
  variables:
    # The umbrella chart, or the file or folder that the controller starts from.
    UMBRELLA: root.yaml
    GIT_DEPTH: "0"
  before_script:
    - curl -fsSL "$CRDPACK_URL" | tar -xz -C /usr/local --strip-components=1 crdpack/bin
  script:
    - |
      status=0
      crdpack diff "$UMBRELLA" --umbrella --base "$CI_MERGE_REQUEST_DIFF_BASE_SHA" --format markdown > notice.md || status=$?
      [ "$status" -lt 2 ] || echo "crdpack could not compare this change. See the job's log." > notice.md

      # A later pipeline rewrites the comment of an earlier one.
      mark='<!-- crdpack -->'
      notes="$CI_API_V4_URL/projects/$CI_MERGE_REQUEST_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
      api() { curl -fsS --header "PRIVATE-TOKEN: $COMMENT_TOKEN" --header "Content-Type: application/json" "$@"; }
      earlier=$(api "$notes?per_page=100&sort=asc" | jq --arg mark "$mark" 'first(.[] | select(.body | startswith($mark)) | .id)')
      jq -n --arg mark "$mark" --rawfile notice notice.md '{body: "\($mark)\n\($notice)"}' > comment.json
      if [ -n "$earlier" ]; then
        api --request PUT --data @comment.json "$notes/$earlier" > /dev/null
      else
        api --request POST --data @comment.json "$notes" > /dev/null
      fi
      exit "$status"
  artifacts:
    when: always
    paths: [notice.md]
