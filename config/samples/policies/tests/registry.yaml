# countersign policy test config/samples/policies/tests/registry.yaml
policies: [../registry.yaml]
proposer: {username: "system:serviceaccount:agents:on-call"}
objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {namespace: shop, name: web}
    spec:
      template:
        spec:
          initContainers: [{name: migrate, image: "registry.example.com/migrate:7"}]
          containers: [{name: app, image: "registry.example.com/web:7"}]
cases:
  - name: rolling back
    proposal:
      patches:
        - namespace: shop
          targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          strategicMerge: {spec: {template: {spec: {containers: [{name: app, image: "registry.example.com/web:6"}]}}}}
    expect: {outcome: NeedsApproval, approvers: [sre]}
  - name: another registry
    proposal:
      patches:
        - namespace: shop
          targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          strategicMerge: {spec: {template: {spec: {containers: [{name: app, image: "nginx:1"}]}}}}
    expect: {outcome: Refused, reason: RuleFailed, message: registry.example.com}
  - name: a host that only begins alike
    proposal:
      patches:
        - namespace: shop
          targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          strategicMerge: {spec: {template: {spec: {containers: [{name: app, image: "registry.example.com.evil.test/web:6"}]}}}}
    expect: {outcome: Refused, reason: RuleFailed, message: registry.example.com}
  - name: an init container
    proposal:
      patches:
        - namespace: shop
          targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          strategicMerge: {spec: {template: {spec: {initContainers: [{name: migrate, image: "busybox:1"}]}}}}
    expect: {outcome: Refused, reason: RuleFailed, message: registry.example.com}
  - name: another field
    proposal:
      patches:
        - namespace: shop
          targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          strategicMerge: {spec: {template: {spec: {containers: [{name: app, command: [sh]}]}}}}
    expect: {outcome: Refused, reason: NotCovered}
