apiVersion: v2
name: crdpack-crds
version: 1.0.0
description: The CRDs of the parent chart, kept here because a subchart's files are not stored with the release
