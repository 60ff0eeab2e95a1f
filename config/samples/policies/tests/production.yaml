# countersign policy test config/samples/policies/tests/production.yaml
policies: [../production.yaml]
proposer: {username: "system:serviceaccount:agents:on-call"}
objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {env: production, team: shop}, annotations: {example.com/slack: C0SHOP}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: billing, labels: {env: production, team: money}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: orphan, labels: {env: production}}}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {namespace: shop, name: web}
    spec: {replicas: 2}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {namespace: billing, name: web}
    spec: {replicas: 2}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {namespace: orphan, name: web}
    spec: {replicas: 2}
cases:
  - name: a team with a channel
    proposal:
      patches:
        - namespace: shop
          targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          patch: {spec: {replicas: 3}}
    expect: {outcome: NeedsApproval, approvers: [team-shop], channels: [C0SHOP]}
  - name: a team without one
    proposal:
      patches:
        - namespace: billing
          targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          patch: {spec: {replicas: 3}}
    expect: {outcome: NeedsApproval, approvers: [team-money], channels: [C0123456]}
  - name: two teams at once
    proposal:
      patches:
        - namespace: shop
          targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          patch: {spec: {replicas: 3}}
        - namespace: billing
          targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          patch: {spec: {replicas: 3}}
    expect: {outcome: NeedsApproval, approvers: [team-shop, team-money], channels: [C0SHOP, C0123456]}
  - name: no team
    proposal:
      patches:
        - namespace: orphan
          targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          patch: {spec: {replicas: 3}}
    expect: {outcome: Refused, reason: NotRouted}
