# Values for the upstream chart go under `upstream`.
upstream:
  nameOverride: widget-operator
  crds:
    install: false
