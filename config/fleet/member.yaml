# What a hub may do in a member. countersign fleet join applies this there.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: countersign-hub
  namespace: countersign
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: countersign-hub
rules:
  - apiGroups: [countersign.dev]
    resources: [proposals, clusterobjectpatches, objectpatches, approvalpolicies]
    verbs: [get, list, watch]
  - apiGroups: [countersign.dev]
    resources: [auditsegments, auditpacks]
    verbs: [get, list]
  # The only write. An Envelope counts only with the signature of the key that the member has pinned.
  - apiGroups: [countersign.dev]
    resources: [envelopes]
    verbs: [create, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: countersign-hub
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: countersign-hub}
subjects:
  - {kind: ServiceAccount, name: countersign-hub, namespace: countersign}
---
# The member's name and version, how far its log is packed, its public keys, and whether a server leads.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: countersign-hub
  namespace: countersign
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [countersign-fleet, countersign-audit, countersign-public-keys]
    verbs: [get, list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [countersign]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: countersign-hub
  namespace: countersign
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: countersign-hub}
subjects:
  - {kind: ServiceAccount, name: countersign-hub, namespace: countersign}
