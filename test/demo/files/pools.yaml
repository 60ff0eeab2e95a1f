# Node pools of the sandbox cluster.
apiVersion: example.com/v1
kind: NodePool
metadata:
  name: batch
spec:
  limits:
    cpu: "100"      # agreed with finance
    memory: 400Gi
---
apiVersion: example.com/v1
kind: NodePool
metadata:
  name: spot
spec:
  limits: {cpu: "40", memory: 160Gi}
