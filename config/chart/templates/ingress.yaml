{{- if .Values.ingress.enabled }}
{{- $host := (urlParse (get .Values.settings "external-url")).hostname }}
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
