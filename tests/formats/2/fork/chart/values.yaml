nameOverride: ""
replicaCount: 1
image:
  repository: registry.example.com/widgets/operator
  # By default, the chart's appVersion.
  tag: ""

crds:
  install: false
  annotations: {}

webhook:
  port: 9443
  failurePolicy: Ignore

certificates:
  # operator: it issues its own and patches every caBundle.
  # cert-manager: a Certificate, and its CA injected into the admission webhook.
  # generated: Helm makes a new one at each render.
  source: operator

sample:
  # Also create one Widget.
  enabled: false
