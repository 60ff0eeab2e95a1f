# In namespaces labelled env=production, the group team-<the namespace's label "team"> approves.
# The card goes to the channel in the namespace's annotation example.com/slack, or else to C0123456.
# A namespace without the label "team" takes no change.
apiVersion: countersign.dev/v1alpha1
kind: ApprovalPolicy
metadata:
  name: production
spec:
  proposers:
    - {kind: Group, name: "system:serviceaccounts:agents"}
  targets:
    - group: apps
      kind: Deployment
      namespaceSelector: {matchLabels: {env: production}}
      paths:
        - /spec/replicas
        - /spec/template/spec/containers/*/resources
  approversFrom: "['team-' + namespaceObject.metadata.labels.team]"
  slack:
    channel: C0123456
    channelFrom: namespaceObject.metadata.?annotations[?'example.com/slack'].orValue('')
