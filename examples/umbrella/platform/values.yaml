# Settings for every HelmRelease. A package's own `flux` wins over them.
flux:
  interval: 10m

packages:
  widget-operator:
    enabled: true
    git:
      repo: https://git.example.com/widget-operator.git
      tag: 1.0.0
    flux:
      upgrade:
        crds: CreateReplace
  shop:
    enabled: true
    git:
      repo: https://git.example.com/shop.git
      tag: 1.0.0
    dependsOn:
      - name: widget-operator
    values:
      size: 3
    postRenderers:
      - kustomize:
          patches:
            - target: {kind: Widget}
              patch: |
                - {op: add, path: /spec/colour, value: blue}
