# An agent that may propose. policy.yaml covers its changes.
apiVersion: v1
kind: Namespace
metadata:
  name: agents
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rightsizer
  namespace: agents
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rightsizer-proposes
  namespace: agents
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: countersign-proposer}
subjects:
  - {kind: ServiceAccount, name: rightsizer, namespace: agents}
---
# A preview shows the target's values, so the proposer must be allowed to read it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rightsizer-reads
rules:
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rightsizer-reads
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rightsizer-reads}
subjects:
  - {kind: ServiceAccount, name: rightsizer, namespace: agents}
