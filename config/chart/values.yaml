image:
  # Name your copy of the image here: see docs/install.md. A released chart names the released image.
  repository: countersign
  # The default is the chart's appVersion. A digest wins over a tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Flags of countersign serve, by name: see docs/configuration.md. These four are required, unless fleet-role is member.
settings:
  cluster-name: ""
  external-url: ""
  oidc-issuer-url: ""
  oidc-client-id: ""
  # In a fleet, see docs/fleet.md. A member needs only cluster-name and fleet-hub-url, and no credentials or ingress.
  # fleet-role: hub
  # fleet-role: member
  # fleet-hub-url: https://countersign.example.com
  # An upgraded installation keeps retired patches until it opts in.
  # delete-retired-patches: "on"
  # retired-patch-retention: 720h

# Credentials come from existing Secrets in the release's namespace. Each entry sets the flag
# --<name>-file. Its value is <secret>, whose key is then <name>, or <secret>/<key>.
credentials:
  oidc-client-secret: countersign-credentials
  # slack-bot-token: countersign-credentials
  # github-private-key: github-app/key.pem
  # git-credentials: countersign-credentials
  # chart-credentials: registry-login/.dockerconfigjson

# RBAC rules for the kinds that Countersign may change. It starts with none.
targets: []
  # - {apiGroups: [karpenter.sh], resources: [nodepools], verbs: [get, list, watch, patch]}

# Turn this off if something else installs config/crd. An uninstall leaves the CRDs either way.
installCRDs: true

replicas: 2

# The Pods' port that the API server calls. The firewall of a private GKE cluster lets this one through.
# On Fargate and on the host's network the kubelet has it, so choose another there, such as 9443.
webhookPort: 10250

# The memory limit also covers the child processes that clone and render repositories.
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 2Gi}

# Room in /tmp, for clones and their cache: see docs/downloads.md.
scratchSize: 4Gi

serviceAccountAnnotations: {}
podAnnotations: {}
podLabels: {}
# On OpenShift, set runAsUser and runAsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {app.kubernetes.io/name: countersign}

# For a proxy, a private certificate authority or an object store's credentials.
env: []
envFrom: []
volumes: []
volumeMounts: []

# The host is that of settings.external-url.
ingress:
  enabled: false
  className: ""
  annotations: {}
  tlsSecret: ""

# Each list holds NetworkPolicy peers, and an empty one admits everybody.
networkPolicy:
  enabled: false
  pagesFrom: []
  metricsFrom: []
  # Name the API server here: see docs/install.md.
  webhookFrom: []
  # Egress rules. Without any, egress is not restricted.
  egress: []

monitoring:
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor: false
  alerts: false
  # A ConfigMap with the label that Grafana's sidecar looks for.
  dashboard: false
  # Labels by which your Prometheus selects the first two.
  labels: {}
