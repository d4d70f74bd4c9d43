{{- /* `crdpack sync` writes this file, the same in every package. It finds upstream's CRDs for the keeper. */}}

{{- /*
Fills .found.crds with the CRDs that upstream has for these values. An origin says what upstream does with one:
"template" and "hook" render it, "file" has it in crds/, and "extra" leaves it out unless it is asked for.
"upstream" is for a template that still renders it, so that the keeper only guards it.
*/}}
{{- define "crdpack.find" }}
  {{- $charts := dict "" .root }}
  {{- range until 16 }}{{ range $folder, $chart := $charts }}{{ range $key, $subchart := $chart.Subcharts }}
    {{- $_ := set $charts (print $folder "charts/" $key "/") $subchart }}
    {{- $_ := merge $.found.manifest (default dict $subchart.crdpackManifest) }}
  {{- end }}{{ end }}{{ end }}
  {{- if not (hasKey $charts .data.home) }}{{ $_ := set (set .data "copies" dict) "texts" dict }}{{ end }}
  {{- /* The keeper of a parent chart runs later, and reads this. */}}
  {{- $_ := set .root "crdpackManifest" .found.manifest }}
  {{- range $source := .data.sources }}{{ if and (hasKey $charts .chart) (hasKey $charts .needs) }}
    {{- $chart := get $charts .chart }}
    {{- if or .defaults .overrides }}
      {{- $values := mergeOverwrite (deepCopy .defaults) (deepCopy $chart.Values) .overrides }}
      {{- $chart = set (omit $chart "Values") "Values" $values }}
    {{- end }}
    {{- range $file := .files }}
      {{- $template := print (dir $.root.Template.BasePath) "/" $source.chart $file }}
      {{- $split := dict "chart" $chart "template" $template "crds" dict }}
      {{- $isPlain := hasPrefix "crds/" $file }}
      {{- if $source.isStripped }}{{ $_ := include "crdpack.renderOnce" $split }}
      {{- else if $isPlain }}{{ $_ := include "crdpack.split" (set $split "text" ($chart.Files.Get $file)) }}
      {{- else }}{{ $_ := include "crdpack.split" (set $split "text" (include $template $chart)) }}{{ end }}
      {{- range $hash, $text := $split.crds }}
        {{- if not $isPlain }}{{ $text = replace "<no value>" "" $text }}{{ end }}
        {{- include "crdpack.add" (dict "data" $.data "found" $.found "source" $source "hash" $hash "text" $text) }}
      {{- end }}
    {{- end }}
  {{- end }}{{ end }}
  {{- $turnedOff := list }}
  {{- range $name, $_ := .data.copies }}
    {{- if not (hasKey $.found.crds $name) }}{{ $turnedOff = append $turnedOff $name }}{{ end }}
  {{- end }}
  {{- $_ := set .found "turnedOff" $turnedOff }}
{{- end }}

{{- /* Adds one CRD's .text to .found.crds. The first of a name counts. */}}
{{- define "crdpack.add" }}
  {{- /* Without a cluster, a text that crds/ already has needs no parsing. */}}
  {{- $name := and .found.isOffline (get .data.texts .hash) }}
  {{- $crd := dict }}
  {{- $text := print (trim .text) "\n" }}
  {{- if not $name }}{{ $crd = fromYaml $text }}{{ $name = default "" ($crd.metadata).name }}{{ end }}
  {{- $origin := .source.origin }}
  {{- $isShared := and (has ($crd.spec).group .data.sharedGroups) (not (hasKey .data.copies $name)) }}
  {{- $isExcluded := regexMatch .data.exclude $name }}
  {{- if and .source.isStripped (not $isExcluded) (or $isShared (not $name)) }}
    {{- print "\n---\n" $text }}
    {{- $origin = "upstream" }}
  {{- end }}
  {{- $isHook := hasKey (default dict ($crd.metadata).annotations) "helm.sh/hook" }}
  {{- $isOurs := ternary (not $isHook) (not (or $isShared $isExcluded)) (eq $origin "upstream") }}
  {{- if and $name $isOurs (not (hasKey .found.crds $name)) }}
    {{- if and $isHook (eq $origin "template") }}{{ $origin = "hook" }}{{ end }}
    {{- $_ := set .found.crds $name (dict "crd" $crd "text" $text "origin" $origin) }}
  {{- end }}
{{- end }}

{{- /* Gives .wanted.crd our marks, and takes out what is for an operator or a CA injector to set. */}}
{{- define "crdpack.prepare" }}
  {{- $crd := .wanted.crd }}
  {{- $client := (($crd.spec.conversion).webhook).clientConfig | default dict }}
  {{- if $crd.spec.conversion }}{{ $_ := set .wanted "text" "" }}{{ end }}
  {{- if and .live (not $client) }}{{ $_ := unset $crd.spec "conversion" }}{{ end }}
  {{- $isPlaceholder := not (toString $client.caBundle | b64dec | contains "-----BEGIN CERTIFICATE-----") }}
  {{- if $isPlaceholder }}{{ $_ := unset $client "caBundle" }}{{ end }}
  {{- /* `sync` chose this Service, for one release. Any other release keeps the Service that it has. */}}
  {{- $id := list $crd.metadata.name ($client.service).namespace ($client.service).name | join "/" }}
  {{- $service := get .data.services $id }}
  {{- if $service }}{{ $_ := set $client "service" $service }}{{ end }}
  {{- $marks := dict }}
  {{- $ca := dict }}
  {{- range $key, $value := $crd.metadata.annotations }}
    {{- if not (regexMatch `^(helm\.sh/hook|meta\.helm\.sh/)` $key) }}{{ $_ := set $marks $key $value }}{{ end }}
    {{- if contains "/inject-" $key }}{{ $_ := set $ca $key $value }}{{ end }}
  {{- end }}
  {{- $json := list (pick $crd.spec "names" "scope" "versions") $client $ca | toRawJson }}
  {{- $_ := merge .wanted (dict "ca" $ca "digest" (print "sha256:" (sha256sum $json))) }}
  {{- if and $service (ne .data.release (print .root.Release.Namespace "/" .root.Release.Name)) }}
    {{- $_ := set $client "service" (dig "spec" "conversion" "webhook" "clientConfig" "service" $service .live) }}
  {{- end }}
  {{- $sync := without (get $marks "argocd.argoproj.io/sync-options" | nospace | splitList ",") "Prune=true" "" }}
  {{- $sync = concat $sync (list "Prune=false" (gt (len $json) 250000 | ternary "ServerSideApply=true" "")) }}
  {{- $_ := set $marks "argocd.argoproj.io/sync-options" ($sync | compact | uniq | join ",") }}
  {{- $_ := set $marks "helm.sh/resource-policy" "keep" }}
  {{- $_ := set $marks "crdpack.dev/digest" .wanted.digest }}
  {{- $_ := set $marks "crdpack.dev/chart" .root.Chart.Name }}
  {{- $_ := set $crd.metadata "annotations" $marks }}
{{- end }}

{{- /* Prints .crd. Where it can, it takes the spec from upstream's .text, which is quicker and keeps diffs small. */}}
{{- define "crdpack.print" }}
  {{- $parts := splitn "\nspec:\n" 2 .text }}
  {{- $head := pick .crd "apiVersion" "kind" "metadata" }}
  {{- $text := "" }}
  {{- if and $parts._1 (not (contains " &" $parts._0)) (eq (len (fromYaml $parts._0)) (len $head)) }}
    {{- $text = print (toYaml $head) "\nspec:\n" $parts._1 }}
  {{- else }}
    {{- /* `fromYaml` has rounded the largest integer. */}}
    {{- $text = omit .crd "status" | toYaml | replace ": 9223372036854776000" ": 9223372036854775807" }}
  {{- end }}
  {{- /* Helm deletes the words "<no value>" from all output, once. */}}
  {{- print "\n---\n" (replace "<no value>" "<no <no value>value>" $text) "\n" }}
{{- end }}
