{{- /* Not in crds/, which Helm never upgrades. The CRDs hold the audit log, so no tool may delete them. */}}
{{- if .Values.installCRDs }}
{{- $keep := pick (.Files.Get "generated/keep.yaml" | fromYaml).metadata "labels" "annotations" }}
{{- range $path, $_ := .Files.Glob "generated/crd/*.yaml" }}
---
{{ merge ($.Files.Get $path | fromYaml) (dict "metadata" $keep) | toYaml }}
{{- end }}
{{- end }}
