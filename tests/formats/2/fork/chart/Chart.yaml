apiVersion: v2
appVersion: 0.2.0
description: A small operator chart that stands for an upstream in crdpack's tests
name: widget-operator
version: 0.2.0
