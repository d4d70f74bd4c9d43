# Makes `helm crdpack …` work, in Helm 3 and 4.
name: crdpack
version: 0.1.0
usage: repackage an upstream chart
description: Pin an upstream chart, extract its CRDs, verify its webhooks, and build it reproducibly.
# Helm 3.17 and older refuse `platformHooks`, and match a `platformCommand` only if it names the system.
command: ${HELM_PLUGIN_DIR}/bin/crdpack
hooks:
  install: exec "$HELM_PLUGIN_DIR/.ci/install-plugin"
  update: exec "$HELM_PLUGIN_DIR/.ci/install-plugin"
