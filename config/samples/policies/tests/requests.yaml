# countersign policy test config/samples/policies/tests/requests.yaml
policies: [../requests.yaml]
proposer: {username: "system:serviceaccount:agents:on-call"}
objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {namespace: shop, name: web}
    spec:
      template:
        spec:
          containers:
            - {name: app, resources: {requests: {cpu: 500m, memory: 1Gi}}}
            - {name: search, resources: {requests: {cpu: "3"}}}
            - {name: proxy, resources: {}}
cases:
  - name: up by half
    proposal:
      patches:
        - namespace: shop
          targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          strategicMerge: {spec: {template: {spec: {containers: [{name: app, resources: {requests: {cpu: 750m}}}]}}}}
    expect: {outcome: NeedsApproval, approvers: [sre]}
  - name: down by half
    proposal:
      patches:
        - namespace: shop
          targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          strategicMerge: {spec: {template: {spec: {containers: [{name: app, resources: {requests: {memory: 512Mi}}}]}}}}
    expect: {outcome: NeedsApproval, approvers: [sre]}
  - name: up by more than half
    proposal:
      patches:
        - namespace: shop
          targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          strategicMerge: {spec: {template: {spec: {containers: [{name: app, resources: {requests: {cpu: 751m}}}]}}}}
    expect: {outcome: Refused, reason: RuleFailed, message: at most half}
  - name: down by more than half
    proposal:
      patches:
        - namespace: shop
          targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          strategicMerge: {spec: {template: {spec: {containers: [{name: app, resources: {requests: {memory: 511Mi}}}]}}}}
    expect: {outcome: Refused, reason: RuleFailed, message: at most half}
  - name: from 500m to 64 CPUs
    proposal:
      patches:
        - namespace: shop
          targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          strategicMerge: {spec: {template: {spec: {containers: [{name: app, resources: {requests: {cpu: 64}}}]}}}}
    expect: {outcome: Refused, reason: RuleFailed, message: at most half}
  - name: taking a request away
    proposal:
      patches:
        - namespace: shop
          targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          strategicMerge: {spec: {template: {spec: {containers: [{name: app, resources: {requests: {cpu: null}}}]}}}}
    expect: {outcome: Refused, reason: RuleFailed, message: at most half}
  - name: to 4 CPUs
    proposal:
      patches:
        - namespace: shop
          targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          strategicMerge: {spec: {template: {spec: {containers: [{name: search, resources: {requests: {cpu: 4}}}]}}}}
    expect: {outcome: NeedsApproval, approvers: [sre]}
  - name: a small step past 4 CPUs
    proposal:
      patches:
        - namespace: shop
          targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          strategicMerge: {spec: {template: {spec: {containers: [{name: search, resources: {requests: {cpu: 4001m}}}]}}}}
    expect: {outcome: Refused, reason: RuleFailed, message: at most 4 CPUs}
  - name: a first request
    proposal:
      patches:
        - namespace: shop
          targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          strategicMerge: {spec: {template: {spec: {containers: [{name: proxy, resources: {requests: {cpu: 100m}}}]}}}}
    expect: {outcome: NeedsApproval, approvers: [sre]}
  - name: a limit that would stand in for a request
    proposal:
      patches:
        - namespace: shop
          targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          strategicMerge: {spec: {template: {spec: {containers: [{name: proxy, resources: {limits: {cpu: 8}}}]}}}}
    expect: {outcome: Refused, reason: RuleFailed, message: at most 4 CPUs}
