{{- with .Values.networkPolicy }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "countersign.metadata" $ | nindent 2 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: countersign}
  policyTypes: [Ingress{{ if .egress }}, Egress{{ end }}]
  ingress:
    {{- range $port, $from := dict "http" .pagesFrom "metrics" .metricsFrom "webhook" .webhookFrom }}
    - ports: [{port: {{ $port }}, protocol: TCP}]
      {{- with $from }}
      from: {{ toJson . }}
      {{- end }}
    {{- end }}
  {{- with .egress }}
  egress: {{ toJson . }}
  {{- end }}
{{- end }}
{{- end }}
