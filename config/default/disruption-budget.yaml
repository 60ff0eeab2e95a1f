apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: countersign
  namespace: countersign
  labels: {app.kubernetes.io/name: countersign}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: countersign}
