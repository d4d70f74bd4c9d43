{{- if and .Values.crds.install (semverCompare ">=0.2.0" .Chart.AppVersion) }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gadgets.example.com
  labels:
    {{- include "widget.labels" . | nindent 4 }}
  annotations:
    {{- toYaml .Values.crds.annotations | nindent 4 }}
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
              {{- include "widget.status" . | nindent 14 }}
{{- end }}
