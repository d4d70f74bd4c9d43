{{- $name := include "widget.fullname" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels:
    {{- include "widget.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels:
      {{- include "widget.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "widget.labels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      containers:
        - name: operator
          image: {{ .Values.image.repository }}:{{ default .Chart.AppVersion .Values.image.tag }}
          args:
            - --webhook-service={{ $name }}-webhook
            - --certificate-secret={{ $name }}-tls
            - --issue-certificate={{ eq .Values.certificates.source "operator" }}
          ports:
            - name: webhook
              containerPort: {{ .Values.webhook.port }}
          volumeMounts:
            - name: tls
              mountPath: /etc/tls
      volumes:
        - name: tls
          secret:
            secretName: {{ $name }}-tls
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-webhook
spec:
  selector:
    {{- include "widget.selector" . | nindent 4 }}
  ports:
    - port: 443
      targetPort: webhook
