# countersign policy test config/samples/policies/tests/staging.yaml
policies: [../staging.yaml]
proposer: {username: "system:serviceaccount:agents:on-call"}
objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: trial, labels: {env: staging}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {env: production}}}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {namespace: trial, name: web}
    spec: {replicas: 2}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {namespace: shop, name: web}
    spec: {replicas: 2}
cases:
  - name: a small change
    proposal:
      patches:
        - namespace: trial
          targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          patch: {spec: {replicas: 5}}
    expect: {outcome: AutoApproved, policies: [staging]}
  - name: a larger one
    proposal:
      patches:
        - namespace: trial
          targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          patch: {spec: {replicas: 6}}
    expect: {outcome: NeedsApproval, approvers: [sre], message: outside autoApprove.when}
  - name: scaling to nothing
    proposal:
      patches:
        - namespace: trial
          targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          patch: {spec: {replicas: 0}}
    expect: {outcome: NeedsApproval, approvers: [sre]}
  - name: past the rule
    proposal:
      patches:
        - namespace: trial
          targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          patch: {spec: {replicas: 51}}
    expect: {outcome: Refused, message: At most 50 replicas.}
  - name: production
    proposal:
      patches:
        - namespace: shop
          targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          patch: {spec: {replicas: 3}}
    expect: {outcome: Refused, reason: NotCovered}
