# Lets one agent propose new replica counts and container resources for the Deployments in shop.
# Put in your own group, and your own channel, repository or both. Without either, the review page alone shows Proposals.
apiVersion: countersign.dev/v1alpha1
kind: ApprovalPolicy
metadata:
  name: shop-capacity
spec:
  proposers:
    - {kind: ServiceAccount, namespace: agents, name: rightsizer}
  targets:
    - group: apps
      kind: Deployment
      namespaces: [shop]
      paths:
        - /spec/replicas
        - /spec/template/spec/containers/*/resources
  approvers:
    - {kind: Group, name: sre}
  requiredApprovals: 1
  expiresAfter: 24h
  # slack: {channel: C0123456}
  # github: {repository: example/approvals}
  # windows:
  #   - {kind: deny, schedule: "0 21 * * *", duration: 10h, timeZone: Europe/Berlin}
  # breakGlass:
  #   - {kind: Group, name: on-call}
