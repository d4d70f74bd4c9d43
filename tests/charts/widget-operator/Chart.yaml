apiVersion: v2
name: widget-operator
description: A small operator chart that stands for an upstream in crdpack's tests
version: 1.0.0
appVersion: 1.0.0
