apiVersion: apps/v1
kind: Deployment
metadata:
  name: countersign
  namespace: countersign
  labels: {app.kubernetes.io/name: countersign}
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: countersign}
  template:
    metadata:
      labels: {app.kubernetes.io/name: countersign}
    spec:
      serviceAccountName: countersign
      # Service links would add COUNTERSIGN_* variables, which is where settings come from.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: countersign}
      containers:
        - name: countersign
          image: countersign:0.1.0
          imagePullPolicy: IfNotPresent
          args: [serve]
          envFrom:
            - configMapRef: {name: countersign-settings}
          ports:
            - {name: http, containerPort: 8080, protocol: TCP}
            - {name: health, containerPort: 8081, protocol: TCP}
            - {name: metrics, containerPort: 8082, protocol: TCP}
            # Change this together with COUNTERSIGN_WEBHOOK_ADDRESS.
            - {name: webhook, containerPort: 10250, protocol: TCP}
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
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: credentials, mountPath: /etc/countersign, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: credentials
          secret: {secretName: countersign-credentials, optional: true}
        - name: tmp
          emptyDir: {sizeLimit: 4Gi}
