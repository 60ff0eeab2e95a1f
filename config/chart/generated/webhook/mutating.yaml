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
