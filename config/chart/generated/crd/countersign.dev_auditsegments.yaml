---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: auditsegments.countersign.dev
spec:
  group: countersign.dev
  names:
    categories:
    - countersign
    kind: AuditSegment
    listKind: AuditSegmentList
    plural: auditsegments
    singular: auditsegment
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.sequence
      name: Sequence
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: AuditSegment is one signed link of the audit log. It is named
          by its sequence number and never changes.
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
            description: Spec holds the records and their place in the chain.
            properties:
              hash:
                description: Hash covers the fields above.
                type: string
              logBytes:
                description: LogBytes is about how much room the log has taken up
                  to here, pruned segments included. It measures the backlog, and
                  is not signed.
                format: int64
                type: integer
              previous:
                description: Previous is the hash of the segment before.
                type: string
              records:
                description: Records are JSON objects, kept as text so that their
                  bytes never change.
                items:
                  type: string
                type: array
              sequence:
                description: Sequence is the segment's place in the log, from 1, without
                  gaps.
                format: int64
                type: integer
              signature:
                description: Signature covers the hash.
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
            - hash
            - records
            - sequence
            - signature
            type: object
            x-kubernetes-validations:
            - message: an audit segment cannot be changed
              rule: self == oldSelf
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
