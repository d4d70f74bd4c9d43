{{- if .Values.crds.install }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.example.com
  labels:
    {{- include "widget.labels" . | nindent 4 }}
  annotations:
    {{- toYaml .Values.crds.annotations | nindent 4 }}
spec:
  group: example.com
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig:
        {{- include "widget.clientConfig" (dict "root" . "path" "/convert") | nindent 8 }}
  versions:
    {{- range $version := list "v1alpha1" "v1" }}
    - name: {{ $version }}
      {{- /* 1.0.0 stops serving the old version, which breaks its users. */}}
      served: {{ or (eq $version "v1") (semverCompare "<1.0.0" $.Chart.AppVersion) }}
      storage: {{ eq $version "v1" }}
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                size:
                  type: integer
                  minimum: 1
                label:
                  type: string
                  description: May hold a template, such as {{ "{{ .name }}" }}.
                {{- if semverCompare ">=0.2.0" $.Chart.AppVersion }}
                colour:
                  type: string
                  enum: [red, green, blue]
                {{- end }}
            status:
              {{- include "widget.status" $ | nindent 14 }}
    {{- end }}
{{- end }}
