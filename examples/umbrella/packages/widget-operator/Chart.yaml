apiVersion: v2
name: widget-operator
description: The Widget CRD and its controller
version: 1.0.0
