apiVersion: v2
name: widget-operator
version: 0.2.0-bb.0
appVersion: 0.2.0
description: A small operator chart that stands for an upstream in crdpack's tests
dependencies:
  - name: widget-operator
    version: 0.2.0
    repository: ""
    alias: upstream
