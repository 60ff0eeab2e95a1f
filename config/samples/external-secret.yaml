# Has the External Secrets Operator keep the credentials current. Countersign reads each file
# again when it uses it, so a rotation needs no restart.
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata:
  name: countersign-credentials
  namespace: countersign
spec:
  refreshInterval: 15m
  secretStoreRef: {kind: ClusterSecretStore, name: vault}
  target:
    name: countersign-credentials
  data:
    - secretKey: oidc-client-secret
      remoteRef: {key: countersign/oidc, property: client-secret}
    - secretKey: slack-bot-token
      remoteRef: {key: countersign/slack, property: bot-token}
    - secretKey: slack-signing-secret
      remoteRef: {key: countersign/slack, property: signing-secret}
    - secretKey: slack-client-secret
      remoteRef: {key: countersign/slack, property: client-secret}
    - secretKey: github-private-key
      remoteRef: {key: countersign/github, property: private-key}
    - secretKey: github-webhook-secret
      remoteRef: {key: countersign/github, property: webhook-secret}
    - secretKey: github-client-secret
      remoteRef: {key: countersign/github, property: client-secret}
