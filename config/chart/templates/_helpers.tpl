{{/* Names are fixed: the server knows its own objects by them, and a cluster has one installation. */}}
{{- define "countersign.metadata" -}}
name: countersign
namespace: {{ .Release.Namespace | quote }}
labels: {app.kubernetes.io/name: countersign}
{{- end }}

{{/* One flag. Helm reads numbers as floats, and would print a GitHub App's id as 1.234567e+06. */}}
{{- define "countersign.flag" -}}
{{- $value := index . 1 }}
{{- printf "--%s=%v" (index . 0) (kindIs "float64" $value | ternary (int64 $value) $value) | toJson }}
{{- end }}

{{/* helm upgrade --reuse-values takes the old chart's defaults, which may lack this one. */}}
{{- define "countersign.webhookPort" -}}
{{- .Values.webhookPort | default 10250 | int }}
{{- end }}

{{- define "countersign.args" -}}
{{- $member := eq (get .Values.settings "fleet-role") "member" }}
{{- range $member | ternary (list "cluster-name" "fleet-hub-url") (list "cluster-name" "external-url" "oidc-issuer-url" "oidc-client-id") }}
{{- $_ := required (printf "settings.%s is required" .) (get $.Values.settings .) }}
{{- end -}}
- serve
- --namespace={{ .Release.Namespace }}
- --webhook-address=:{{ include "countersign.webhookPort" . }}
{{- range $name, $value := .Values.settings }}
{{- if kindIs "map" $value }}
{{- range $key, $item := $value }}
- {{ include "countersign.flag" (list $name (printf "%s=%s" $key $item)) }}
{{- end }}
{{- else if kindIs "slice" $value }}
{{- range $value | default (list "") }}
- {{ include "countersign.flag" (list $name .) }}
{{- end }}
{{- else }}
- {{ include "countersign.flag" (list $name $value) }}
{{- end }}
{{- end }}
{{- range $name, $_ := .Values.credentials }}
- --{{ $name }}{{ if not (hasSuffix "kubeconfig" $name) }}-file{{ end }}=/etc/countersign/{{ $name }}
{{- end }}
{{- end }}
