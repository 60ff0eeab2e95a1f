---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: inquiries.countersign.dev
spec:
  group: countersign.dev
  names:
    kind: Inquiry
    listKind: InquiryList
    plural: inquiries
    singular: inquiry
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Inquiry asks Countersign a question, or hands it a decision, as the user who creates it. The answer comes in its status,
          and a minute later the Inquiry is deleted.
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
            description: Spec is the question. It cannot be changed.
            properties:
              asker:
                description: Asker is set at admission, whatever the client sent.
                properties:
                  extra:
                    additionalProperties:
                      items:
                        type: string
                      type: array
                    description: Extra holds the authenticator's other attributes,
                      which an authorizer may need.
                    type: object
                  groups:
                    description: Groups are the user's groups.
                    items:
                      type: string
                    type: array
                  uid:
                    description: UID is the user's id.
                    type: string
                  username:
                    description: Username is the user's name, as the API server authenticated
                      it.
                    type: string
                type: object
              checks:
                description: Checks asks the server to try its settings. The user
                  must be allowed to list ApprovalPolicies.
                type: boolean
              decision:
                description: Decision is the user's own, in a member of a fleet that
                  runs with --fleet-local-decisions.
                properties:
                  action:
                    description: Action is Undo or BreakGlass.
                    enum:
                    - Undo
                    - BreakGlass
                    type: string
                  digest:
                    description: Digest names what the user saw.
                    type: string
                  patch:
                    description: Patch is what to undo, in place of a Proposal. It
                      needs its UID.
                    properties:
                      kind:
                        description: Kind is ClusterObjectPatch or ObjectPatch.
                        type: string
                      name:
                        description: Name is the patch's name.
                        type: string
                      namespace:
                        description: Namespace is empty for a ClusterObjectPatch.
                        type: string
                      uid:
                        description: UID tells the patch from a later one of the same
                          name.
                        type: string
                    required:
                    - kind
                    - name
                    type: object
                  proposal:
                    description: Proposal is what to break glass on, or to undo as
                      a whole. It needs its UID.
                    properties:
                      name:
                        description: Name is the Proposal's name.
                        type: string
                      namespace:
                        description: Namespace is the Proposal's namespace.
                        type: string
                      uid:
                        description: UID tells the Proposal from a later one of the
                          same name.
                        type: string
                    required:
                    - name
                    - namespace
                    type: object
                  reason:
                    description: Reason is the user's own text. Breaking glass needs
                      one.
                    maxLength: 3000
                    type: string
                  revertAfter:
                    description: RevertAfter is how long a break-glass change lasts.
                    maxLength: 32
                    type: string
                required:
                - action
                - digest
                type: object
              owner:
                description: Owner asks which GitOps tool manages an object.
                properties:
                  paths:
                    description: Paths are JSON pointers to up to 100 fields. The
                      answer says whether the owner would put a change to each back.
                    items:
                      type: string
                    type: array
                  target:
                    description: Target is the object.
                    properties:
                      apiVersion:
                        description: APIVersion is the object's group and version.
                        type: string
                      kind:
                        description: Kind is the object's kind.
                        type: string
                      name:
                        description: Name is the object's name.
                        type: string
                      namespace:
                        description: Namespace is empty for a cluster-scoped object.
                        type: string
                      subresource:
                        description: Subresource is the subresource that is written,
                          if any.
                        type: string
                    required:
                    - apiVersion
                    - kind
                    - name
                    type: object
                required:
                - target
                type: object
              policies:
                description: Policies asks what the user may propose.
                type: boolean
              proposal:
                description: Proposal asks what would become of this Proposal.
                properties:
                  evictions:
                    description: Evictions evict Pods, in order, after the patches.
                      They cannot be undone.
                    items:
                      description: Eviction asks that one Pod be evicted, as far as
                        its disruption budgets allow.
                      properties:
                        name:
                          description: Name is the Pod's name. Only the Pod that has
                            it at the first preview is evicted.
                          minLength: 1
                          type: string
                        namespace:
                          description: Namespace is the Pod's namespace.
                          minLength: 1
                          type: string
                      required:
                      - name
                      - namespace
                      type: object
                    type: array
                  forPatch:
                    description: ForPatch names the hand-written patch that this Proposal
                      asks approval for. Only Countersign sets it.
                    properties:
                      generation:
                        description: Generation is the patch's metadata.generation.
                        format: int64
                        type: integer
                      kind:
                        description: Kind is ClusterObjectPatch or ObjectPatch.
                        type: string
                      name:
                        description: Name is the patch's name.
                        type: string
                      namespace:
                        description: Namespace is empty for a ClusterObjectPatch.
                        type: string
                      uid:
                        description: UID tells the patch from a later one of the same
                          name.
                        type: string
                    required:
                    - generation
                    - kind
                    - name
                    type: object
                  mode:
                    description: 'Mode is InOrder if left out: one decision, and a
                      failure stops the later changes and leaves the earlier ones.
                      AllOrNothing: one decision, and a failure or a failed health
                      check undoes the rest; it takes only patches. Independent: each
                      change is decided and made alone, which suits changes for several
                      teams.'
                    enum:
                    - InOrder
                    - AllOrNothing
                    - Independent
                    type: string
                  objects:
                    description: Objects are whole manifests to create. An existing
                      object is never overwritten.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  partOf:
                    description: PartOf names the independent Proposal of which this
                      is one change. Only Countersign sets it.
                    properties:
                      change:
                        description: Change counts from 1, in the preview's order.
                        format: int32
                        type: integer
                      changes:
                        description: Changes is how many there are.
                        format: int32
                        type: integer
                      name:
                        description: Name is the Proposal's name.
                        type: string
                      namespace:
                        description: Namespace is the Proposal's namespace.
                        type: string
                      uid:
                        description: UID tells the Proposal from a later one of the
                          same name.
                        type: string
                    required:
                    - change
                    - changes
                    - name
                    - namespace
                    type: object
                  patches:
                    description: Patches change existing objects, in order, after
                      the objects are created.
                    items:
                      description: ProposedPatch becomes an ObjectPatch if it has
                        a namespace, and a ClusterObjectPatch if not.
                      properties:
                        drift:
                          description: Drift turns on repairs. Without it, drift is
                            reported and left.
                          properties:
                            retryAmount:
                              default: 3
                              description: RetryAmount is the number of repairs in
                                a streak. 0 is unlimited.
                              format: int32
                              minimum: 0
                              type: integer
                            retryInterval:
                              default: 5m
                              description: RetryInterval is the wait before the first
                                repair, at most 24h. It doubles with each repair of
                                a streak, up to 24h.
                              maxLength: 32
                              type: string
                            stabilizationWindow:
                              default: 15m
                              description: StabilizationWindow is the time without
                                drift that ends a streak.
                              maxLength: 32
                              type: string
                          type: object
                        jsonPatch:
                          description: JSONPatch has operations on single fields and
                            list items. They run in order, after strategicMerge or
                            patch.
                          items:
                            description: SelectorOperation changes a field, or the
                              list items that a path names or a CEL expression selects.
                            properties:
                              matchPolicy:
                                default: ExactlyOne
                                description: MatchPolicy is ExactlyOne or All.
                                enum:
                                - ExactlyOne
                                - All
                                type: string
                              op:
                                description: Op is add (sets a value, and makes missing
                                  parents), replace (sets one that exists) or remove.
                                enum:
                                - add
                                - replace
                                - remove
                                type: string
                              path:
                                description: |-
                                  Path is a JSON pointer. A segment such as [name=app] names a list item, and one @ stands for the items that selector picks.
                                  With add, a last segment of - appends the value to a list that lacks it: /spec/template/spec/tolerations/-.
                                maxLength: 1024
                                type: string
                              selector:
                                description: Selector is a CEL expression over item,
                                  such as item.name == "app". It is given only if
                                  path has an @.
                                maxLength: 1024
                                type: string
                              value:
                                description: Value is the new value. It must not be
                                  null, and is left out for remove.
                                x-kubernetes-preserve-unknown-fields: true
                            required:
                            - op
                            - path
                            type: object
                          maxItems: 100
                          type: array
                          x-kubernetes-list-type: atomic
                        listKeys:
                          description: |-
                            ListKeys says how the lists in strategicMerge merge, for a kind that is not one of Kubernetes' own.
                            Admission sets it from the cluster's schema, so that an approved patch keeps its meaning.
                          items:
                            description: ListKeys is what a schema says of one list.
                            properties:
                              keys:
                                description: Keys are the members that together identify
                                  an item of a map.
                                items:
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                              path:
                                description: Path is the list's JSON pointer, with
                                  * for the items of the lists that it lies in.
                                type: string
                              type:
                                description: Type is map (items merge by their keys),
                                  set (values are added) or atomic (the list is replaced).
                                enum:
                                - atomic
                                - set
                                - map
                                type: string
                            required:
                            - path
                            - type
                            type: object
                          maxItems: 100
                          type: array
                          x-kubernetes-list-type: atomic
                        namespace:
                          description: Namespace is the target's namespace. Leave
                            it out for a cluster-scoped target.
                          type: string
                        once:
                          description: |-
                            Once writes the patch to one object, and never again or to a namesake, as for a restart or a cordon. The patch then retires
                            as Done, and can still be undone. It cannot be changed, and excludes drift.
                          type: boolean
                        patch:
                          description: 'Patch is an RFC 7386 merge patch: null deletes
                            a field, and a list replaces the whole list, even one
                            of containers.'
                          type: object
                          x-kubernetes-map-type: atomic
                          x-kubernetes-preserve-unknown-fields: true
                        requeueInterval:
                          default: 5m
                          description: RequeueInterval is the longest a change may
                            go unseen where Countersign may not watch the target.
                          maxLength: 32
                          type: string
                        retryAmount:
                          default: 3
                          description: RetryAmount is how often a transiently failing
                            write is tried again. 0 is unlimited.
                          format: int32
                          minimum: 0
                          type: integer
                        revertAfter:
                          description: RevertAfter undoes the patch this long after
                            it was first applied.
                          maxLength: 32
                          type: string
                        strategicMerge:
                          description: |-
                            StrategicMerge is a patch as for kubectl patch, and the form to use for most changes. Items of a list with keys, such as
                            containers and env, merge by their key, and {name: x, $patch: delete} removes one. null deletes a field. A list without
                            keys, such as tolerations or args, replaces the whole list: add to it with jsonPatch.
                          type: object
                          x-kubernetes-map-type: atomic
                          x-kubernetes-preserve-unknown-fields: true
                        targetRef:
                          description: TargetRef names the object to change. It cannot
                            be changed.
                          properties:
                            apiVersion:
                              description: APIVersion is the target's group and version,
                                such as apps/v1.
                              minLength: 1
                              type: string
                            kind:
                              description: Kind is the target's kind.
                              minLength: 1
                              type: string
                            name:
                              description: Name is the target's name.
                              minLength: 1
                              type: string
                            subresource:
                              description: Subresource is resize, to change a running
                                Pod's resources.
                              enum:
                              - resize
                              type: string
                          required:
                          - apiVersion
                          - kind
                          - name
                          type: object
                        verify:
                          description: Verify undoes the patch if the target does
                            not become healthy.
                          properties:
                            timeout:
                              description: Timeout is how long the target has to finish
                                its rollout and become healthy.
                              maxLength: 32
                              type: string
                          type: object
                      required:
                      - targetRef
                      type: object
                    type: array
                  proposer:
                    description: Proposer is set at admission, whatever the client
                      sent.
                    properties:
                      extra:
                        additionalProperties:
                          items:
                            type: string
                          type: array
                        description: Extra holds the authenticator's other attributes,
                          which an authorizer may need.
                        type: object
                      groups:
                        description: Groups are the user's groups.
                        items:
                          type: string
                        type: array
                      uid:
                        description: UID is the user's id.
                        type: string
                      username:
                        description: Username is the user's name, as the API server
                          authenticated it.
                        type: string
                    type: object
                  rationale:
                    description: Rationale says why. Approvers see it as plain text.
                    type: string
                  submittedAt:
                    description: SubmittedAt is set at admission. It orders Proposals
                      that were created in the same second.
                    format: date-time
                    type: string
                  title:
                    description: Title says in one line what the change does.
                    maxLength: 1000
                    minLength: 1
                    type: string
                required:
                - title
                type: object
              undo:
                description: Undo asks approvers to undo one of the user's own Proposals.
                  It undoes nothing by itself.
                properties:
                  proposal:
                    description: Proposal is its name.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                  reason:
                    description: Reason says why. Approvers see it as plain text.
                    maxLength: 1000
                    minLength: 1
                    type: string
                required:
                - proposal
                - reason
                type: object
            type: object
          status:
            description: Status is absent until Countersign has answered.
            properties:
              checks:
                description: Checks are the settings that were tried just now.
                items:
                  description: Check is one part of an installation, tried.
                  properties:
                    area:
                      description: Area is what was checked, such as Slack.
                      type: string
                    mend:
                      description: Mend says what to do about it.
                      type: string
                    message:
                      description: Message says what was found.
                      type: string
                    result:
                      description: Result is OK, Warning, Failed or Off.
                      type: string
                  required:
                  - area
                  - message
                  - result
                  type: object
                type: array
              counted:
                description: Counted says what follows from a decision that the gate
                  has stored.
                type: string
              error:
                description: Error says why there is no answer now. Asking again may
                  give one.
                type: string
              ownership:
                description: Ownership is the verdict on the object.
                properties:
                  appliedRevision:
                    description: AppliedRevision is the commit that the target was
                      last applied from, where the owner reports one that it has not
                      applied.
                    type: string
                  chain:
                    description: Chain names the objects that manage the owner in
                      turn, nearest first.
                    items:
                      type: string
                    type: array
                  conflict:
                    description: Conflict is True if the owner will put a patched
                      field back, False if not, and Unknown if that cannot be told.
                    type: string
                  fields:
                    description: Fields gives the verdict for each field.
                    items:
                      description: FieldVerdict says whether the owner will put one
                        field back.
                      properties:
                        adopted:
                          description: Adopted is true if the object shows that the
                            owner applies the patch's value too.
                          type: boolean
                        ignored:
                          description: Ignored is true if an ignore rule keeps Git's
                            value out of the field.
                          type: boolean
                        message:
                          description: Message says when, or why not.
                          type: string
                        path:
                          description: Path is the field.
                          type: string
                        reverts:
                          description: Reverts is True, False or Unknown.
                          type: string
                      required:
                      - message
                      - path
                      - reverts
                      type: object
                    type: array
                  message:
                    description: Message is the verdict in a sentence or two.
                    type: string
                  owner:
                    description: Owner is absent if no tool manages the target, or
                      if several claim it.
                    properties:
                      kind:
                        description: Kind is Application, Kustomization, HelmRelease,
                          RootSync or RepoSync.
                        type: string
                      name:
                        description: Name is the owner's name.
                        type: string
                      namespace:
                        description: Namespace is the owner's namespace.
                        type: string
                      path:
                        description: Path is the folder in the source.
                        type: string
                      repoURL:
                        description: RepoURL is the owner's source, without credentials.
                        type: string
                      revision:
                        description: Revision is the revision that the owner last
                          reported.
                        type: string
                      tool:
                        description: Tool is ArgoCD, Flux or ConfigSync.
                        type: string
                    required:
                    - tool
                    type: object
                  reason:
                    description: Reason is the verdict's cause in one word.
                    type: string
                  windows:
                    description: Windows describes the owner's sync windows.
                    items:
                      type: string
                    type: array
                required:
                - conflict
                - message
                - reason
                type: object
              policies:
                description: Policies are those that name the user as a proposer.
                items:
                  description: Allowance is the part of an ApprovalPolicy that its
                    proposers may see. It names no person and no channel.
                  properties:
                    autoApprove:
                      description: AutoApprove says which changes need no person,
                        if every policy that governs them agrees.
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
                          description: When is an expression like a rule's, which
                            must hold for each change. Left out, it always does.
                          type: string
                      type: object
                    closed:
                      description: Closed says why the policy allows no write at this
                        moment.
                      type: string
                    expiresAfter:
                      description: ExpiresAfter is how long a Proposal waits for them.
                      maxLength: 32
                      type: string
                    gitOnly:
                      description: GitOnly is set if changes can be approved only
                        as pull requests, or by breaking glass.
                      type: boolean
                    policy:
                      description: Policy is the ApprovalPolicy's name.
                      type: string
                    remedies:
                      description: Remedies are what approvers may do about a GitOps
                        conflict.
                      items:
                        description: RemedyType is a way to end a GitOps conflict.
                        enum:
                        - PullRequest
                        - IgnoreRule
                        - Hold
                        type: string
                      type: array
                    requiredApprovals:
                      description: RequiredApprovals is how many people must agree.
                      format: int32
                      type: integer
                    rules:
                      description: Rules must hold for each change.
                      items:
                        description: PolicyRule is a condition on the values of a
                          change.
                        properties:
                          expression:
                            description: Expression is CEL over object, oldObject,
                              namespaceObject and request, as in a ValidatingAdmissionPolicy.
                              It must give true.
                            minLength: 1
                            type: string
                          message:
                            description: Message tells the proposer what the rule
                              asks for. Left out, the expression does.
                            maxLength: 1000
                            type: string
                        required:
                        - expression
                        type: object
                      type: array
                    targets:
                      description: Targets are the objects and fields that may be
                        changed.
                      items:
                        description: PolicyTarget matches objects and their fields.
                        properties:
                          group:
                            description: 'Group is the API group: empty for the core
                              group, * for any.'
                            type: string
                          kind:
                            description: Kind is the object's kind, or * for any.
                            minLength: 1
                            type: string
                          names:
                            description: Names are patterns in which * stands for
                              any text. Left out, all names match.
                            items:
                              type: string
                            minItems: 1
                            type: array
                          namespaceSelector:
                            description: NamespaceSelector matches the labels of the
                              object's namespace, or a Namespace's own. It matches
                              no other cluster-scoped object.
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
                            description: Namespaces are patterns like names. Left
                              out, all namespaces and cluster-scoped objects match.
                              With kind *, no pattern matches a cluster-scoped object.
                            items:
                              type: string
                            minItems: 1
                            type: array
                          paths:
                            description: Paths are JSON pointers that match by segment
                              prefix, * standing for one segment. Left out, all fields
                              match.
                            items:
                              type: string
                            minItems: 1
                            type: array
                          selector:
                            description: Selector matches the object's labels as they
                              are before the change, and a new object's as they are
                              proposed.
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
                            description: Verbs are patch, create, evict and delete,
                              which lets approvers undo a creation. Left out, only
                              patch matches.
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
                    windows:
                      description: Windows limit when targets are written.
                      items:
                        description: Window is a recurring span of time.
                        properties:
                          duration:
                            description: Duration is the window's length, in elapsed
                              time.
                            maxLength: 32
                            type: string
                          kind:
                            description: Kind is deny (no writes inside) or allow
                              (writes only inside one of the policy's allow windows).
                            enum:
                            - allow
                            - deny
                            type: string
                          schedule:
                            description: Schedule is a five-field cron expression
                              for the window's start.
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
                  required:
                  - policy
                  - requiredApprovals
                  type: object
                type: array
              preview:
                description: Preview is the dry run of the Proposal.
                items:
                  description: ChangePreview is the dry run of one change.
                  properties:
                    fields:
                      description: Fields are the touched fields, before and after.
                      items:
                        description: FieldChange is one field of a target, before
                          and after a change.
                        properties:
                          after:
                            description: After is the new value as the API server
                              stores it, in the same form. It is empty if the field
                              is removed.
                            type: string
                          before:
                            description: Before is the old value as compact JSON with
                              sorted keys. It is empty if the field was absent.
                            type: string
                          managers:
                            description: Managers lists the field managers that owned
                              the old value.
                            items:
                              type: string
                            type: array
                          path:
                            description: |-
                              Path is a JSON pointer. Inside a list, a segment is [key=value] where a key identifies the
                              item, its index where none does, and @ where the item is not known yet.
                            type: string
                          pinned:
                            description: |-
                              Pinned is the path by which an undo finds the field again, where Path is not enough for that: each item is named by
                              all of the schema's keys or by its content. Only a record of a write has it.
                            type: string
                          precedes:
                            description: Precedes names the items that came after
                              a list item that is removed, nearest first, so that
                              an undo puts it back in its place.
                            items:
                              type: string
                            type: array
                          rivals:
                            description: Rivals lists the other field managers from
                              which a repair has since taken the field back.
                            items:
                              type: string
                            type: array
                          sideEffect:
                            description: SideEffect marks a field that the patch does
                              not name, but that defaulting or a webhook changes with
                              it.
                            type: boolean
                        required:
                        - path
                        type: object
                      type: array
                    gitOps:
                      description: GitOps says who else manages the target.
                      properties:
                        appliedRevision:
                          description: AppliedRevision is the commit that the target
                            was last applied from, where the owner reports one that
                            it has not applied.
                          type: string
                        chain:
                          description: Chain names the objects that manage the owner
                            in turn, nearest first.
                          items:
                            type: string
                          type: array
                        conflict:
                          description: Conflict is True if the owner will put a patched
                            field back, False if not, and Unknown if that cannot be
                            told.
                          type: string
                        fields:
                          description: Fields gives the verdict for each field.
                          items:
                            description: FieldVerdict says whether the owner will
                              put one field back.
                            properties:
                              adopted:
                                description: Adopted is true if the object shows that
                                  the owner applies the patch's value too.
                                type: boolean
                              ignored:
                                description: Ignored is true if an ignore rule keeps
                                  Git's value out of the field.
                                type: boolean
                              message:
                                description: Message says when, or why not.
                                type: string
                              path:
                                description: Path is the field.
                                type: string
                              reverts:
                                description: Reverts is True, False or Unknown.
                                type: string
                            required:
                            - message
                            - path
                            - reverts
                            type: object
                          type: array
                        message:
                          description: Message is the verdict in a sentence or two.
                          type: string
                        owner:
                          description: Owner is absent if no tool manages the target,
                            or if several claim it.
                          properties:
                            kind:
                              description: Kind is Application, Kustomization, HelmRelease,
                                RootSync or RepoSync.
                              type: string
                            name:
                              description: Name is the owner's name.
                              type: string
                            namespace:
                              description: Namespace is the owner's namespace.
                              type: string
                            path:
                              description: Path is the folder in the source.
                              type: string
                            repoURL:
                              description: RepoURL is the owner's source, without
                                credentials.
                              type: string
                            revision:
                              description: Revision is the revision that the owner
                                last reported.
                              type: string
                            tool:
                              description: Tool is ArgoCD, Flux or ConfigSync.
                              type: string
                          required:
                          - tool
                          type: object
                        reason:
                          description: Reason is the verdict's cause in one word.
                          type: string
                        windows:
                          description: Windows describes the owner's sync windows.
                          items:
                            type: string
                          type: array
                      required:
                      - conflict
                      - message
                      - reason
                      type: object
                    pinnedUID:
                      description: PinnedUID is the UID of the object that a one-time
                        change or an eviction is for. A namesake is not changed.
                      type: string
                    predicted:
                      description: Predicted marks fields whose new values come from
                        the spec alone, as no dry run was possible.
                      type: boolean
                    routes:
                      description: Routes say which policies selected the target by
                        its labels, and whom they asked.
                      items:
                        description: Route is what a policy with selectors or routing
                          made of a target, as it was before a change.
                        properties:
                          channel:
                            description: Channel is what channelFrom gave.
                            type: string
                          from:
                            description: From is a digest of that expression.
                            type: string
                          groups:
                            description: Groups are what approversFrom gave.
                            items:
                              type: string
                            type: array
                          policy:
                            description: Policy is the ApprovalPolicy's name.
                            type: string
                          selected:
                            description: Selected has the selectors that matched,
                              as text.
                            items:
                              type: string
                            type: array
                        required:
                        - policy
                        type: object
                      type: array
                    supersedes:
                      description: Supersedes lists the older patches that approval
                        retires.
                      items:
                        description: PatchRef names a ClusterObjectPatch or an ObjectPatch.
                        properties:
                          kind:
                            description: Kind is ClusterObjectPatch or ObjectPatch.
                            type: string
                          name:
                            description: Name is the patch's name.
                            type: string
                          namespace:
                            description: Namespace is empty for a ClusterObjectPatch.
                            type: string
                          uid:
                            description: UID tells the patch from a later one of the
                              same name.
                            type: string
                        required:
                        - kind
                        - name
                        type: object
                      type: array
                    target:
                      description: Target is the object that changes.
                      properties:
                        apiVersion:
                          description: APIVersion is the object's group and version.
                          type: string
                        kind:
                          description: Kind is the object's kind.
                          type: string
                        name:
                          description: Name is the object's name.
                          type: string
                        namespace:
                          description: Namespace is empty for a cluster-scoped object.
                          type: string
                        subresource:
                          description: Subresource is the subresource that is written,
                            if any.
                          type: string
                      required:
                      - apiVersion
                      - kind
                      - name
                      type: object
                    targetMissing:
                      description: TargetMissing marks a target that does not exist
                        yet.
                      type: boolean
                    verb:
                      description: Verb is patch, create or evict.
                      enum:
                      - patch
                      - create
                      - evict
                      - delete
                      type: string
                    warnings:
                      description: Warnings are what an approver should know.
                      items:
                        type: string
                      type: array
                  required:
                  - target
                  - verb
                  type: object
                type: array
              refusal:
                description: Refusal says why there is no other answer.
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
              review:
                description: Review is what the covering policies would ask for.
                properties:
                  actions:
                    description: 'Actions are the ways to approve: Keep, Apply and
                      ApproveAsPullRequest, as far as each is on offer.'
                    items:
                      description: Action is what a person decides on.
                      type: string
                    type: array
                  autoApproved:
                    description: AutoApproved is set if the policies' autoApprove
                      takes the place of people. In a dry run, it would as things
                      stand.
                    type: boolean
                  expiresAt:
                    description: ExpiresAt is when the Proposal expires without a
                      decision.
                    format: date-time
                    type: string
                  gitOnly:
                    description: GitOnly is set where Apply is left out only because
                      of a policy's gitOnly, so that breaking glass can still choose
                      it.
                    type: boolean
                  githubRepositories:
                    description: GitHubRepositories get a pull request.
                    items:
                      type: string
                    type: array
                  keep:
                    description: Keep is set where a GitOps owner would revert a change
                      that can be held. It joins the actions once its proof is in.
                    properties:
                      changes:
                        description: Changes are those that would be held and, unless
                          they are temporary, proposed to Git. They count from 1,
                          in the preview's order.
                        items:
                          format: int32
                          type: integer
                        type: array
                      digest:
                        description: Digest names the preview together with the proof.
                          A vote to keep counts only with it. It is empty until the
                          proof is in.
                        type: string
                      holdFor:
                        description: HoldFor is how long a hold lasts unless it is
                          extended.
                        maxLength: 32
                        type: string
                    required:
                    - changes
                    type: object
                  notAutoApproved:
                    description: NotAutoApproved says why a person must decide, although
                      a covering policy has autoApprove.
                    type: string
                  policies:
                    description: Policies names the covering policies.
                    items:
                      type: string
                    type: array
                  requiredApprovals:
                    description: RequiredApprovals is the highest quorum among them.
                      Each policy's own quorum must be met.
                    format: int32
                    type: integer
                  slackChannels:
                    description: SlackChannels get a card.
                    items:
                      type: string
                    type: array
                  url:
                    description: URL is the Proposal's review page.
                    type: string
                required:
                - actions
                - expiresAt
                - policies
                - requiredApprovals
                type: object
              url:
                description: URL is where browsers reach the review pages.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
