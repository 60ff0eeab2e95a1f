# The controller's rights over targets. It starts empty: opt a kind in with a ClusterRole that
# carries this label, as config/samples/targets.yaml does.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: countersign-targets
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        countersign.dev/aggregate-to-controller: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: countersign-targets
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: countersign-targets}
subjects:
  - {kind: ServiceAccount, name: countersign, namespace: countersign}
