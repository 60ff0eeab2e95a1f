# countersign policy test config/samples/policies/tests/requests.yaml
policies: [../requests.yaml]
proposer: {username: "system:serviceaccount:agents:rightsizer"}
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
          jsonPatch: [{op: replace, path: /spec/template/spec/containers/@/resources/requests/cpu, selector: item.name == "app", value: 750m}]
    expect: {outcome: NeedsApproval, approvers: [sre]}
  - name: down by half
    proposal:
      patches:
        - namespace: shop
          targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          jsonPatch: [{op: replace, path: /spec/template/spec/containers/@/resources/requests/memory, selector: item.name == "app", value: 512Mi}]
    expect: {outcome: NeedsApproval, approvers: [sre]}
  - name: up by more than half
    proposal:
      patches:
        - namespace: shop
          targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          jsonPatch: [{op: replace, path: /spec/template/spec/containers/@/resources/requests/cpu, selector: item.name == "app", value: 751m}]
    expect: {outcome: Refused, reason: RuleFailed, message: at most half}
  - name: down by more than half
    proposal:
      patches:
        - namespace: shop
          targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          jsonPatch: [{op: replace, path: /spec/template/spec/containers/@/resources/requests/memory, selector: item.name == "app", value: 511Mi}]
    expect: {outcome: Refused, reason: RuleFailed, message: at most half}
  - name: from 500m to 64 CPUs
    proposal:
      patches:
        - namespace: shop
          targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          jsonPatch: [{op: replace, path: /spec/template/spec/containers/@/resources/requests/cpu, selector: item.name == "app", value: 64}]
    expect: {outcome: Refused, reason: RuleFailed, message: at most half}
  - name: taking a request away
    proposal:
      patches:
        - namespace: shop
          targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          jsonPatch: [{op: replace, path: /spec/template/spec/containers/@/resources/requests, selector: item.name == "app", value: {memory: 1Gi}}]
    expect: {outcome: Refused, reason: RuleFailed, message: at most half}
  - name: to 4 CPUs
    proposal:
      patches:
        - namespace: shop
          targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          jsonPatch: [{op: replace, path: /spec/template/spec/containers/@/resources/requests/cpu, selector: item.name == "search", value: 4}]
    expect: {outcome: NeedsApproval, approvers: [sre]}
  - name: a small step past 4 CPUs
    proposal:
      patches:
        - namespace: shop
          targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          jsonPatch: [{op: replace, path: /spec/template/spec/containers/@/resources/requests/cpu, selector: item.name == "search", value: 4001m}]
    expect: {outcome: Refused, reason: RuleFailed, message: at most 4 CPUs}
  - name: a first request
    proposal:
      patches:
        - namespace: shop
          targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          jsonPatch: [{op: add, path: /spec/template/spec/containers/@/resources, selector: item.name == "proxy", value: {requests: {cpu: 100m}}}]
    expect: {outcome: NeedsApproval, approvers: [sre]}
  - name: a limit that would stand in for a request
    proposal:
      patches:
        - namespace: shop
          targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          jsonPatch: [{op: add, path: /spec/template/spec/containers/@/resources, selector: item.name == "proxy", value: {limits: {cpu: 8}}}]
    expect: {outcome: Refused, reason: RuleFailed, message: at most 4 CPUs}
