apiVersion: v2
name: external-secrets
version: 1.3.1-bb.0
appVersion: v1.3.1
description: External secrets management for Kubernetes
kubeVersion: ">= 1.19.0-0"
home: https://github.com/external-secrets/external-secrets
icon: https://raw.githubusercontent.com/external-secrets/external-secrets/main/assets/eso-logo-large.png
dependencies:
  - name: external-secrets
    version: 1.3.1
    repository: https://charts.external-secrets.io
    alias: upstream
