# Set your image and settings in an overlay: see docs/install.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - ../crd
  - ../rbac
  - ../webhook
  - deployment.yaml
  - services.yaml
  - disruption-budget.yaml
configMapGenerator:
  - name: countersign-settings
    namespace: countersign
    literals:
      - COUNTERSIGN_OIDC_CLIENT_SECRET_FILE=/etc/countersign/oidc-client-secret
      - COUNTERSIGN_WEBHOOK_ADDRESS=:10250
# The CRDs hold the audit log and the namespace holds the keys, so an uninstall leaves both.
patches:
  - target: {kind: CustomResourceDefinition|Namespace}
    path: keep.yaml
