apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: countersign
webhooks:
  - name: stamp.countersign.dev
    admissionReviewVersions: [v1]
    failurePolicy: Fail
    sideEffects: None
    clientConfig:
      service: {namespace: countersign, name: countersign-webhook, path: /stamp}
    matchConditions:
      - name: not-the-controller
        expression: request.userInfo.username != "system:serviceaccount:countersign:countersign"
    rules:
      - apiGroups: [countersign.dev]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources: [proposals, clusterobjectpatches, objectpatches, inquiries]
  # This one keeps approved values against self-heal. It refuses nothing, and a cluster must work while Countersign is down.
  - name: hold.countersign.dev
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    timeoutSeconds: 2
    sideEffects: None
    clientConfig:
      service: {namespace: countersign, name: countersign-webhook, path: /hold}
    objectSelector:
      matchExpressions:
        - {key: countersign.dev/held, operator: Exists}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [countersign]}
    matchConditions:
      - name: not-the-controller
        expression: request.userInfo.username != "system:serviceaccount:countersign:countersign"
      - name: not-a-secret
        expression: request.resource.group != "" || request.resource.resource != "secrets"
    rules:
      - apiGroups: ["*"]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: ["*"]
