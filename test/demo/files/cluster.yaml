apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodepools.example.com
spec:
  group: example.com
  scope: Cluster
  names: {kind: NodePool, plural: nodepools}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                limits: {type: object, additionalProperties: {type: string}}
---
apiVersion: v1
kind: Namespace
metadata:
  name: flux-system
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: platform, namespace: flux-system}
spec:
  url: CLONE_URL
  ref: {branch: main}
  interval: 3s
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: pools, namespace: flux-system}
spec:
  sourceRef: {kind: GitRepository, name: platform}
  path: ./pools
  prune: true
  interval: 3s
---
apiVersion: countersign.dev/v1alpha1
kind: ApprovalPolicy
metadata:
  name: capacity
spec:
  proposers: [{kind: ServiceAccount, namespace: agents, name: agent}]
  targets:
    - {group: example.com, kind: NodePool, paths: [/spec/limits]}
  approvers: [{kind: Group, name: sre}]
  slack: {channel: SLACK_CHANNEL}
