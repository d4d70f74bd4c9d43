# Builds the package at the top of the repository, and publishes it on a tag.
# Set CRDPACK_URL to the Linux archive of a crdpack release, and BUILD_IMAGE to an image with glibc, curl, git and Helm.
default:
  image: $BUILD_IMAGE
  before_script:
    - curl -fsSL "$CRDPACK_URL" | tar -xz -C /usr/local --strip-components=1 crdpack/bin

variables:
  CRDPACK_CACHE_DIR: $CI_PROJECT_DIR/.cache/crdpack

package:
  stage: build
  cache:
    key:
      files: [kptfile.lock]
    paths: [.cache/crdpack]
  script:
    - crdpack package --format junit > findings.xml
  artifacts:
    when: always
    paths: [dist]
    reports:
      junit: findings.xml

publish:
  stage: deploy
  rules:
    - if: $CI_COMMIT_TAG
  script:
    - echo "$CI_REGISTRY_PASSWORD" | helm registry login "$CI_REGISTRY" --username "$CI_REGISTRY_USER" --password-stdin
    - crdpack push "oci://$CI_REGISTRY_IMAGE"
