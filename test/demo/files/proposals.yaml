apiVersion: countersign.dev/v1alpha1
kind: Proposal
metadata: {name: raise-batch-limit, namespace: agents}
spec:
  title: Raise the batch pool's CPU limit
  rationale: 14 Pods of the nightly import have been pending for 40 minutes. The pool is at its limit of 100 CPUs.
  patches:
    - targetRef: {apiVersion: example.com/v1, kind: NodePool, name: batch}
      patch: {spec: {limits: {cpu: "200"}}}
---
apiVersion: countersign.dev/v1alpha1
kind: Proposal
metadata: {name: raise-spot-limit, namespace: agents}
spec:
  title: Raise the spot pool's CPU limit
  rationale: Demand for the spot pool changes by the hour, so its limit is better kept out of Git.
  patches:
    - targetRef: {apiVersion: example.com/v1, kind: NodePool, name: spot}
      patch: {spec: {limits: {cpu: "64"}}}
      drift: {retryInterval: 1s, retryAmount: 3}
