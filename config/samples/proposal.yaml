# What an agent creates. policy.yaml covers it, for the service account agents/rightsizer.
apiVersion: countersign.dev/v1alpha1
kind: Proposal
metadata:
  name: more-room-for-web
  namespace: agents
spec:
  title: Give web a third replica and more memory
  rationale: Both Pods were killed for lack of memory twice in the last hour, and requests queued meanwhile.
  patches:
    - namespace: shop
      targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
      strategicMerge:
        spec:
          replicas: 3
          template:
            spec:
              containers:
                - name: web
                  resources: {limits: {memory: 512Mi}}
      drift: {retryInterval: 1m, retryAmount: 3}
