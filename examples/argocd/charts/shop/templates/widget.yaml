apiVersion: example.com/v1alpha1
kind: Widget
metadata:
  name: {{ .Release.Name }}
  labels:
    owner: {{ .Values.owner }}
spec:
  size: {{ .Values.size }}
