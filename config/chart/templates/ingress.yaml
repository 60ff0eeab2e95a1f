{{- if .Values.ingress.enabled }}
{{- $url := required "ingress.enabled needs settings.external-url; a member of a fleet needs neither" (get .Values.settings "external-url") }}
{{- $host := (urlParse $url).hostname }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "countersign.metadata" . | nindent 2 }}
  {{- with .Values.ingress.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.ingress.tlsSecret }}
  tls:
    - {hosts: [{{ quote $host }}], secretName: {{ quote . }}}
  {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: countersign, port: {name: http}}
{{- end }}
