# Gives one running Pod more CPU without a restart. Its Deployment's template stays as Git declares
# it, so there is no GitOps conflict, and a Pod that replaces this one starts from the template.
# The controller needs get, list and watch on pods, and patch on pods/resize.
apiVersion: countersign.dev/v1alpha1
kind: ObjectPatch
metadata:
  name: resize-web
  namespace: shop
spec:
  targetRef: {apiVersion: v1, kind: Pod, name: web-7d4b9c6f5-x2x9k, subresource: resize}
  jsonPatch:
    - op: replace
      path: /spec/containers/@/resources/requests/cpu
      selector: item.name == "web"
      value: 500m
