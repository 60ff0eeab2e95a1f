# Helm values for Slack and a GitHub App, with the credentials of external-secret.yaml.
settings:
  cluster-name: production
  external-url: https://countersign.example.com
  oidc-issuer-url: https://login.example.com
  oidc-client-id: countersign
  oidc-username-claim: email
  oidc-scopes: [profile, email, groups, offline_access]
  oidc-auth-parameters: {prompt: consent}
  slack-client-id: "1234567890.1234567890"
  github-app-id: 1234567
  github-installation-id: 87654321
  github-client-id: Iv23example
credentials:
  oidc-client-secret: countersign-credentials
  slack-bot-token: countersign-credentials
  slack-signing-secret: countersign-credentials
  slack-client-secret: countersign-credentials
  github-private-key: countersign-credentials
  github-webhook-secret: countersign-credentials
  github-client-secret: countersign-credentials
targets:
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, patch]}
ingress:
  enabled: true
  tlsSecret: countersign-tls
networkPolicy:
  enabled: true
  metricsFrom:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
monitoring:
  serviceMonitor: true
  alerts: true
  dashboard: true
