# Makes `helm crdpack …` work, in Helm 3 and 4.
name: crdpack
version: 0.1.0
usage: repackage an upstream chart
description: Pin an upstream chart, extract its CRDs, verify its webhooks, and build it reproducibly.
platformCommand:
  - command: ${HELM_PLUGIN_DIR}/bin/crdpack
platformHooks:
  install:
    - {command: sh, args: [-c, 'exec "$HELM_PLUGIN_DIR/.ci/install-plugin"']}
  update:
    - {command: sh, args: [-c, 'exec "$HELM_PLUGIN_DIR/.ci/install-plugin"']}
