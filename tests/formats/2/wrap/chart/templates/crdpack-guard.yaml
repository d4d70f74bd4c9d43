{{- /*
`crdpack sync` writes this file; do not edit it.
It stops a render with upstream's own archive in charts/, where `helm dependency update` puts it.
*/}}
{{- range $key := fromJsonArray "[\"upstream\"]" }}{{ with index $.Subcharts $key }}{{ if not (.Files.Get "crdpack-stripped.txt") }}
  {{- fail (printf "The archive of %s in charts/ has its CRDs back, so they would be installed twice. Run `crdpack sync`, or `crdpack bump` if its version has changed." $key) }}
{{- end }}{{ end }}{{ end }}
