{{- /*
`crdpack sync` writes this file; do not edit it.
It stops a render with upstream's own archive in charts/, where `helm dependency update` puts it.
Helm runs templates from z to a, so this one runs before the keeper, which would fail with no advice.
*/}}
{{- range $key := fromJsonArray @KEYS@ }}{{ with index $.Subcharts $key }}{{ if not (.Files.Get "@MARKER@") }}
  {{- fail (printf "The archive of %s in charts/ has its CRDs back, so they would be installed twice. Run `crdpack sync`, or `crdpack bump` if its version has changed." $key) }}
{{- end }}{{ end }}{{ end }}
