{{- /*
The CRD keeper. `crdpack sync` writes this file, the same in every package. Its data is in _crdpack-data.yaml.

Helm creates the CRDs in crds/ first, but never upgrades them. So the keeper renders upstream's own CRDs for this
release's values, with `helm.sh/resource-policy: keep`, and stops an upgrade that would lose stored data.

It reads:  its CRDs and its record, by name; all CRDs, once, in the move from upstream's chart; the objects of a kind
           whose CRD drops a field. It reads no Secret, and its helpers in _crdpack-*.tpl read nothing.
It writes: those CRDs, and the record: a ConfigMap of their names, since a template cannot read the last manifest.
*/}}

{{- /* Stops if .crd, in place of .live, would drop a stored version, or a field that a stored object has. */}}
{{- define "crdpack.guard" }}
  {{- $name := .crd.metadata.name }}
  {{- $versions := dict }}
  {{- range .crd.spec.versions }}{{ $_ := set $versions .name . }}{{ end }}
  {{- range (.live.status).storedVersions }}
    {{- if not (hasKey $versions .) }}
      {{- fail (cat "The CRD" $name "drops" . "in which objects may be stored. The API server refuses that, even with"
        "crdpack.allowDataLoss. `crdpack preflight` gives the commands that move them to a newer version.") }}
    {{- end }}
  {{- end }}
  {{- $old := dict }}
  {{- range .live.spec.versions }}{{ if and .served (or .storage (not $old)) }}{{ $old = . }}{{ end }}{{ end }}
  {{- /* Without a webhook, the next write also prunes an object to the new storage version. */}}
  {{- $converts := or (.crd.spec.conversion).webhook .live.spec.conversion.webhook }}
  {{- $places := dict }}
  {{- range $versions }}
    {{- if and $old (or (eq .name $old.name) (and .storage (not $converts))) }}
      {{- include "crdpack.narrowed" (dict "old" $old.schema.openAPIV3Schema "new" (.schema).openAPIV3Schema
        "path" list "places" $places) }}
    {{- end }}
  {{- end }}
  {{- if $places }}
    {{- range $object := (lookup (print .live.spec.group "/" $old.name) .live.spec.names.kind "" "").items }}
      {{- range $places }}{{ with include "crdpack.lost" (dict "value" $object "path" .path "place" .) }}
        {{- $id := list $object.metadata.namespace $object.metadata.name | compact | join "/" }}
        {{- fail (cat $object.kind $id "would lose" (trim .) "because the new CRD" $name "lacks it. Remove it from"
          "the object, or take a chart that has it. To accept the loss, set crdpack.allowDataLoss=true.") }}
      {{- end }}{{ end }}
    {{- end }}
  {{- end }}
{{- end }}

{{- /* Prints namespace/name of the release that a CRD names. */}}
{{- define "crdpack.owner" }}
  {{- $marks := default dict .metadata.annotations }}
  {{- get $marks "meta.helm.sh/release-namespace" }}/{{ get $marks "meta.helm.sh/release-name" }}
{{- end }}

{{- $api := "apiextensions.k8s.io/v1" }}
{{- $data := include (print .Template.BasePath "/_crdpack-data.yaml") . | fromJson }}
{{- $settings := default dict .Values.crdpack }}
{{- $release := print .Release.Namespace "/" .Release.Name }}
{{- /* Only without a cluster does Helm claim this API, which Kubernetes 1.16 removed. */}}
{{- $hasCluster := not (.Capabilities.APIVersions.Has "apps/v1beta1") }}
{{- $isOn := ne (toString $settings.keeper) "false" }}
{{- $rendersAll := eq (toString $settings.templateCrds) "true" }}
{{- $chart := (splitn "/" 2 (dir .Template.BasePath))._1 | default .Chart.Name | lower }}
{{- $recordName := print "crdpack." .Release.Name "." (regexReplaceAll "[^a-z0-9]+" $chart "-" | trimAll "-") }}
{{- $record := and $hasCluster .Release.IsUpgrade (lookup "v1" "ConfigMap" .Release.Namespace $recordName).data }}
{{- $isMove := and $hasCluster .Release.IsUpgrade (not $record) }}
{{- $record = merge (default dict $record) (dict "crds" "[]" "dropped" "[]" "digests" "{}") }}
{{- if and $isOn $isMove $data.wrapper }}{{ include "crdpack.checkValues" (list . $data.wrapper) }}{{ end }}

{{- /* 1. Render each of upstream's CRDs that the release owns. Leave any other alone, unless it must change. */}}
{{- $found := dict "crds" dict "manifest" dict "isOffline" (not (or $hasCluster $rendersAll)) }}
{{- include "crdpack.find" (dict "root" . "data" $data "found" $found) }}
{{- $digests := dict }}
{{- $leftOld := list }}
{{- range $name, $wanted := $found.crds }}{{ with $crd := $wanted.crd }}
  {{- $live := and $hasCluster $isOn (lookup $api "CustomResourceDefinition" "" $name) | default dict }}
  {{- include "crdpack.prepare" (dict "root" $ "data" $data "wanted" $wanted "live" $live) }}
  {{- $_ := set $digests $name $wanted.digest }}
  {{- $copy := get $data.copies $name }}
  {{- $isTemplate := eq $wanted.origin "template" }}
  {{- $renders := true }}
  {{- if eq $wanted.origin "upstream" }}
  {{- else if not (and $hasCluster $isOn) }}
    {{- $isMissing := and (ne $wanted.origin "file") (ne $wanted.digest $copy) }}
    {{- $renders = or $isMissing $rendersAll (and $isTemplate $isMove) }}
  {{- else if not $live }}
    {{- $renders = or $.Release.IsUpgrade $isTemplate (eq $wanted.origin "hook") }}
  {{- else if ne (include "crdpack.owner" $live) $release }}
    {{- $marks := default dict $live.metadata.annotations }}
    {{- $written := get $marks "crdpack.dev/digest" }}
    {{- $cameFromUs := and $written (has $written (list $copy (get (fromJson $record.digests) $name))) }}
    {{- $mustChange := or (and $cameFromUs (ne $written $wanted.digest)) (include "crdpack.differs"
      (dict "ours" (dict "spec" $crd.spec "ca" $wanted.ca) "live" (dict "spec" $live.spec "ca" $marks) "key" "")) }}
    {{- $mayBeDeleted := and $isTemplate $isMove (ne (get $marks "helm.sh/resource-policy") "keep") }}
    {{- $renders = or $mustChange $mayBeDeleted (has $name (fromJsonArray $record.crds)) }}
    {{- /* Our files in crds/ name a release too, but only a release that renders a CRD adds crdpack.dev/chart. */}}
    {{- $isFromFile := and $written (not (hasKey $marks "crdpack.dev/chart")) }}
    {{- if not (or $isTemplate $isFromFile (eq (include "crdpack.owner" $live) "/")) }}
      {{- $renders = false }}
      {{- if $mustChange }}{{ $leftOld = append $leftOld $name }}{{ end }}
    {{- end }}
  {{- end }}
  {{- if $renders }}
    {{- $_ := set $found.manifest $name true }}
    {{- if and $live (ne (toString $settings.allowDataLoss) "true") }}
      {{- include "crdpack.guard" (dict "crd" $crd "live" $live) }}
    {{- end }}
    {{- if ne $wanted.origin "upstream" }}{{ include "crdpack.print" $wanted }}{{ end }}
  {{- end }}
{{- end }}{{ end }}

{{- /* 2. Without a cluster, whatever applies crds/ would write the CRDs that the values turn off. */}}
{{- if and $isOn $found.isOffline $found.turnedOff }}
  {{- fail (cat "These values turn off CRDs that are in crds/:" (join " " $found.turnedOff) "- leave crds/ out, with"
    "Argo CD's `skipCrds: true` or without --include-crds, and set crdpack.templateCrds=true.") }}
{{- end }}

{{- /* 3. Helm deletes a CRD that leaves the manifest, unless the live one has `keep`. */}}
{{- if $hasCluster }}
  {{- /* Helm compares with the last revision that succeeded, so a CRD that has left stays on record. */}}
  {{- $previous := concat (fromJsonArray $record.crds) (fromJsonArray $record.dropped) }}
  {{- if and $isOn $isMove (not (contains "/charts/" .Template.BasePath)) }}
    {{- range (lookup $api "CustomResourceDefinition" "" "").items }}
      {{- $name := .metadata.name }}
      {{- $owner := include "crdpack.owner" . }}
      {{- /* `kubectl replace` wipes a CRD's owner, but not the fact that Helm wrote it. */}}
      {{- $mayBeOurs := and (eq $owner "/") (has .spec.group $data.templatedGroups)
        (not (has $name $data.plainCrds)) (contains `"manager":"helm` (toJson .metadata.managedFields)) }}
      {{- if or (eq $owner $release) $mayBeOurs (has $name $data.excludedTemplates) }}
        {{- $previous = append $previous $name }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- $dropped := list }}
  {{- $doomed := list }}
  {{- range $name := $previous | uniq | sortAlpha }}{{ if not (hasKey $found.manifest $name) }}
    {{- $dropped = append $dropped $name }}
    {{- $live := and $isOn (lookup $api "CustomResourceDefinition" "" $name) }}
    {{- if and $live (ne (get (default dict $live.metadata.annotations) "helm.sh/resource-policy") "keep") }}
      {{- $doomed = append $doomed $name }}
    {{- end }}
  {{- end }}{{ end }}
  {{- if $doomed }}
    {{- fail (cat "This upgrade would delete CRDs that the release no longer renders, with all their objects. To keep"
      "them, run `kubectl annotate crd" (join " " $doomed) "helm.sh/resource-policy=keep --overwrite` and retry.") }}
  {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ quote $recordName }}
  namespace: {{ quote .Release.Namespace }}
data:
  crds: {{ keys $found.manifest | sortAlpha | toJson | quote }}
  dropped: {{ toJson $dropped | quote }}
  digests: {{ toJson $digests | quote }}
  leftToAnotherRelease: {{ toJson $leftOld | quote }}
{{- end }}
