---
# Extracted by crdpack; edits are overwritten.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gadgets.example.com
  labels:
    app.kubernetes.io/name: widget-operator
    app.kubernetes.io/instance: widget-operator
    app.kubernetes.io/managed-by: Helm
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false
    meta.helm.sh/release-name: widget-operator
    meta.helm.sh/release-namespace: widget-operator
    crdpack.dev/digest: sha256:bef9f3a15ea2f8316bfe0f49cc4bb1bd67ef9341d527c1df93b8b8079a88e5ed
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
