---
# Extracted by crdpack; edits are overwritten.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gadgets.example.com
  labels:
    app.kubernetes.io/name: widget-operator
    app.kubernetes.io/instance: widgets
    app.kubernetes.io/managed-by: Helm
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false
    meta.helm.sh/release-name: widgets
    meta.helm.sh/release-namespace: widgets
    crdpack.dev/keeper: v2
    crdpack.dev/digest: sha256:bc834e289ce22208fe58cbd1f84d9a2727a4410112ee38047accfdc358275f94
spec:
  group: example.com
  names: {kind: Gadget, plural: gadgets}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                widget: {type: string}
            status:
              type: object
              properties:
                observedGeneration: {type: integer}
                conditions:
                  type: array
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
