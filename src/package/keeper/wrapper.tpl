{{- /* `crdpack sync` writes this file, the same in every new wrapper. crdpack-keeper.yaml calls it for the move. */}}

{{- /* Stops if a value that upstream's chart took would now be ignored, since that can delete a volume. */}}
{{- define "crdpack.checkValues" }}
  {{- $values := (first .).Values }}
  {{- $release := (first .).Release }}
  {{- $key := (last .).key }}
  {{- $upstream := default dict (get $values $key) }}
  {{- $advice := printf "Run `helm get values %s -n %s -o yaml > values.yaml`, move upstream's values under `%s:`,"
    $release.Name $release.Namespace $key }}
  {{- $advice = cat $advice "but for `global` and `tags`, and upgrade with `--reset-values -f values.yaml`." }}
  {{- range $name, $value := $values }}
    {{- $read := pick $upstream $name }}
    {{- $meant := mergeOverwrite (deepCopy $read) (dict $name $value) }}
    {{- if not (or (has $name (last $).ownKeys) (kindIs "invalid" $value) (eq (toJson $read) (toJson $meant))) }}
      {{- fail (printf "The value `%s` would be ignored: this chart wraps upstream's, which reads it as `%s.%s`. %s"
        $name $key $name $advice) }}
    {{- end }}
  {{- end }}
  {{- range $tag, $default := (last .).tags }}
    {{- $meant := index (default dict $upstream.tags) $tag }}
    {{- if and (kindIs "bool" $meant) (ne $meant $default) (not (hasKey (default dict $values.tags) $tag)) }}
      {{- fail (printf "The value `%s.tags.%s` would be ignored: Helm reads it as `tags.%s`." $key $tag $tag) }}
    {{- end }}
  {{- end }}
  {{- if and (last .).needsName (not $upstream.nameOverride) }}
    {{- fail (printf "`%s.nameOverride` is empty, so the alias `%s` would rename objects. Do not set it. %s"
      $key $key $advice) }}
  {{- end }}
{{- end }}
