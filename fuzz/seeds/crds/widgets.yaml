apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ws.a.b
spec:
  group: a.b
  names: {kind: W, plural: ws}
  scope: Cluster
  versions:
  - name: v1
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          a: {type: string, default: ab, pattern: '^(?i)[[:alpha:]\d-]{1,3}\pL\Q.\E$'}
        description: |
          text
