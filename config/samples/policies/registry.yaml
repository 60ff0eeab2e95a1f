# Every image comes from one registry. The slash keeps out registry.example.com.evil.test.
apiVersion: countersign.dev/v1alpha1
kind: ApprovalPolicy
metadata:
  name: registry
spec:
  proposers:
    - {kind: ServiceAccount, namespace: agents, name: on-call}
  targets:
    - group: apps
      kind: Deployment
      paths:
        - /spec/template/spec/containers/*/image
        - /spec/template/spec/initContainers/*/image
  rules:
    - message: Images must come from registry.example.com.
      expression: |
        (object.spec.template.spec.containers + object.spec.template.spec.?initContainers.orValue([]))
          .all(c, c.image.startsWith('registry.example.com/'))
  approvers:
    - {kind: Group, name: sre}
