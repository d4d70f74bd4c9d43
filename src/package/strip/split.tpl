{{- /* `crdpack sync` writes this file, the same in every package. It takes the CRDs out of rendered text. */}}

{{- /* Puts the CRDs of .text in .crds, by their hashes, and prints the rest. .only may name the CRDs to take. */}}
{{- define "crdpack.split" }}
  {{- range splitList "\n---" (print "\n" .text) }}
    {{- $mayHoldCrd := contains "CustomResourceDefinition" . }}
    {{- $isCrd := and $mayHoldCrd (regexMatch `(?m)^kind: *["']?CustomResourceDefinition\b` .) }}
    {{- $object := and $mayHoldCrd (or $.only (not $isCrd)) (fromYaml .) | default dict }}
    {{- if and $object.items (hasSuffix "List" (toString $object.kind)) }}
      {{- range $object.items }}{{ include "crdpack.split" (set (omit $ "text") "text" (toYaml .)) }}{{ end }}
    {{- else if and (or $isCrd (eq (toString $object.kind) "CustomResourceDefinition"))
      (or (not $.only) (has $object.metadata.name $.only)) }}
      {{- $_ := set $.crds (sha256sum (trim .)) . }}
    {{- else if trim . }}{{ print "\n---" . }}{{ end }}
  {{- end }}
{{- end }}

{{- /* The same for .template of .chart. It runs once for all callers, since it may make a random certificate. */}}
{{- define "crdpack.renderOnce" }}
  {{- if not (hasKey .chart .template) }}
    {{- $split := dict "text" (include .template .chart) "crds" dict "only" .only }}
    {{- $_ := set .chart .template (dict "rest" (include "crdpack.split" $split) "crds" $split.crds) }}
  {{- end }}
  {{- $_ := set . "crds" (get .chart .template).crds }}
  {{- (get .chart .template).rest }}
{{- end }}

{{- /* Stands in for the template .name. Another template that includes it, as for a checksum, gets it whole. */}}
{{- define "crdpack.standIn" }}
  {{- $original := print .chart.Template.BasePath .original }}
  {{- if eq .chart.Template.Name (print .chart.Template.BasePath .name) }}
    {{- include "crdpack.renderOnce" (dict "chart" .chart "template" $original "only" .only) }}
  {{- else }}{{ include $original .chart }}{{ end }}
{{- end }}
