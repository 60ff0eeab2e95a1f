apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: countersign
webhooks:
  - name: validate.countersign.dev
    admissionReviewVersions: [v1]
    failurePolicy: Fail
    sideEffects: None
    clientConfig:
      service: {namespace: countersign, name: countersign-webhook, path: /validate}
    matchConditions:
      - name: not-the-controller
        expression: request.userInfo.username != "system:serviceaccount:countersign:countersign"
    rules:
      - apiGroups: [countersign.dev]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources: [proposals, clusterobjectpatches, objectpatches, approvalpolicies, inquiries]
      - apiGroups: [countersign.dev]
        apiVersions: [v1alpha1]
        operations: [UPDATE]
        resources: [proposals/status, clusterobjectpatches/status, objectpatches/status, approvalpolicies/status, inquiries/status, envelopes/status]
      - apiGroups: [countersign.dev]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE, DELETE]
        resources: [auditsegments, auditpacks, envelopes]
  # This one only records who acted. Deleting must work while Countersign is down.
  - name: witness.countersign.dev
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    clientConfig:
      service: {namespace: countersign, name: countersign-webhook, path: /witness}
    matchConditions:
      - name: not-the-controller
        expression: request.userInfo.username != "system:serviceaccount:countersign:countersign"
    rules:
      - apiGroups: [countersign.dev]
        apiVersions: [v1alpha1]
        operations: [DELETE]
        resources: [proposals, clusterobjectpatches, objectpatches]
      - apiGroups: [countersign.dev]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE, DELETE]
        resources: [approvalpolicies]
