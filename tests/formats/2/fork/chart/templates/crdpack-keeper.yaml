{{- /*
The CRD keeper. `crdpack sync` writes this file; do not edit it.

Helm creates the CRDs in crds/ first, but never upgrades them, and it deletes a CRD that leaves a release's manifest.
So this template renders them as ordinary objects, and stops an upgrade that would delete one. It does nothing
without a cluster (helm template, Argo CD), or with --set crdpack.keeper=false.
*/}}
{{- $facts := fromJson `{
  "name": "widget-operator",
  "version": "0.2.0",
  "home": "",
  "switches": {
    "crds.install": false
  },
  "upstream": "",
  "upstreamKeys": [],
  "templates": {
    "": [
      "templates/crds/gadgets.yaml",
      "templates/crds/widgets.yaml"
    ]
  },
  "watched": {},
  "excluded": [],
  "groups": [
    "example.com"
  ]
}` }}
{{- $settings := default dict .Values.crdpack }}
{{- $api := "apiextensions.k8s.io/v1" }}
{{- $kind := "CustomResourceDefinition" }}
{{- $release := printf "%s/%s" .Release.Namespace .Release.Name }}

{{- /* A template cannot read the previous manifest, so each revision records its CRDs in a ConfigMap. */}}
{{- $recordName := printf "crdpack.%s.%s" .Release.Name (regexReplaceAll "[^a-z0-9]+" (lower .Chart.Name) "-" | trimAll "-") }}
{{- $record := dict }}
{{- $isOn := ne (toString $settings.keeper) "false" }}
{{- if $isOn }}{{ $record = lookup "v1" "ConfigMap" .Release.Namespace $recordName }}{{ end }}
{{- if and $isOn (or $record (lookup "v1" "ConfigMap" .Release.Namespace "")) }}

{{- /* 1. Upstream must not install its CRDs as well, and its values must be where it reads them. */}}
{{- $getValues := printf "Run `helm get values %s -n %s -o yaml > values.yaml`, %sand upgrade with `--reset-values -f values.yaml`." .Release.Name .Release.Namespace (empty $facts.upstream | ternary "" (printf "move upstream's values under `%s:`, " $facts.upstream)) }}
{{- range $path, $off := $facts.switches }}
  {{- $value := $.Values }}
  {{- range splitList "." $path }}{{ $value = index (default dict $value) . }}{{ end }}
  {{- if ne (toJson $value) (toJson $off) }}
    {{- fail (printf "%s must be %s, or every CRD is installed twice. Do not set it, and do not use --reuse-values, which drops this chart's defaults. %s" $path (toJson $off) $getValues) }}
  {{- end }}
{{- end }}
{{- range $key := $facts.upstreamKeys }}
  {{- $read := pick (index $.Values $facts.upstream) $key }}
  {{- if ne (toJson $read) (toJson (mergeOverwrite (deepCopy $read) (pick $.Values $key))) }}
    {{- fail (printf "The value `%s` would be ignored: this chart wraps upstream's, which reads it as `%s.%s`. %s" $key $facts.upstream $key $getValues) }}
  {{- end }}
{{- end }}

{{- /* 2. The chart's CRDs: ours, those in upstream's own crds/, and those that other templates render now. */}}
{{- $charts := dict "" $ }}
{{- range until 5 }}{{ range $folder, $chart := $charts }}{{ range $key, $subchart := $chart.Subcharts }}
  {{- $_ := set $charts (printf "%scharts/%s/" $folder $key) $subchart }}
{{- end }}{{ end }}{{ end }}
{{- $crds := dict }}
{{- $files := (get $charts $facts.home).Files }}
{{- range $path, $_ := $files.Glob "crds/*.yaml" }}
  {{- with regexFind "crdpack.dev/digest: sha256:[0-9a-f]{64}" ($files.Get $path) }}
    {{- $_ := set $crds (base $path | trimSuffix ".yaml") (dict "isOurs" true "chart" $facts.home "file" $path "digest" (trunc -64 .)) }}
  {{- end }}
{{- end }}
{{- range $name, $crd := $facts.watched }}{{ if hasKey $charts $crd.chart }}{{ $_ := set $crds $name $crd }}{{ end }}{{ end }}
{{- $manifest := dict }}
{{- range $folder, $paths := $facts.templates }}{{ with $chart := get $charts $folder }}{{ range $paths }}
  {{- range regexSplit "(?m)^---" (include (printf "%s/%s%s" (dir $.Template.BasePath) $folder .) $chart) -1 }}{{ if contains $kind . }}
    {{- $document := fromYaml . }}
    {{- range default (list $document) $document.items }}
      {{- if and (eq (toString .kind) $kind) (not (hasKey (default dict .metadata.annotations) "helm.sh/hook")) }}{{ $_ := set $manifest .metadata.name "" }}{{ end }}
    {{- end }}
  {{- end }}{{ end }}
{{- end }}{{ end }}{{ end }}

{{- /* 3. Compare each with the live CRD. */}}
{{- $isLive := dict }}
{{- $unowned := dict }}
{{- $adopt := and .Release.IsUpgrade (not (empty $record)) }}
{{- $wasPackage := false }}
{{- $stale := list }}
{{- range $name, $crd := $crds }}
  {{- $live := lookup $api $kind "" $name }}
  {{- $text := (get $charts $crd.chart).Files.Get $crd.file }}
  {{- $marks := merge dict (dig "metadata" "annotations" dict $live) (dig "metadata" "labels" dict $live) }}
  {{- $digest := pick (default dict $live.spec) "names" "scope" "versions" | toRawJson | sha256sum }}
  {{- $differs := not (or (eq $digest $crd.digest) (hasSuffix $crd.digest (get $marks "crdpack.dev/digest"))) }}

  {{- /* The release that it names is its owner only if that is installed. Flux may keep a release's records elsewhere. */}}
  {{- $owner := printf "%s/%s" (get $marks "meta.helm.sh/release-namespace") (get $marks "meta.helm.sh/release-name") }}
  {{- if not (or (has $owner (list $release "/")) (hasKey $isLive $owner)) }}
    {{- $latest := dict "version" "0" "status" "uninstalled" }}
    {{- range list "Secret" "ConfigMap" }}{{ range (lookup "v1" . (dir $owner) "").items }}{{ with .metadata.labels }}
      {{- if and (eq (get . "owner") "helm") (eq (get . "name") (base $owner)) (gt (int .version) (int $latest.version)) }}{{ $latest = . }}{{ end }}
    {{- end }}{{ end }}{{ end }}
    {{- range $flux := list "helm.toolkit.fluxcd.io/v2" "helm.toolkit.fluxcd.io/v2beta2" }}
      {{- if and (get $marks "helm.toolkit.fluxcd.io/name") ($.Capabilities.APIVersions.Has $flux) }}
        {{- with lookup $flux "HelmRelease" (get $marks "helm.toolkit.fluxcd.io/namespace") (get $marks "helm.toolkit.fluxcd.io/name") | dig "status" "history" list | first }}
          {{- if eq (printf "%s/%s" .namespace .name) $owner }}{{ $latest = . }}{{ end }}
        {{- end }}
      {{- end }}
    {{- end }}
    {{- $_ := set $isLive $owner (ne $latest.status "uninstalled") }}
  {{- end }}

  {{- /* Is it newer than ours? The first pair of versions that differ decides; without one, its having more fields. */}}
  {{- $order := 0 }}
  {{- if and $live (ne $digest $crd.digest) (ne (toString $settings.allowDowngrade) "true") }}
    {{- $ours := dict }}
    {{- range regexSplit "(?m)^---" $text -1 }}{{ with fromYaml . }}{{ if eq (dig "metadata" "name" "" .) $name }}{{ $ours = . }}{{ end }}{{ end }}{{ end }}
    {{- $pairs := list }}
    {{- range $key, $version := merge dict (default dict ($ours.metadata).annotations) (default dict ($ours.metadata).labels) }}
      {{- if and (hasSuffix "version" $key) (not (hasPrefix "controller-gen." $key)) }}{{ $pairs = append $pairs (list (get $marks $key) $version) }}{{ end }}
    {{- end }}
    {{- $stamp := get $marks "helm.sh/chart" }}
    {{- with get $marks "crdpack.dev/chart" }}{{ $stamp = hasSuffix $digest (get $marks "crdpack.dev/digest") | ternary . "" }}{{ end }}
    {{- $semver := `^v?\d+(\.\d+){1,2}(-[a-z]+(\.(0|[1-9]\d*))?)?` }}
    {{- range append $pairs (list (trimPrefix (print $facts.name "-") $stamp) $facts.version) }}
      {{- $theirs := regexFind $semver (toString (first .)) }}
      {{- $mine := regexFind $semver (toString (last .)) }}
      {{- if and $theirs $mine (eq $order 0) }}{{ $order = (semver $theirs).Compare (semver $mine) }}{{ end }}
    {{- end }}
    {{- if and $ours (eq $order 0) }}
      {{- $extra := dict }}
      {{- range regexFindAll `"[\w-]+":\{"|"name":"v\d\w*"` (toRawJson $live.spec.versions) -1 }}{{ $_ := set $extra . (add (get $extra .) 1) }}{{ end }}
      {{- range regexFindAll `"[\w-]+":\{"|"name":"v\d\w*"` (toRawJson $ours.spec.versions) -1 }}{{ $_ := set $extra . (sub (get $extra .) 1) }}{{ end }}
      {{- range $extra }}{{ if lt . 0 }}{{ $order = -1 }}{{ else if and (gt . 0) (eq $order 0) }}{{ $order = 1 }}{{ end }}{{ end }}
    {{- end }}
  {{- end }}

  {{- if or (not $crd.isOurs) (get $isLive $owner) }}
    {{- if and $differs (lt $order 1) (or $live $.Release.IsUpgrade) }}{{ $stale = append $stale $name }}{{ end }}
  {{- else if or $live $.Release.IsUpgrade }}
    {{- if gt $order 0 }}
      {{- /* It stays in the manifest as it is, but for an injected caBundle. */}}
      {{- if not (contains "caBundle:" $text) }}{{ $_ := unset (dig "conversion" "webhook" "clientConfig" dict $live.spec) "caBundle" }}{{ end }}
      {{- $annotations := omit (default dict $live.metadata.annotations) "kubectl.kubernetes.io/last-applied-configuration" "meta.helm.sh/release-name" "meta.helm.sh/release-namespace" }}
      {{- $metadata := dict "name" $name "labels" (default dict $live.metadata.labels) "annotations" (set $annotations "helm.sh/resource-policy" "keep") }}
      {{- $text = toYaml (dict "apiVersion" $api "kind" $kind "metadata" $metadata "spec" $live.spec) }}
    {{- else }}
      {{- $line := print "crdpack.dev/digest: sha256:" $crd.digest }}
      {{- $text = replace $line (printf "%s\n    crdpack.dev/chart: %q" $line (print $facts.name "-" $facts.version)) $text }}
    {{- end }}
    {{- $isPackaged := and (hasKey $marks "crdpack.dev/digest") (eq (get $marks "helm.sh/resource-policy") "keep") }}
    {{- if or (not $live) (eq $owner $release) }}
      {{- $_ := set $manifest $name $text }}
      {{- /* Only the first keeper's marks show that the move is past: Flux and `crdpack apply` write today's before it. */}}
      {{- if and $isPackaged (not (pick $marks "crdpack.dev/keeper" "crdpack.dev/chart")) }}{{ $wasPackage = true }}{{ end }}
    {{- else }}
      {{- $_ := set $unowned $name $text }}
      {{- if or (and $differs (lt $order 1)) (and $.Release.IsUpgrade (not $isPackaged)) }}{{ $adopt = true }}{{ end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- /* Helm asks for --take-ownership before it adopts one. They go together, so that it asks only once. */}}
{{- if $adopt }}{{ $manifest = merge $manifest $unowned }}{{ end }}

{{- /* 4. Helm deletes each CRD that the previous manifest has and this one lacks, unless the live one has `keep`. */}}
{{- $previous := list }}
{{- if and .Release.IsUpgrade $record }}
  {{- $previous = fromJsonArray $record.data.crds }}
  {{- $status := lookup "v1" "Secret" .Release.Namespace (printf "sh.helm.release.v1.%s.v%s" .Release.Name $record.data.revision) | dig "metadata" "labels" "status" "" }}
  {{- /* After a failed upgrade, Helm compares with the revision before it. */}}
  {{- if not (has $status (list "deployed" "superseded")) }}{{ $previous = concat $previous (fromJsonArray $record.data.dropped) }}{{ end }}
{{- else if .Release.IsUpgrade }}
  {{- /* The move from upstream's chart. A CRD that someone has replaced or taken no longer names this release. */}}
  {{- if not $wasPackage }}{{ range $name, $crd := $crds }}{{ if $crd.isOurs }}{{ $previous = append $previous $name }}{{ end }}{{ end }}{{ end }}
  {{- if not (contains "/charts/" .Template.BasePath) }}
    {{- if not $wasPackage }}{{ $previous = concat $previous $facts.excluded }}{{ end }}
    {{- range (lookup $api $kind "" "").items }}
      {{- $owner := printf "%s/%s" (dig "annotations" "meta.helm.sh/release-namespace" "" .metadata) (dig "annotations" "meta.helm.sh/release-name" "" .metadata) }}
      {{- if or (eq $owner $release) (and (not $wasPackage) (has .spec.group $facts.groups)) }}{{ $previous = append $previous .metadata.name }}{{ end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- $dropped := list }}
{{- $doomed := list }}
{{- range $name := $previous | uniq | sortAlpha }}{{ if not (hasKey $manifest $name) }}{{ with lookup $api $kind "" $name }}
  {{- $dropped = append $dropped $name }}
  {{- if ne (dig "metadata" "annotations" "helm.sh/resource-policy" "" .) "keep" }}{{ $doomed = append $doomed $name }}{{ end }}
{{- end }}{{ end }}{{ end }}
{{- with $doomed }}
  {{- fail (printf "This upgrade would delete CRDs that the release no longer renders, and all their custom resources. To keep them, run `kubectl annotate crd %s helm.sh/resource-policy=keep --overwrite` and upgrade again." (join " " .)) }}
{{- end }}
{{- if and $stale (ne (toString $settings.allowStale) "true") }}
  {{- fail (printf "These CRDs are missing or differ from this chart's, and this release cannot upgrade them: %s. If another release owns them, upgrade that first. If they are in upstream's crds/, have the package's maintainer set `crds.strip`, or apply them first, with `crdpack apply %s-%s.tgz --name %s -n %s` or Flux's `upgrade.crds: CreateReplace`. To go on with the CRDs as they are, set crdpack.allowStale=true." (join ", " $stale) .Chart.Name .Chart.Version .Release.Name .Release.Namespace) }}
{{- end }}

{{- /* 5. Render. Helm deletes the words "<no value>" from all output once, so they are wrapped around a copy. */}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $recordName }}
  namespace: {{ quote .Release.Namespace }}
data:
  revision: {{ quote .Release.Revision }}
  crds: {{ keys $manifest | sortAlpha | toJson | quote }}
  dropped: {{ toJson $dropped | quote }}
{{- range $manifest }}{{ with . }}
---
{{ regexReplaceAll `\A---\s*` . "" | replace "<no value>" "<no <no value>value>" }}
{{- end }}{{ end }}
{{- end }}
