apiVersion: v1
kind: ServiceAccount
metadata:
  name: countersign
  namespace: countersign
---
# What the controller needs for itself.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: countersign
rules:
  - apiGroups: [countersign.dev]
    resources: [proposals, clusterobjectpatches, objectpatches]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [countersign.dev]
    resources: [approvalpolicies]
    verbs: [get, list, watch]
  - apiGroups: [countersign.dev]
    resources: [inquiries, envelopes]
    verbs: [get, list, watch, delete]
  - apiGroups: [countersign.dev]
    resources: [proposals/status, clusterobjectpatches/status, objectpatches/status, approvalpolicies/status, inquiries/status, envelopes/status]
    verbs: [update]
  - apiGroups: [countersign.dev]
    resources: [auditsegments]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [countersign.dev]
    resources: [auditpacks]
    verbs: [get, list, create, delete]
  # To tell whether a proposed role or binding would change these very rights.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, clusterrolebindings, rolebindings]
    verbs: [list]
  # For policies that select or route by a namespace's labels.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [get, list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [countersign]
    verbs: [update]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: countersign
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: countersign}
subjects:
  - {kind: ServiceAccount, name: countersign, namespace: countersign}
---
# Keys, account links, rejections, the count of approvals without a person, and the leader's lease.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: countersign
  namespace: countersign
rules:
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: countersign
  namespace: countersign
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: countersign}
subjects:
  - {kind: ServiceAccount, name: countersign, namespace: countersign}
