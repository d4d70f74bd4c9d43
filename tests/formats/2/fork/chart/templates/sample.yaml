{{- if .Values.sample.enabled }}
apiVersion: example.com/v1
kind: Widget
metadata:
  name: sample
spec:
  size: 3
{{- end }}
