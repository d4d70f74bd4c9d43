{{- /*
`crdpack sync` writes this file. To change what it renders, edit @HIDDEN@.
It renders that template without the CRDs that the package has in crds/, and protects those that must stay.
*/}}
{{- $edit := fromJson @EDIT@ }}
{{- range regexSplit "(?m)^---" (include (print .Template.BasePath @PATH@) .) -1 }}
  {{- $text := . }}
  {{- if contains "CustomResourceDefinition" $text }}
    {{- $document := fromYaml $text }}
    {{- $objects := list }}
    {{- $isEdited := false }}
    {{- range default (list $document) $document.items }}
      {{- $name := eq (toString .kind) "CustomResourceDefinition" | ternary (dig "metadata" "name" "" .) "" }}
      {{- if hasKey $edit.protected $name }}
        {{- $marks := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" (get $edit.protected $name) }}
        {{- $_ := set .metadata "annotations" (merge $marks (default dict .metadata.annotations)) }}
        {{- $isEdited = true }}
      {{- end }}
      {{- if has $name $edit.removed }}{{ $isEdited = true }}{{ else }}{{ $objects = append $objects . }}{{ end }}
    {{- end }}
    {{- if $isEdited }}
      {{- $text = "" }}
      {{- range $objects }}{{ $text = print $text (empty $text | ternary "" "\n---\n") (toYaml .) }}{{ end }}
    {{- end }}
  {{- end }}
  {{- if trim $text }}
---
{{ trim $text }}
  {{- end }}
{{- end }}
