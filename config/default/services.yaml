apiVersion: v1
kind: Service
metadata:
  name: countersign
  namespace: countersign
  labels: {app.kubernetes.io/name: countersign}
spec:
  selector: {app.kubernetes.io/name: countersign}
  ports:
    - {name: http, port: 80, targetPort: http, protocol: TCP}
    - {name: metrics, port: 8082, targetPort: metrics, protocol: TCP}
---
apiVersion: v1
kind: Service
metadata:
  name: countersign-webhook
  namespace: countersign
  labels: {app.kubernetes.io/name: countersign}
spec:
  selector: {app.kubernetes.io/name: countersign}
  ports:
    - {name: webhook, port: 443, targetPort: webhook, protocol: TCP}
