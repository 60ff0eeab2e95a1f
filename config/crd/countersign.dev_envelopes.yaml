---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: envelopes.countersign.dev
spec:
  group: countersign.dev
  names:
    kind: Envelope
    listKind: EnvelopeList
    plural: envelopes
    singular: envelope
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Envelope is one signed message from a fleet's hub to a member, and the only thing that the hub may write there.
          It is named by the message's id, and nobody but the member deletes it, so a message is taken once.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec is the message. It cannot be changed.
            properties:
              message:
                description: |-
                  Message is JSON. It names the member, an id and an expiry, and holds a decision, the state of a Proposal's
                  notifications, a hint from GitHub or the hub's next key.
                maxLength: 524288
                type: string
              signature:
                description: Signature is the hub's, over the whole message.
                properties:
                  keyID:
                    description: KeyID names the key that signed.
                    type: string
                  value:
                    description: Value is the signature in base64.
                    type: string
                required:
                - keyID
                - value
                type: object
            required:
            - message
            - signature
            type: object
          status:
            description: Status is absent until the member has answered.
            properties:
              conflict:
                description: Conflict is true if the Proposal has changed since the
                  hub read it.
                type: boolean
              done:
                description: Done is true if the member has stored what the message
                  asked for.
                type: boolean
              message:
                description: Message tells the person who decided what happens next,
                  or says what went wrong.
                type: string
              quorum:
                description: Quorum is true if the decision completed an approval.
                type: boolean
              refusal:
                description: Refusal is the gate's definite no.
                properties:
                  message:
                    description: Message says why, and what to do.
                    type: string
                  reason:
                    description: Reason is the cause in one word.
                    type: string
                required:
                - message
                - reason
                type: object
              resourceVersion:
                description: ResourceVersion is that of the Proposal whose notifications
                  were stored.
                type: string
              uncounted:
                description: Uncounted is how many of the chosen changes the decision
                  does not count for.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
