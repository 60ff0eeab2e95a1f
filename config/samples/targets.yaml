# Lets Countersign change these kinds. An ApprovalPolicy must still cover each change.
# Without list and watch, drift is seen only once a requeueInterval. Add create for the kinds
# that a Proposal may create, and delete if approvers may undo that. Evictions take get on pods,
# and create on pods/eviction.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: countersign-workloads
  labels:
    countersign.dev/aggregate-to-controller: "true"
rules:
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [get, list, watch, patch]
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: [get, list, watch, patch]
