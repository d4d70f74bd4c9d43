apiVersion: v2
name: platform
description: An umbrella that renders a Flux HelmRelease for each package
version: 1.0.0
