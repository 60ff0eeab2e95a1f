# Bind this to an agent, in the agent's namespace. The agent also needs get on each target.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: countersign-proposer
rules:
  - apiGroups: [countersign.dev]
    resources: [proposals]
    verbs: [get, list, watch, create, delete]
  # Dry runs, and questions about the agent's own policies and targets. Without list, it cannot find anyone else's.
  - apiGroups: [countersign.dev]
    resources: [inquiries]
    verbs: [create, get, delete]
