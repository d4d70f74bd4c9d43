# Values for the upstream chart go under `upstream`.
# Keep `nameOverride`: without it, the alias changes what the chart calls its objects.
upstream:
  nameOverride: widget-operator
