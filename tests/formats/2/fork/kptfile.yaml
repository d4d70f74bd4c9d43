# What to package. Move to another release with `crdpack bump`; after any other edit, run `crdpack sync`.
apiVersion: crdpack/v1
kind: Package
release:
  name: widgets
  namespace: widgets
kubeVersion: 1.34.0
upstream:
  repo: ../repository
  chart: widget-operator
  version: 0.2.0
layout: fork
crds:
  enable: # upstream values that make it render all its CRDs
    crds:
      install: true
  disable: # upstream values that stop it installing them itself
    crds:
      install: false
  strip: true # take the CRDs that no value turns off out of upstream's files
  location: chart # chart, subchart or in-place
  keeper: true # the template that upgrades and guards them
