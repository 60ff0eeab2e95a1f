{{- /* The roles and webhooks of config/rbac and config/webhook, moved to the release's namespace. */}}
{{- range $path, $_ := .Files.Glob "generated/{rbac,webhook}/*.yaml" }}
{{- $text := $.Files.Get $path | replace "\r\n" "\n" }}
{{- $text = replace "namespace: countersign" (printf "namespace: %q" $.Release.Namespace) $text }}
{{- $text = replace "serviceaccount:countersign:" (printf "serviceaccount:%s:" $.Release.Namespace) $text }}
{{- $text = replace "values: [countersign]" (printf "values: [%q]" $.Release.Namespace) $text }}
{{- range splitList "\n---\n" $text }}
{{- $object := fromYaml . }}
{{- if and (eq $object.kind "ServiceAccount") $.Values.serviceAccountAnnotations }}
{{- $_ := set $object.metadata "annotations" $.Values.serviceAccountAnnotations }}
{{- end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
{{- with .Values.targets }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: countersign-chart-targets
  labels:
    countersign.dev/aggregate-to-controller: "true"
rules: {{- toYaml . | nindent 2 }}
{{- end }}
