---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: proposals.countersign.dev
spec:
  group: countersign.dev
  names:
    categories:
    - countersign
    kind: Proposal
    listKind: ProposalList
    plural: proposals
    singular: proposal
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.title
      name: Title
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.proposer.username
      name: Proposer
      priority: 1
      type: string
    - jsonPath: .status.grant.approvedBy
      name: Approver
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .spec.mode
      name: Mode
      priority: 1
      type: string
    - jsonPath: .status.headline
      name: Now
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Proposal asks people to approve changes to the cluster. Nothing
          changes until they do, or a policy's autoApprove does.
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
            description: Spec is the request. It cannot be changed.
            properties:
              evictions:
                description: Evictions evict Pods, in order, after the patches. They
                  cannot be undone.
                items:
                  description: Eviction asks that one Pod be evicted, as far as its
                    disruption budgets allow.
                  properties:
                    name:
                      description: Name is the Pod's name. Only the Pod that has it
                        at the first preview is evicted.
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
                description: 'Mode is InOrder if left out: one decision, and a failure
                  stops the later changes and leaves the earlier ones. AllOrNothing:
                  one decision, and a failure or a failed health check undoes the
                  rest; it takes only patches. Independent: each change is decided
                  and made alone, which suits changes for several teams.'
                enum:
                - InOrder
                - AllOrNothing
                - Independent
                type: string
              objects:
                description: Objects are whole manifests to create. An existing object
                  is never overwritten.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              partOf:
                description: PartOf names the independent Proposal of which this is
                  one change. Only Countersign sets it.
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
                    description: UID tells the Proposal from a later one of the same
                      name.
                    type: string
                required:
                - change
                - changes
                - name
                - namespace
                type: object
              patches:
                description: Patches change existing objects, in order, after the
                  objects are created.
                items:
                  description: ProposedPatch becomes an ObjectPatch if it has a namespace,
                    and a ClusterObjectPatch if not.
                  properties:
                    drift:
                      description: Drift turns on repairs. Without it, drift is reported
                        and left.
                      properties:
                        retryAmount:
                          default: 3
                          description: RetryAmount is the number of repairs in a streak.
                            0 is unlimited.
                          format: int32
                          minimum: 0
                          type: integer
                        retryInterval:
                          default: 5m
                          description: RetryInterval is the wait before the first
                            repair, at most 24h. It doubles with each repair of a
                            streak, up to 24h.
                          maxLength: 32
                          type: string
                        stabilizationWindow:
                          default: 15m
                          description: StabilizationWindow is the time without drift
                            that ends a streak.
                          maxLength: 32
                          type: string
                      type: object
                    jsonPatch:
                      description: JSONPatch has operations on single fields and list
                        items. They run in order, after strategicMerge or patch.
                      items:
                        description: SelectorOperation changes a field, or the list
                          items that a path names or a CEL expression selects.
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
                            description: Selector is a CEL expression over item, such
                              as item.name == "app". It is given only if path has
                              an @.
                            maxLength: 1024
                            type: string
                          value:
                            description: Value is the new value. It must not be null,
                              and is left out for remove.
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
                            description: Path is the list's JSON pointer, with * for
                              the items of the lists that it lies in.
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
                      description: Namespace is the target's namespace. Leave it out
                        for a cluster-scoped target.
                      type: string
                    once:
                      description: |-
                        Once writes the patch to one object, and never again or to a namesake, as for a restart or a cordon. The patch then retires
                        as Done, and can still be undone. It cannot be changed, and excludes drift.
                      type: boolean
                    patch:
                      description: 'Patch is an RFC 7386 merge patch: null deletes
                        a field, and a list replaces the whole list, even one of containers.'
                      type: object
                      x-kubernetes-map-type: atomic
                      x-kubernetes-preserve-unknown-fields: true
                    requeueInterval:
                      default: 5m
                      description: RequeueInterval is the longest a change may go
                        unseen where Countersign may not watch the target.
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
                      description: RevertAfter undoes the patch this long after it
                        was first applied.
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
                      description: Verify undoes the patch if the target does not
                        become healthy.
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
                description: Proposer is set at admission, whatever the client sent.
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
          status:
            description: Status is written by Countersign alone.
            properties:
              changes:
                description: Changes says where each change that has been begun stands
                  now, as a proposer may not read patches.
                items:
                  description: ChangeStatus is where one of a Proposal's changes stands
                    now.
                  properties:
                    change:
                      description: Change counts from 1, in the preview's order.
                      format: int32
                      type: integer
                    headline:
                      description: Headline says it in a few plain words.
                      type: string
                    message:
                      description: Message says why.
                      type: string
                    pullRequest:
                      description: PullRequest leads to the change's latest pull request.
                      type: string
                    state:
                      description: State is the headline in one word, such as InForce,
                        Held, OutOfRepairs, InGit, Unhealthy or Undone.
                      type: string
                    verifying:
                      description: Verifying is true while verify.timeout may still
                        undo the change.
                      type: boolean
                  required:
                  - change
                  - headline
                  - state
                  type: object
                type: array
              conditions:
                description: Conditions are Ready, Approved and Notified. InEffect
                  appears, as False, while an applied patch has drifted or stopped,
                  and once a change is undone or replaced. AwaitingConfirmation repeats
                  its patches' condition.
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
              created:
                description: Created lists the objects of spec.objects that were created.
                items:
                  description: ObjectRef names an object in the cluster.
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
                type: array
              createdObjects:
                description: CreatedObjects holds the UID of each of them, and what
                  has become of its undo.
                items:
                  description: CreatedObject is an object that a Proposal created,
                    and what has become of its undo.
                  properties:
                    change:
                      description: Change counts from 1, in the order of spec.objects.
                      format: int32
                      type: integer
                    decisions:
                      description: Decisions are the votes to delete it.
                      items:
                        description: Decision is one person's counted answer.
                        properties:
                          action:
                            description: Action is Apply, Keep or ApproveAsPullRequest
                              on a Proposal; Keep, PullRequest, IgnoreRule, ExtendHold,
                              Reapply, Pause, EndRule or Revert on a patch; Revert
                              or Delete on a created object.
                            type: string
                          breakGlass:
                            description: BreakGlass marks an approval that needs no
                              quorum and no open window.
                            type: boolean
                          channel:
                            description: Channel is Slack, GitHub, Web or CLI.
                            type: string
                          digest:
                            description: Digest names what the person saw.
                            type: string
                          proof:
                            description: Proof is the digest that a vote to keep a
                              Proposal was given for.
                            type: string
                          reason:
                            description: Reason is the person's own text.
                            type: string
                          revertAfter:
                            description: RevertAfter is how long a break-glass change
                              lasts.
                            maxLength: 32
                            type: string
                          source:
                            description: Source is the channel's own id for the decision,
                              such as a GitHub review's.
                            type: string
                          time:
                            description: Time is when the decision was counted.
                            format: date-time
                            type: string
                          verdict:
                            description: Verdict is Approve or Reject.
                            type: string
                          who:
                            description: Who decided.
                            properties:
                              email:
                                description: Email is the person's address, if the
                                  provider gave one.
                                type: string
                              groups:
                                description: Groups are the person's Kubernetes groups.
                                items:
                                  type: string
                                type: array
                              issuer:
                                description: Issuer is the provider's URL, or kubernetes
                                  for the API server. With the subject, it identifies
                                  the person.
                                type: string
                              subject:
                                description: Subject is the provider's stable id for
                                  the person.
                                type: string
                              username:
                                description: Username is the person's Kubernetes user
                                  name.
                                type: string
                            required:
                            - issuer
                            - subject
                            - username
                            type: object
                        required:
                        - action
                        - channel
                        - digest
                        - time
                        - verdict
                        - who
                        type: object
                      type: array
                    mergedIn:
                      description: MergedIn is the pull request that has added the
                        object to Git.
                      type: string
                    message:
                      description: Message says why.
                      type: string
                    order:
                      description: Order is signed at their quorum. Its action is
                        Revert if it is part of an undo of the whole Proposal, and
                        otherwise Delete.
                      properties:
                        action:
                          description: Action is Keep, PullRequest, IgnoreRule, ExtendHold,
                            Reapply, Pause, EndRule, Revert or Delete.
                          type: string
                        approvers:
                          description: Approvers are the people who made up the quorum.
                          items:
                            description: Identity is a person, as the OIDC provider
                              describes them, or the API server for a decision from
                              the command line.
                            properties:
                              email:
                                description: Email is the person's address, if the
                                  provider gave one.
                                type: string
                              groups:
                                description: Groups are the person's Kubernetes groups.
                                items:
                                  type: string
                                type: array
                              issuer:
                                description: Issuer is the provider's URL, or kubernetes
                                  for the API server. With the subject, it identifies
                                  the person.
                                type: string
                              subject:
                                description: Subject is the provider's stable id for
                                  the person.
                                type: string
                              username:
                                description: Username is the person's Kubernetes user
                                  name.
                                type: string
                            required:
                            - issuer
                            - subject
                            - username
                            type: object
                          type: array
                        cause:
                          description: 'Cause is set if nobody chose this undo: the
                            approvers allowed it with an all-or-nothing Proposal,
                            which has failed in this way.'
                          type: string
                        confirmed:
                          description: Confirmed lists the consequences that the approvers
                            were shown and accepted. Those of a pull request end with
                            their digest.
                          items:
                            type: string
                          type: array
                        digest:
                          description: Digest names what the approvers saw, and identifies
                            the order.
                          type: string
                        owner:
                          description: Owner is the GitOps owner that the approvers
                            saw.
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
                          description: Reason is the text of the last approver who
                            gave one.
                          type: string
                        signature:
                          description: Signature covers the fields above and the UID
                            and generation of the patch or Proposal that holds the
                            order.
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
                        time:
                          description: Time is when quorum was reached.
                          format: date-time
                          type: string
                      required:
                      - action
                      - approvers
                      - digest
                      - signature
                      - time
                      type: object
                    refusals:
                      description: Refusals counts the orders that could not be carried
                        out. Each voids its votes.
                      format: int32
                      type: integer
                    state:
                      description: State is empty until there is an order, and then
                        Ordered, Deleting, Deleted, Gone or Refused.
                      type: string
                    uid:
                      description: UID tells the object from a later one of the same
                        name, which is never deleted.
                      type: string
                  required:
                  - change
                  - uid
                  type: object
                type: array
              decisions:
                description: Decisions are the answers that count for the current
                  digest.
                items:
                  description: Decision is one person's counted answer.
                  properties:
                    action:
                      description: Action is Apply, Keep or ApproveAsPullRequest on
                        a Proposal; Keep, PullRequest, IgnoreRule, ExtendHold, Reapply,
                        Pause, EndRule or Revert on a patch; Revert or Delete on a
                        created object.
                      type: string
                    breakGlass:
                      description: BreakGlass marks an approval that needs no quorum
                        and no open window.
                      type: boolean
                    channel:
                      description: Channel is Slack, GitHub, Web or CLI.
                      type: string
                    digest:
                      description: Digest names what the person saw.
                      type: string
                    proof:
                      description: Proof is the digest that a vote to keep a Proposal
                        was given for.
                      type: string
                    reason:
                      description: Reason is the person's own text.
                      type: string
                    revertAfter:
                      description: RevertAfter is how long a break-glass change lasts.
                      maxLength: 32
                      type: string
                    source:
                      description: Source is the channel's own id for the decision,
                        such as a GitHub review's.
                      type: string
                    time:
                      description: Time is when the decision was counted.
                      format: date-time
                      type: string
                    verdict:
                      description: Verdict is Approve or Reject.
                      type: string
                    who:
                      description: Who decided.
                      properties:
                        email:
                          description: Email is the person's address, if the provider
                            gave one.
                          type: string
                        groups:
                          description: Groups are the person's Kubernetes groups.
                          items:
                            type: string
                          type: array
                        issuer:
                          description: Issuer is the provider's URL, or kubernetes
                            for the API server. With the subject, it identifies the
                            person.
                          type: string
                        subject:
                          description: Subject is the provider's stable id for the
                            person.
                          type: string
                        username:
                          description: Username is the person's Kubernetes user name.
                          type: string
                      required:
                      - issuer
                      - subject
                      - username
                      type: object
                  required:
                  - action
                  - channel
                  - digest
                  - time
                  - verdict
                  - who
                  type: object
                type: array
              digest:
                description: Digest names the preview. A decision counts only for
                  the current digest.
                type: string
              evictions:
                description: Evictions has the state of each entry of spec.evictions
                  that has had its turn. Gone is a Pod that went before an eviction
                  was confirmed.
                items:
                  description: EvictionState is how far an eviction has come.
                  enum:
                  - Begun
                  - Blocked
                  - Evicted
                  - Gone
                  type: string
                type: array
              finishedAt:
                description: FinishedAt is when the phase became final. The Proposal
                  is deleted seven days later.
                format: date-time
                type: string
              grant:
                description: Grant is signed at quorum.
                properties:
                  action:
                    description: Action is Apply, Keep if the change is also held
                      and proposed to Git, or ApproveAsPullRequest if the live object
                      must not be written.
                    type: string
                  approvedBy:
                    description: ApprovedBy names the approvers, the trusted author
                      or the approving policies, in one line.
                    type: string
                  approvers:
                    description: Approvers are the people who made up the quorum.
                    items:
                      description: Identity is a person, as the OIDC provider describes
                        them, or the API server for a decision from the command line.
                      properties:
                        email:
                          description: Email is the person's address, if the provider
                            gave one.
                          type: string
                        groups:
                          description: Groups are the person's Kubernetes groups.
                          items:
                            type: string
                          type: array
                        issuer:
                          description: Issuer is the provider's URL, or kubernetes
                            for the API server. With the subject, it identifies the
                            person.
                          type: string
                        subject:
                          description: Subject is the provider's stable id for the
                            person.
                          type: string
                        username:
                          description: Username is the person's Kubernetes user name.
                          type: string
                      required:
                      - issuer
                      - subject
                      - username
                      type: object
                    type: array
                  autoApprovedBy:
                    description: AutoApprovedBy names the policies whose autoApprove
                      gave the grant. No person has approved it.
                    items:
                      type: string
                    type: array
                  breakGlass:
                    description: BreakGlass marks a grant whose first apply ignores
                      windows.
                    type: boolean
                  deadline:
                    description: Deadline is the latest time for the first apply.
                    format: date-time
                    type: string
                  digest:
                    description: Digest names what the approvers saw.
                    type: string
                  fields:
                    description: Fields are the values that the approvers saw.
                    items:
                      description: FieldChange is one field of a target, before and
                        after a change.
                      properties:
                        after:
                          description: After is the new value as the API server stores
                            it, in the same form. It is empty if the field is removed.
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
                          description: Precedes names the items that came after a
                            list item that is removed, nearest first, so that an undo
                            puts it back in its place.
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
                  generation:
                    description: Generation is the generation of the spec that is
                      granted.
                    format: int64
                    type: integer
                  issuedAt:
                    description: IssuedAt is when the grant was signed. Claims are
                      aged from it.
                    format: date-time
                    type: string
                  kept:
                    description: Kept lists the changes that are kept. A patch's grant
                      has its own alone.
                    items:
                      description: KeptChange is a change that its approvers chose
                        to keep.
                      properties:
                        change:
                          description: Change counts from 1, in the preview's order.
                          format: int32
                          type: integer
                        confirmed:
                          description: Confirmed is the digest of the consequences
                            that they accepted for that owner's edit, if it has any.
                          type: string
                        git:
                          description: Git has the change's fields as the owner rendered
                            them before the approval. For one that is left out, the
                            value that the owner last wrote counts.
                          items:
                            description: GitValue is one field as its owner renders
                              it. With neither a value nor a digest, Git does not
                              declare the field.
                            properties:
                              digest:
                                description: Digest stands for a value that is too
                                  long to keep.
                                type: string
                              path:
                                description: Path is the field.
                                type: string
                              pinned:
                                description: Pinned is the field's path in the undo
                                  record, where that has one.
                                type: string
                              value:
                                description: Value is compact JSON with sorted keys.
                                type: string
                            required:
                            - path
                            type: object
                          type: array
                        label:
                          description: Label is the label that the hold puts on the
                            target.
                          type: string
                        owner:
                          description: Owner is the GitOps owner that the approvers
                            saw.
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
                      required:
                      - change
                      - owner
                      type: object
                    type: array
                  partOf:
                    description: PartOf is the independent Proposal that it belongs
                      to, whose changes share their pull requests. Only a patch's
                      grant has it.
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
                  pinnedUID:
                    description: PinnedUID is the UID of the object that the approvers
                      of a one-time change saw.
                    type: string
                  predicted:
                    description: Predicted marks fields whose new values come from
                      the patch alone, as no dry run was possible.
                    type: boolean
                  proposal:
                    description: Proposal is the Proposal that was approved. It is
                      absent for a trusted author.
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
                  proposer:
                    description: Proposer asked for the change.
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
                  revertAfter:
                    description: RevertAfter is how long a break-glass change lasts.
                    maxLength: 32
                    type: string
                  routes:
                    description: Routes say which policies selected a patch's target
                      by its labels. Their approvers can undo it, whatever becomes
                      of the labels.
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
                          description: Selected has the selectors that matched, as
                            text.
                          items:
                            type: string
                          type: array
                      required:
                      - policy
                      type: object
                    type: array
                  signature:
                    description: Signature covers the fields above and the UID and
                      spec of the object that holds the grant.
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
                  supersedes:
                    description: Supersedes lists the older patches from which this
                      one takes fields over.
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
                  trusted:
                    description: Trusted marks a grant given to a trusted author without
                      a review. It has no fields and no deadline.
                    type: boolean
                required:
                - action
                - approvedBy
                - digest
                - generation
                - issuedAt
                - proposer
                - signature
                type: object
              headline:
                description: Headline says in a few plain words where the Proposal
                  stands now, which its phase does not once it is final. Each write
                  of the status works it out anew.
                type: string
              notifications:
                description: Notifications are the cards and pull requests that show
                  this Proposal.
                items:
                  description: Notification is one card or pull request that shows
                    a Proposal.
                  properties:
                    channel:
                      description: Channel is Slack or GitHub.
                      type: string
                    commit:
                      description: Commit is the commit that Countersign pushed for
                        this digest. Reviews of any other do not count.
                      type: string
                    content:
                      description: Content is a hash of what was last shown, so that
                        nothing is sent twice.
                      type: string
                    destination:
                      description: Destination is the Slack channel or the GitHub
                        repository.
                      type: string
                    digest:
                      description: Digest is the Proposal's digest as it was last
                        shown.
                      type: string
                    error:
                      description: Error says why the last send failed.
                      type: string
                    handled:
                      description: Handled lists the events that were already announced
                        or answered.
                      items:
                        type: string
                      type: array
                    id:
                      description: ID is the message's timestamp or the pull request's
                        number. It is empty while the first send is under way.
                      type: string
                    pullRequest:
                      description: PullRequest says what a pull request has shown,
                        and how far it has been read.
                      properties:
                        altered:
                          description: Altered says why the pull request has shown
                            something else than the current preview. Nothing counts
                            while it is set.
                          type: string
                        branch:
                          description: Branch holds the commit.
                          type: string
                        commentsAfter:
                          description: CommentsAfter is the last comment from before
                            the current preview was shown.
                          format: int64
                          type: integer
                        commentsRead:
                          description: CommentsRead is the last comment that was dealt
                            with.
                          format: int64
                          type: integer
                        commitDigest:
                          description: CommitDigest is the digest that the commit
                            was made for.
                          type: string
                        finished:
                          description: Finished is true once the pull request is closed
                            with the outcome.
                          type: boolean
                        keep:
                          description: Keep is the offer to keep that the description
                            makes.
                          properties:
                            commentsAfter:
                              description: CommentsAfter is the last comment from
                                before it was shown.
                              format: int64
                              type: integer
                            digest:
                              description: Digest names the offer.
                              type: string
                            reviewsAfter:
                              description: ReviewsAfter is the last review from before
                                it was shown.
                              format: int64
                              type: integer
                          required:
                          - digest
                          type: object
                        page:
                          description: Page is a hash of the title and description
                            as GitHub stored them, by which an edit is noticed.
                          type: string
                        reports:
                          description: Reports holds the latest comment about each
                            patch.
                          items:
                            description: PatchReport is a comment that says where
                              a patch stands.
                            properties:
                              comment:
                                description: Comment is the comment's id.
                                format: int64
                                type: integer
                              news:
                                description: News is a hash of what the comment reports.
                                type: string
                              offers:
                                description: Offers are the commands that the comment
                                  lists.
                                items:
                                  description: ShownOffer is a remedy or an undo,
                                    as it was offered.
                                  properties:
                                    action:
                                      description: Action is Keep, PullRequest, IgnoreRule,
                                        ExtendHold, Reapply, Pause, EndRule, Revert
                                        or Delete.
                                      type: string
                                    digest:
                                      description: Digest names what was offered.
                                      type: string
                                    since:
                                      description: Since is the comment that first
                                        made this offer. Only later comments can take
                                        it up.
                                      format: int64
                                      type: integer
                                  required:
                                  - action
                                  - digest
                                  - since
                                  type: object
                                type: array
                              patch:
                                description: Patch is the patch's UID, or the Proposal's
                                  for the comment on undoing it.
                                type: string
                            required:
                            - comment
                            - news
                            - patch
                            type: object
                          type: array
                        reviewsAfter:
                          description: ReviewsAfter is the last review from before
                            the current preview was shown.
                          format: int64
                          type: integer
                        status:
                          description: Status is a hash of the last commit status.
                          type: string
                      type: object
                    seal:
                      description: Seal is set in a member of a fleet. The hub goes
                        only by notifications that it has sealed itself.
                      type: string
                    sending:
                      description: Sending names the message whose send was begun
                        and may have succeeded. It is looked for before it is sent
                        again.
                      type: string
                    url:
                      description: URL leads to the message or pull request.
                      type: string
                  required:
                  - channel
                  - destination
                  type: object
                type: array
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              parts:
                description: Parts has an entry for each change of an independent
                  Proposal, whose preview and changes repeat theirs.
                items:
                  description: PartStatus follows the Proposal in which one change
                    of an independent Proposal is decided and made.
                  properties:
                    approvals:
                      description: Approvals says, while it waits for them, how many
                        are given and needed.
                      type: string
                    approvedBy:
                      description: ApprovedBy names who approved it, or the policies
                        that did.
                      type: string
                    change:
                      description: Change counts from 1, in the preview's order.
                      format: int32
                      type: integer
                    expiresAt:
                      description: ExpiresAt is set while it waits for approval.
                      format: date-time
                      type: string
                    name:
                      description: Name is that Proposal's, in this one's namespace.
                      type: string
                    phase:
                      description: Phase is its phase, or Withdrawn if it was deleted
                        before it ended.
                      type: string
                    previewCount:
                      description: PreviewCount says how often its preview has been
                        drawn.
                      format: int32
                      type: integer
                    slackChannels:
                      description: SlackChannels are those whose cards list the change.
                      items:
                        type: string
                      type: array
                    uid:
                      description: UID is empty until it has been made.
                      type: string
                  required:
                  - change
                  - name
                  - phase
                  type: object
                type: array
              patches:
                description: Patches names each patch made from this Proposal, in
                  the order of spec.patches.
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
                      description: UID tells the patch from a later one of the same
                        name.
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                type: array
              phase:
                description: Phase is Pending, AwaitingApproval or Approved, and finally
                  Applied, Failed, Rejected, Expired, Refused or Superseded. An independent
                  Proposal can also end as PartlyApplied or Withdrawn.
                type: string
              preview:
                description: 'Preview describes each change: the objects first, then
                  the patches, then the evictions.'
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
              previewCount:
                description: PreviewCount goes up each time the preview is drawn again,
                  which voids all decisions.
                format: int32
                type: integer
              proof:
                description: Proof is the edit of Git that keeping the changes would
                  ask for.
                properties:
                  edits:
                    description: Edits has one entry for each GitOps owner.
                    items:
                      description: ProvenEdit is the edit for one owner, or the reason
                        why there is none. It holds none of a file's text, as a proposer
                        can read it.
                      properties:
                        changes:
                          description: Changes are those that the edit makes. They
                            count from 1, in the preview's order.
                          items:
                            format: int32
                            type: integer
                          type: array
                        commit:
                          description: Commit is the commit against which it was proven.
                          type: string
                        confirm:
                          description: Confirm says each consequence in one line.
                          items:
                            type: string
                          type: array
                        consequences:
                          description: Consequences are all that the owner renders
                            differently besides the changes. A checksum's values are
                            left out.
                          items:
                            description: Consequence is a further change to the objects
                              of a GitOps owner that comes with the edit for an approved
                              change.
                            properties:
                              after:
                                description: After is the rendered value after the
                                  edit, as JSON. It is empty if the field goes.
                                type: string
                              before:
                                description: Before is the rendered value as JSON.
                                  It is empty if the field is absent.
                                type: string
                              kind:
                                description: Kind is Checksum, VersionLabel, HashedName,
                                  Automation or Field.
                                type: string
                              object:
                                description: Object is the object that changes, by
                                  the name that it has before the edit.
                                properties:
                                  apiVersion:
                                    description: APIVersion is the object's group
                                      and version.
                                    type: string
                                  kind:
                                    description: Kind is the object's kind.
                                    type: string
                                  name:
                                    description: Name is the object's name.
                                    type: string
                                  namespace:
                                    description: Namespace is empty for a cluster-scoped
                                      object.
                                    type: string
                                  subresource:
                                    description: Subresource is the subresource that
                                      is written, if any.
                                    type: string
                                required:
                                - apiVersion
                                - kind
                                - name
                                type: object
                              path:
                                description: Path is the field.
                                type: string
                            required:
                            - kind
                            - object
                            - path
                            type: object
                          type: array
                        digest:
                          description: Digest names the consequences. It is empty
                            without any.
                          type: string
                        files:
                          description: Files are the files that it changes. A long
                            list is cut short, and ends by saying so. Without a refusal
                            or an obstacle, none means that Git declares the changes
                            already.
                          items:
                            type: string
                          type: array
                        git:
                          description: Git has the values that the changes replace
                            there.
                          items:
                            description: ChangeInGit is what Git says of one change's
                              fields.
                            properties:
                              change:
                                description: Change counts from 1, in the preview's
                                  order.
                                format: int32
                                type: integer
                              values:
                                description: Values are its fields as the owner renders
                                  them. A long one is kept as its digest.
                                items:
                                  description: GitValue is one field as its owner
                                    renders it. With neither a value nor a digest,
                                    Git does not declare the field.
                                  properties:
                                    digest:
                                      description: Digest stands for a value that
                                        is too long to keep.
                                      type: string
                                    path:
                                      description: Path is the field.
                                      type: string
                                    pinned:
                                      description: Pinned is the field's path in the
                                        undo record, where that has one.
                                      type: string
                                    value:
                                      description: Value is compact JSON with sorted
                                        keys.
                                      type: string
                                  required:
                                  - path
                                  type: object
                                type: array
                            required:
                            - change
                            type: object
                          type: array
                        leftOut:
                          description: LeftOut has a line for each object that the
                            Proposal creates for this owner and that the edit cannot
                            add, with the reason.
                          items:
                            type: string
                          type: array
                        obstacle:
                          description: Obstacle says why the changes cannot be held,
                            such as that Git's values are not known.
                          type: string
                        owner:
                          description: Owner is the GitOps owner, at the revision
                            that it reported before the proof.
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
                        policies:
                          description: Policies is a digest of the proposer's policies,
                            if the outcome depends on them.
                          type: string
                        refusal:
                          description: Refusal says why there is no edit. The changes
                            can be held all the same.
                          type: string
                      required:
                      - changes
                      - owner
                      type: object
                    type: array
                  heldUp:
                    description: HeldUp says why an edit is still missing.
                    type: string
                  preview:
                    description: Preview is the digest of the preview that it is for.
                      It is void with that.
                    type: string
                required:
                - preview
                type: object
              review:
                description: Review is what the covering policies ask for.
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
              undoRequest:
                description: UndoRequest is set while the proposer asks for an undo.
                properties:
                  reason:
                    description: Reason is the proposer's own text.
                    type: string
                  time:
                    description: Time is when it asked.
                    format: date-time
                    type: string
                required:
                - reason
                - time
                type: object
              withdrawals:
                description: Withdrawals counts the approvals that were taken back.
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
