# Values for the upstream chart go under `upstream`.
upstream:
  nameOverride: external-secrets
  installCRDs: false
