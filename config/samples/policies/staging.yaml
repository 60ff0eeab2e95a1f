# In namespaces labelled env=staging, scaling to between 1 and 5 replicas needs no person, 20 times an hour.
# Anything more waits for sre, who also get the card and can undo. Nothing goes past 50 replicas.
apiVersion: countersign.dev/v1alpha1
kind: ApprovalPolicy
metadata:
  name: staging
spec:
  proposers:
    - {kind: Group, name: "system:serviceaccounts:agents"}
  targets:
    - group: apps
      kind: Deployment
      namespaceSelector: {matchLabels: {env: staging}}
      paths: [/spec/replicas]
  rules:
    - {expression: object.spec.replicas <= 50, message: At most 50 replicas.}
  autoApprove:
    when: object.spec.replicas >= 1 && object.spec.replicas <= 5
    maxPerHour: 20
  approvers:
    - {kind: Group, name: sre}
  # slack: {channel: C0123456}
