#!/usr/bin/env bash
# Publishes the sample chart's releases in tests/repository. Helm's archives differ from run to run,
# so follow this with `crdpack sync --accept-digest`.
set -euo pipefail
cd "$(dirname "$0")"
for version in 0.1.0 0.2.0 1.0.0; do
  helm package widget-operator --version "$version" --app-version "$version" --destination ../repository
done
helm repo index ../repository
