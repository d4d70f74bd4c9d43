{{- $name := include "widget.fullname" . -}}
{{- if eq .Values.certificates.source "cert-manager" -}}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}
spec:
  secretName: {{ $name }}-tls
  issuerRef:
    name: {{ $name }}
  dnsNames:
    - {{ include "widget.host" . }}
{{- else -}}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-tls
{{- if eq .Values.certificates.source "generated" }}
{{- include "widget.generate" . }}
type: kubernetes.io/tls
data:
  tls.crt: {{ b64enc .Values.certificates.made.cert }}
  tls.key: {{ b64enc .Values.certificates.made.key }}
{{- end }}
{{- end }}
