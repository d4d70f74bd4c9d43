{{- $name := include "widget.fullname" . -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ $name }}
  {{- if eq .Values.certificates.source "cert-manager" }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $name }}
  {{- end }}
webhooks:
  - name: widgets.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    timeoutSeconds: 2
    clientConfig:
      {{- include "widget.clientConfig" (dict "root" . "path" "/validate") | nindent 6 }}
    rules:
      - apiGroups: [example.com]
        apiVersions: [v1]
        resources: [widgets]
        operations: [CREATE, UPDATE]
