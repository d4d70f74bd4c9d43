{{- /*
The CRD keeper. `crdpack sync` writes this file; do not edit it.

Helm creates the CRDs in crds/ before all else, but never upgrades them, and it deletes one that an earlier
revision rendered as a template. So this template renders each of them whenever this release owns the live CRD,
and stops a release that would lose a CRD or leave one stale. It does nothing where there is no cluster to ask
(helm template, Argo CD), or with --set crdpack.keeper=false.
*/}}
{{- /* Where our CRDs are. */}}
{{- $files := (index .Subcharts "crdpack-crds").Files }}
{{- /* The values that stop upstream installing them. */}}
{{- $switches := dict "upstream.crds.install" false }}
{{- /* The key of upstream's values, if this chart wraps it. */}}
{{- $upstream := "upstream" }}
{{- /* The values that only upstream reads. */}}
{{- $upstreamKeys := list "certificates" "crds" "image" "nameOverride" "replicaCount" "sample" "webhook" }}
{{- /* CRDs that other templates render. */}}
{{- $templated := list }}
{{- /* CRDs in other crds/ files, which Helm never upgrades. */}}
{{- $digests := dict }}

{{- $cluster := dict }}
{{- if ne (toString (.Values.crdpack).keeper) "false" }}
  {{- $cluster = lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "" }}
{{- end }}
{{- if $cluster }}

{{- /* Values: upstream must not install its CRDs as well, and its values must be where it reads them. */}}
{{- range $path, $off := $switches }}
  {{- $value := $.Values }}
  {{- range splitList "." $path }}{{ $value = index (default dict $value) . }}{{ end }}
  {{- if ne (toJson $value) (toJson $off) }}
    {{- fail (printf "%s must be %s, or every CRD is installed twice. Do not set it, and do not use --reuse-values, which drops this chart's defaults. Run `helm get values %s -n %s -o yaml > values.yaml`, %sand upgrade with `--reset-values -f values.yaml`." $path (toJson $off) $.Release.Name $.Release.Namespace (empty $upstream | ternary "" (printf "move upstream's values under `%s:`, " $upstream))) }}
  {{- end }}
{{- end }}
{{- range $key := $upstreamKeys }}
  {{- if hasKey $.Values $key }}
    {{- $read := pick (index $.Values $upstream) $key }}
    {{- if ne (toJson $read) (toJson (mergeOverwrite (deepCopy $read) (pick $.Values $key))) }}
      {{- fail (printf "The value `%s` would be ignored: this chart wraps upstream's, which reads it as `%s.%s`. Run `helm get values %s -n %s -o yaml > values.yaml`, move upstream's values under `%s:`, and upgrade with `--reset-values -f values.yaml`." $key $upstream $key $.Release.Name $.Release.Namespace $upstream) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- /* A CRD of a subchart that is turned off is someone else's to upgrade. */}}
{{- if $digests }}
  {{- $charts := list $ }}
  {{- $shipped := "" }}
  {{- range until 5 }}
    {{- $below := list }}
    {{- range $chart := $charts }}
      {{- range $path, $_ := $chart.Files.Glob "crds/**" }}{{ $shipped = print $shipped ($chart.Files.Get $path) }}{{ end }}
      {{- $below = concat $below (values $chart.Subcharts) }}
    {{- end }}
    {{- $charts = $below }}
  {{- end }}
  {{- range keys $digests }}{{ if not (contains . $shipped) }}{{ $_ := unset $digests . }}{{ end }}{{ end }}
{{- end }}
{{- $absent := ternary (keys $digests | sortAlpha) list .Release.IsUpgrade }}

{{- /* Our CRDs, and the digest of each. */}}
{{- $ours := dict }}
{{- range $path, $_ := $files.Glob "crds/*.yaml" }}
  {{- with regexFind "crdpack.dev/digest: sha256:[0-9a-f]{64}" ($files.Get $path) }}
    {{- $_ := set $ours (base $path | trimSuffix ".yaml") $path }}
    {{- $_ := set $digests (base $path | trimSuffix ".yaml") (trunc -64 .) }}
  {{- end }}
{{- end }}

{{- /* Render those that this release owns, and on an upgrade those that are new. */}}
{{- $render := ternary (deepCopy $ours) dict .Release.IsUpgrade }}
{{- $doomed := list }}
{{- $stale := list }}
{{- range $live := $cluster.items }}
  {{- $name := $live.metadata.name }}
  {{- $absent = without $absent $name }}
  {{- $notes := default dict $live.metadata.annotations }}
  {{- $owner := printf "%s %s/%s" (get (default dict $live.metadata.labels) "app.kubernetes.io/managed-by") (get $notes "meta.helm.sh/release-namespace") (get $notes "meta.helm.sh/release-name") }}
  {{- $owned := eq $owner (printf "Helm %s/%s" $.Release.Namespace $.Release.Name) }}
  {{- if and $owned (hasKey $ours $name) }}
    {{- $_ := set $render $name (get $ours $name) }}
  {{- else }}
    {{- $_ := unset $render $name }}
    {{- if and $owned $.Release.IsUpgrade (ne (get $notes "helm.sh/resource-policy") "keep") (not (has $name $templated)) }}
      {{- $doomed = append $doomed $name }}
    {{- end }}
    {{- with get $digests $name }}
      {{- if not (or (hasSuffix . (get $notes "crdpack.dev/digest")) (eq . (pick $live.spec "names" "scope" "versions" | toRawJson | sha256sum))) }}
        {{- $stale = append $stale $name }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- with $doomed }}
  {{- fail (printf "This upgrade would delete CRDs that the chart no longer renders, and all their custom resources. To keep them, run `kubectl annotate crd %s helm.sh/resource-policy=keep` and upgrade again." (join " " .)) }}
{{- end }}
{{- range $absent }}{{ $stale = append $stale . }}{{ end }}
{{- with $stale }}
  {{- fail (printf "These CRDs are missing or differ from this chart's, and this release cannot upgrade them: %s. Run `crdpack apply %s-%s.tgz --name %s -n %s` with your values, then try again." (join ", " .) $.Chart.Name $.Chart.Version $.Release.Name $.Release.Namespace) }}
{{- end }}
{{- range $path := $render }}
---
{{ $files.Get $path }}
{{- end }}
{{- end }}
