{{- define "widget.name" -}}
{{ default .Chart.Name .Values.nameOverride }}
{{- end }}

{{- define "widget.fullname" -}}
{{ contains (include "widget.name" .) .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name (include "widget.name" .)) }}
{{- end }}

{{- define "widget.selector" -}}
app.kubernetes.io/name: {{ include "widget.name" . }}
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "widget.labels" -}}
{{ include "widget.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end }}

{{- define "widget.host" -}}
{{ include "widget.fullname" . }}-webhook.{{ .Release.Namespace }}.svc
{{- end }}

{{/* Makes one certificate a render, and leaves it in .Values for every template that asks. */}}
{{- define "widget.generate" -}}
{{- if not .Values.certificates.made }}
{{- $ca := genCA "widget-ca" 3650 }}
{{- $leaf := genSignedCert "widget-webhook" nil (list (include "widget.host" .)) 3650 $ca }}
{{- $_ := set .Values.certificates "made" (dict "ca" $ca.Cert "cert" $leaf.Cert "key" $leaf.Key) }}
{{- end }}
{{- end }}

{{- define "widget.clientConfig" -}}
{{- if eq .root.Values.certificates.source "generated" }}
{{- include "widget.generate" .root -}}
caBundle: {{ b64enc .root.Values.certificates.made.ca }}
{{ end -}}
service:
  name: {{ include "widget.fullname" .root }}-webhook
  namespace: {{ .root.Release.Namespace }}
  path: {{ .path }}
{{- end }}

{{- define "widget.status" -}}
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
{{- end }}
{{/* Our own edit. */}}
