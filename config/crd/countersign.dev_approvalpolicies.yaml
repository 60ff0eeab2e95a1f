---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: approvalpolicies.countersign.dev
spec:
  group: countersign.dev
  names:
    categories:
    - countersign
    kind: ApprovalPolicy
    listKind: ApprovalPolicyList
    plural: approvalpolicies
    singular: approvalpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .spec.requiredApprovals
      name: Approvals
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ApprovalPolicy says who may propose which changes, and who approves
          them. What no policy covers is refused.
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
            description: Spec holds the rules.
            properties:
              approvers:
                description: Approvers are OIDC users or groups. An empty list matches
                  nobody.
                items:
                  description: Subject is a user, a group or a service account, as
                    in an RBAC binding.
                  properties:
                    apiGroup:
                      description: APIGroup is accepted so that subjects can be copied
                        from RBAC bindings. It has no effect.
                      type: string
                    kind:
                      description: Kind is User, Group or ServiceAccount.
                      enum:
                      - User
                      - Group
                      - ServiceAccount
                      type: string
                    name:
                      description: Name is the subject's name, with any OIDC prefix.
                      minLength: 1
                      type: string
                    namespace:
                      description: Namespace is the service account's namespace.
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                type: array
              approversFrom:
                description: ApproversFrom is a CEL expression that gives a list of
                  groups, which approve beside the approvers. It sees the target as
                  it is before the change.
                type: string
              autoApprove:
                description: AutoApprove approves changes without a person, if every
                  policy that governs them has one that holds.
                properties:
                  maxPerHour:
                    default: 10
                    description: MaxPerHour is how many changes the policy approves
                      in any 60 minutes. Past that, a person decides.
                    format: int32
                    maximum: 1000
                    minimum: 1
                    type: integer
                  when:
                    description: When is an expression like a rule's, which must hold
                      for each change. Left out, it always does.
                    type: string
                type: object
              breakGlass:
                description: BreakGlass are the OIDC users or groups who may approve
                  alone and outside windows, with a reason and a time to revert.
                items:
                  description: Subject is a user, a group or a service account, as
                    in an RBAC binding.
                  properties:
                    apiGroup:
                      description: APIGroup is accepted so that subjects can be copied
                        from RBAC bindings. It has no effect.
                      type: string
                    kind:
                      description: Kind is User, Group or ServiceAccount.
                      enum:
                      - User
                      - Group
                      - ServiceAccount
                      type: string
                    name:
                      description: Name is the subject's name, with any OIDC prefix.
                      minLength: 1
                      type: string
                    namespace:
                      description: Namespace is the service account's namespace.
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                type: array
              expiresAfter:
                default: 24h
                description: ExpiresAfter is how long a Proposal waits for a decision,
                  and then how long an approval waits for its first apply.
                maxLength: 32
                type: string
              gitOnly:
                description: 'GitOnly allows no live write: a change is approved as
                  a pull request, or by breaking glass.'
                type: boolean
              github:
                description: GitHub opens a pull request to review for each Proposal.
                properties:
                  repository:
                    description: Repository is owner/name.
                    pattern: ^[A-Za-z0-9_.-]+/[A-Za-z0-9_.-]+$
                    type: string
                required:
                - repository
                type: object
              ignorablePaths:
                description: |-
                  IgnorablePaths names the sensitive paths (images, replicas, RBAC, routing, webhooks, security
                  contexts) for which an ignore rule may be offered. A hold needs it for RBAC, webhooks and security contexts. They match as a target's paths do.
                items:
                  type: string
                type: array
              proposers:
                description: Proposers may propose under this policy. An empty list
                  matches nobody.
                items:
                  description: Subject is a user, a group or a service account, as
                    in an RBAC binding.
                  properties:
                    apiGroup:
                      description: APIGroup is accepted so that subjects can be copied
                        from RBAC bindings. It has no effect.
                      type: string
                    kind:
                      description: Kind is User, Group or ServiceAccount.
                      enum:
                      - User
                      - Group
                      - ServiceAccount
                      type: string
                    name:
                      description: Name is the subject's name, with any OIDC prefix.
                      minLength: 1
                      type: string
                    namespace:
                      description: Namespace is the service account's namespace.
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                type: array
              remedies:
                description: Remedies are what approvers may do about a GitOps conflict.
                  Left out, all are allowed; an empty list allows none.
                items:
                  description: RemedyType is a way to end a GitOps conflict.
                  enum:
                  - PullRequest
                  - IgnoreRule
                  - Hold
                  type: string
                type: array
              requiredApprovals:
                default: 1
                description: RequiredApprovals is how many different approvers must
                  agree.
                format: int32
                minimum: 1
                type: integer
              rules:
                description: Rules must all hold for each change that the policy governs,
                  or it is refused. Breaking glass overrides none, and an undo is
                  exempt.
                items:
                  description: PolicyRule is a condition on the values of a change.
                  properties:
                    expression:
                      description: Expression is CEL over object, oldObject, namespaceObject
                        and request, as in a ValidatingAdmissionPolicy. It must give
                        true.
                      minLength: 1
                      type: string
                    message:
                      description: Message tells the proposer what the rule asks for.
                        Left out, the expression does.
                      maxLength: 1000
                      type: string
                  required:
                  - expression
                  type: object
                maxItems: 32
                type: array
              slack:
                description: Slack sends a card for each Proposal.
                properties:
                  channel:
                    description: Channel is the channel's id, such as C0123456.
                    minLength: 1
                    type: string
                  channelFrom:
                    description: ChannelFrom is an expression like approversFrom that
                      gives a channel's id, to use in place of channel. If it gives
                      "", channel is used.
                    type: string
                type: object
              targets:
                description: Targets are the objects and fields that they may change.
                items:
                  description: PolicyTarget matches objects and their fields.
                  properties:
                    group:
                      description: 'Group is the API group: empty for the core group,
                        * for any.'
                      type: string
                    kind:
                      description: Kind is the object's kind, or * for any.
                      minLength: 1
                      type: string
                    names:
                      description: Names are patterns in which * stands for any text.
                        Left out, all names match.
                      items:
                        type: string
                      minItems: 1
                      type: array
                    namespaceSelector:
                      description: NamespaceSelector matches the labels of the object's
                        namespace, or a Namespace's own. It matches no other cluster-scoped
                        object.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
                                type: string
                              operator:
                                description: |-
                                  operator represents a key's relationship to a set of values.
                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: |-
                                  values is an array of string values. If the operator is In or NotIn,
                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                  the values array must be empty. This array is replaced during a strategic
                                  merge patch.
                                items:
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: |-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    namespaces:
                      description: Namespaces are patterns like names. Left out, all
                        namespaces and cluster-scoped objects match. With kind *,
                        no pattern matches a cluster-scoped object.
                      items:
                        type: string
                      minItems: 1
                      type: array
                    paths:
                      description: Paths are JSON pointers that match by segment prefix,
                        * standing for one segment. Left out, all fields match.
                      items:
                        type: string
                      minItems: 1
                      type: array
                    selector:
                      description: Selector matches the object's labels as they are
                        before the change, and a new object's as they are proposed.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
                                type: string
                              operator:
                                description: |-
                                  operator represents a key's relationship to a set of values.
                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: |-
                                  values is an array of string values. If the operator is In or NotIn,
                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                  the values array must be empty. This array is replaced during a strategic
                                  merge patch.
                                items:
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: |-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    verbs:
                      description: Verbs are patch, create, evict and delete, which
                        lets approvers undo a creation. Left out, only patch matches.
                      items:
                        description: Verb is a kind of change.
                        enum:
                        - patch
                        - create
                        - evict
                        - delete
                        type: string
                      minItems: 1
                      type: array
                  required:
                  - kind
                  type: object
                type: array
              trustedAuthors:
                description: TrustedAuthors are the proposers whose hand-written patches
                  need no approval. A Proposal always needs it.
                items:
                  description: Subject is a user, a group or a service account, as
                    in an RBAC binding.
                  properties:
                    apiGroup:
                      description: APIGroup is accepted so that subjects can be copied
                        from RBAC bindings. It has no effect.
                      type: string
                    kind:
                      description: Kind is User, Group or ServiceAccount.
                      enum:
                      - User
                      - Group
                      - ServiceAccount
                      type: string
                    name:
                      description: Name is the subject's name, with any OIDC prefix.
                      minLength: 1
                      type: string
                    namespace:
                      description: Namespace is the service account's namespace.
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                type: array
              windows:
                description: Windows limit when targets are written. Decisions are
                  taken at any time.
                items:
                  description: Window is a recurring span of time.
                  properties:
                    duration:
                      description: Duration is the window's length, in elapsed time.
                      maxLength: 32
                      type: string
                    kind:
                      description: Kind is deny (no writes inside) or allow (writes
                        only inside one of the policy's allow windows).
                      enum:
                      - allow
                      - deny
                      type: string
                    schedule:
                      description: Schedule is a five-field cron expression for the
                        window's start.
                      type: string
                    timeZone:
                      description: TimeZone is an IANA name such as Europe/Berlin.
                        It defaults to UTC.
                      type: string
                  required:
                  - duration
                  - kind
                  - schedule
                  type: object
                type: array
            type: object
          status:
            description: Status says whether the rules can work.
            properties:
              conditions:
                description: Conditions holds Ready.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
