{{- /* `crdpack sync` writes this file, the same in every package. It compares schemas for crdpack-keeper.yaml. */}}

{{- /* Prints something unless .live has all that .ours has. It may have more fields, and other descriptions. */}}
{{- define "crdpack.differs" }}
  {{- if deepEqual .ours .live }}
  {{- else if and (kindIs "map" .ours) (kindIs "map" .live) }}
    {{- $areFields := eq .key "properties" }}
    {{- $mayHaveMore := or $areFields (not .inList) }}
    {{- range $key := ternary (keys .ours) (keys .ours .live | uniq) $mayHaveMore }}
      {{- /* The API server leaves out most empty values. */}}
      {{- $counts := or (index $.ours $key) (hasKey $.live $key) (regexMatch "^(default|min|max|status)" $key) }}
      {{- if or $areFields (and $counts (ne $key "description")) }}
        {{- include "crdpack.differs" (dict "ours" (index $.ours $key) "live" (index $.live $key)
          "key" (ternary "" $key $areFields) "inList" $.inList) }}
      {{- end }}
    {{- end }}
  {{- else if and (kindIs "slice" .ours) (kindIs "slice" .live) (eq (len .ours) (len .live)) }}
    {{- range $index, $ours := .ours }}
      {{- include "crdpack.differs" (dict "ours" $ours "live" (index $.live $index) "key" "" "inList" true) }}
    {{- end }}
  {{- else if ne (toJson .ours) (toJson .live) }}differs{{ end }}
{{- end }}

{{- /* Adds to .places each object of the schema .old where .new takes fewer fields. `*` in a path is any item. */}}
{{- define "crdpack.narrowed" }}
  {{- $open := "x-kubernetes-preserve-unknown-fields" }}
  {{- if and (kindIs "map" .old) (kindIs "map" .new) (not (deepEqual .old .new)) }}
    {{- $ignored := empty .path | ternary (list "apiVersion" "kind" "metadata" "status") list }}
    {{- $old := default dict .old.properties }}
    {{- $new := default dict .new.properties }}
    {{- $any := or .old.additionalProperties (and (get .old $open) (dict $open true)) }}
    {{- $isClosed := not (or .new.additionalProperties .new.items (get .new $open)) }}
    {{- $below := dict "*" (list (or .old.items $any) (or .new.items .new.additionalProperties)) }}
    {{- $dropsAny := and $isClosed $any }}
    {{- range $key := keys $old $new }}{{ if not (has $key $ignored) }}
      {{- if or (hasKey $new $key) (not $isClosed) }}
        {{- $_ := set $below $key (list (or (get $old $key) $any) (or (get $new $key) $.new.additionalProperties)) }}
      {{- else if eq (toJson (get $old $key).default) "{}" }}
        {{- /* The server made this object from its default, so only what is in it can be lost. */}}
        {{- $_ := set $below $key (list (get $old $key) dict) }}
      {{- else }}{{ $dropsAny = true }}{{ end }}
    {{- end }}{{ end }}
    {{- if $dropsAny }}
      {{- $place := dict "path" .path "old" $old "kept" (concat $ignored (keys $below)) }}
      {{- $_ := set .places (toJson (omit $place "old")) $place }}
    {{- end }}
    {{- range $key, $pair := $below }}
      {{- include "crdpack.narrowed" (dict "old" (first $pair) "new" (last $pair) "path" (append $.path $key)
        "places" $.places) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- /* Prints each field below .value that .place no longer takes, unless it holds only its old default. */}}
{{- define "crdpack.lost" }}
  {{- if or (kindIs "map" .value) (and .path (kindIs "slice" .value)) }}{{ range $key, $value := .value }}
    {{- if $.path }}
      {{- if has (first $.path) (list "*" $key) }}
        {{- include "crdpack.lost" (dict "value" $value "path" (rest $.path) "place" $.place) }}
      {{- end }}
    {{- else if and (not (has $key $.place.kept)) (ne (toJson $value) (toJson (index $.place.old $key).default)) }}
      {{- append $.place.path $key | join "." | print " " }}
    {{- end }}
  {{- end }}{{ end }}
{{- end }}
