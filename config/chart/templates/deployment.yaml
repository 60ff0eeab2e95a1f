apiVersion: apps/v1
kind: Deployment
metadata: {{- include "countersign.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: countersign}
  template:
    metadata:
      labels: {{ merge (dict "app.kubernetes.io/name" "countersign") .Values.podLabels | toJson }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: countersign
      # Service links would add COUNTERSIGN_* variables, which is where settings come from.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext: {{ toJson .Values.podSecurityContext }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      {{- range $field := list "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      containers:
        - name: countersign
          {{- with .Values.image }}
          image: "{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}"
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args: {{- include "countersign.args" . | nindent 12 }}
          {{- range $field := list "env" "envFrom" "resources" }}
          {{- with get $.Values $field }}
          {{ $field }}: {{ toJson . }}
          {{- end }}
          {{- end }}
          ports:
            - {name: http, containerPort: 8080, protocol: TCP}
            - {name: health, containerPort: 8081, protocol: TCP}
            - {name: metrics, containerPort: 8082, protocol: TCP}
            - {name: webhook, containerPort: {{ include "countersign.webhookPort" . }}, protocol: TCP}
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
            timeoutSeconds: 5
          # The webhook fails closed, so a replica serves on until the Services have dropped it.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            # With a subPath, the kubelet would not bring a rotated Secret in.
            - {name: credentials, mountPath: /etc/countersign, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- range .Values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: credentials
          projected:
            sources:
              {{- range $name, $source := .Values.credentials }}
              {{- $parts := split "/" $source }}
              - secret:
                  name: {{ $parts._0 | quote }}
                  optional: true
                  items: [{key: {{ $parts._1 | default $name | quote }}, path: {{ $name }}}]
              {{- end }}
        - name: tmp
          emptyDir: {sizeLimit: {{ .Values.scratchSize | quote }}}
        {{- range .Values.volumes }}
        - {{ toJson . }}
        {{- end }}
