---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: auditpacks.countersign.dev
spec:
  group: countersign.dev
  names:
    categories:
    - countersign
    kind: AuditPack
    listKind: AuditPackList
    plural: auditpacks
    singular: auditpack
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.first
      name: First
      type: integer
    - jsonPath: .spec.last
      name: Last
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          AuditPack holds a run of old AuditSegments, compressed. It is named by the first one's sequence
          number and never changes. Its labels are an index of what it holds.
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
            description: Spec holds the segments and their place in the chain.
            properties:
              data:
                description: Data holds each segment's records and signature. Read
                  it with `countersign audit export`.
                format: byte
                type: string
              first:
                description: First is the sequence number of the first segment.
                format: int64
                type: integer
              last:
                description: Last is the sequence number of the last segment.
                format: int64
                type: integer
              latest:
                description: Latest is the latest time of a record here or in the
                  segment that follows, in seconds since 1970.
                format: int64
                type: integer
              offset:
                description: Offset is about how much room the packs before this one
                  have taken, pruned ones included.
                format: int64
                type: integer
              previous:
                description: Previous is the hash of the segment before the first.
                type: string
              signature:
                description: Signature covers the fields above.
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
            - data
            - first
            - last
            - latest
            - signature
            type: object
            x-kubernetes-validations:
            - message: an audit pack cannot be changed
              rule: self == oldSelf
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
