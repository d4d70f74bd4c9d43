{{- range $name, $package := .Values.packages }}
{{- if $package.enabled }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $name }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-values
stringData:
  values.yaml: {{ $package.values | default dict | toYaml | quote }}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: {{ $name }}
spec:
  interval: {{ $.Values.flux.interval }}
  url: {{ $package.git.repo }}
  ref: {{ omit $package.git "repo" | toJson }}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: {{ $name }}
spec:
  releaseName: {{ $name }}
  targetNamespace: {{ $name }}
  chart:
    spec:
      chart: ./chart
      sourceRef: {kind: GitRepository, name: {{ $name }}}
  valuesFrom:
    - {kind: Secret, name: {{ $name }}-values}
  dependsOn: {{ $package.dependsOn | default list | toJson }}
  postRenderers: {{ $package.postRenderers | default list | toJson }}
  {{- mergeOverwrite (deepCopy $.Values.flux) ($package.flux | default dict) | toYaml | nindent 2 }}
{{- end }}
{{- end }}
