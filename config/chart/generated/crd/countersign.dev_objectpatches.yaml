---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: objectpatches.countersign.dev
spec:
  group: countersign.dev
  names:
    categories:
    - countersign
    kind: ObjectPatch
    listKind: ObjectPatchList
    plural: objectpatches
    singular: objectpatch
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.target
      name: Target
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.driftRetryCount
      name: Repairs
      type: integer
    - jsonPath: .status.gitOps.ownerName
      name: Owner
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.grant.approvedBy
      name: Approver
      priority: 1
      type: string
    - jsonPath: .status.gitOps.remedy.type
      name: Remedy
      priority: 1
      type: string
    - jsonPath: .status.gitOps.remedy.url
      name: Link
      priority: 1
      type: string
    - jsonPath: .status.headline
      name: Now
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ObjectPatch patches an object in its own namespace once it is
          approved, and watches for drift.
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
            description: Spec is the change and how to keep it. Each edit needs approval
              again.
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
                    description: RetryInterval is the wait before the first repair,
                      at most 24h. It doubles with each repair of a streak, up to
                      24h.
                    maxLength: 32
                    type: string
                  stabilizationWindow:
                    default: 15m
                    description: StabilizationWindow is the time without drift that
                      ends a streak.
                    maxLength: 32
                    type: string
                type: object
              jsonPatch:
                description: JSONPatch has operations on single fields and list items.
                  They run in order, after strategicMerge or patch.
                items:
                  description: SelectorOperation changes a field, or the list items
                    that a path names or a CEL expression selects.
                  properties:
                    matchPolicy:
                      default: ExactlyOne
                      description: MatchPolicy is ExactlyOne or All.
                      enum:
                      - ExactlyOne
                      - All
                      type: string
                    op:
                      description: Op is add (sets a value, and makes missing parents),
                        replace (sets one that exists) or remove.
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
                      description: Selector is a CEL expression over item, such as
                        item.name == "app". It is given only if path has an @.
                      maxLength: 1024
                      type: string
                    value:
                      description: Value is the new value. It must not be null, and
                        is left out for remove.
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
                      description: Keys are the members that together identify an
                        item of a map.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    path:
                      description: Path is the list's JSON pointer, with * for the
                        items of the lists that it lies in.
                      type: string
                    type:
                      description: Type is map (items merge by their keys), set (values
                        are added) or atomic (the list is replaced).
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
              once:
                description: |-
                  Once writes the patch to one object, and never again or to a namesake, as for a restart or a cordon. The patch then retires
                  as Done, and can still be undone. It cannot be changed, and excludes drift.
                type: boolean
              patch:
                description: 'Patch is an RFC 7386 merge patch: null deletes a field,
                  and a list replaces the whole list, even one of containers.'
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
              requeueInterval:
                default: 5m
                description: RequeueInterval is the longest a change may go unseen
                  where Countersign may not watch the target.
                maxLength: 32
                type: string
              retryAmount:
                default: 3
                description: RetryAmount is how often a transiently failing write
                  is tried again. 0 is unlimited.
                format: int32
                minimum: 0
                type: integer
              revertAfter:
                description: RevertAfter undoes the patch this long after it was first
                  applied.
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
                description: TargetRef names the object to change. It cannot be changed.
                properties:
                  apiVersion:
                    description: APIVersion is the target's group and version, such
                      as apps/v1.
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
                    description: Subresource is resize, to change a running Pod's
                      resources.
                    enum:
                    - resize
                    type: string
                required:
                - apiVersion
                - kind
                - name
                type: object
              verify:
                description: Verify undoes the patch if the target does not become
                  healthy.
                properties:
                  timeout:
                    description: Timeout is how long the target has to finish its
                      rollout and become healthy.
                    maxLength: 32
                    type: string
                type: object
            required:
            - targetRef
            type: object
          status:
            description: Status is written by Countersign alone.
            properties:
              appliedGeneration:
                description: AppliedGeneration is the generation that was last applied.
                format: int64
                type: integer
              ceded:
                description: Ceded lists the leaves that newer patches have taken
                  over. The patch never writes them again.
                items:
                  type: string
                type: array
              conditions:
                description: Conditions are Ready, Drifted and GitOpsConflict. AwaitingConfirmation
                  appears while a pull request waits for its consequences to be confirmed,
                  and SourceChanged once Git has moved on.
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
              cycle:
                description: Cycle counts the cycles. One starts on creation, on a
                  spec change and on the apply-patch annotation.
                format: int32
                type: integer
              decisions:
                description: Decisions are the votes for a remedy or an undo.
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
              driftFreeSince:
                description: DriftFreeSince is when the target last came to hold the
                  patch. The stabilization window runs from it.
                format: date-time
                type: string
              driftRetryCount:
                description: DriftRetryCount is the number of repairs used in this
                  streak.
                format: int32
                type: integer
              earlierUndo:
                description: EarlierUndo is the undo record from before an edit or
                  a void approval, kept for the fields that the next write leaves
                  as they are.
                items:
                  description: FieldChange is one field of a target, before and after
                    a change.
                  properties:
                    after:
                      description: After is the new value as the API server stores
                        it, in the same form. It is empty if the field is removed.
                      type: string
                    before:
                      description: Before is the old value as compact JSON with sorted
                        keys. It is empty if the field was absent.
                      type: string
                    managers:
                      description: Managers lists the field managers that owned the
                        old value.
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
                      description: Precedes names the items that came after a list
                        item that is removed, nearest first, so that an undo puts
                        it back in its place.
                      items:
                        type: string
                      type: array
                    rivals:
                      description: Rivals lists the other field managers from which
                        a repair has since taken the field back.
                      items:
                        type: string
                      type: array
                    sideEffect:
                      description: SideEffect marks a field that the patch does not
                        name, but that defaulting or a webhook changes with it.
                      type: boolean
                  required:
                  - path
                  type: object
                type: array
              endRuleOrder:
                description: EndRuleOrder is an approver's last request to remove
                  the patch's ignore rules. It lists their orders as confirmed.
                properties:
                  action:
                    description: Action is Keep, PullRequest, IgnoreRule, ExtendHold,
                      Reapply, Pause, EndRule, Revert or Delete.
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
                  cause:
                    description: 'Cause is set if nobody chose this undo: the approvers
                      allowed it with an all-or-nothing Proposal, which has failed
                      in this way.'
                    type: string
                  confirmed:
                    description: Confirmed lists the consequences that the approvers
                      were shown and accepted. Those of a pull request end with their
                      digest.
                    items:
                      type: string
                    type: array
                  digest:
                    description: Digest names what the approvers saw, and identifies
                      the order.
                    type: string
                  owner:
                    description: Owner is the GitOps owner that the approvers saw.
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
                    description: Reason is the text of the last approver who gave
                      one.
                    type: string
                  signature:
                    description: Signature covers the fields above and the UID and
                      generation of the patch or Proposal that holds the order.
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
              extendOrder:
                description: ExtendOrder is an approver's last request to extend the
                  hold.
                properties:
                  action:
                    description: Action is Keep, PullRequest, IgnoreRule, ExtendHold,
                      Reapply, Pause, EndRule, Revert or Delete.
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
                  cause:
                    description: 'Cause is set if nobody chose this undo: the approvers
                      allowed it with an all-or-nothing Proposal, which has failed
                      in this way.'
                    type: string
                  confirmed:
                    description: Confirmed lists the consequences that the approvers
                      were shown and accepted. Those of a pull request end with their
                      digest.
                    items:
                      type: string
                    type: array
                  digest:
                    description: Digest names what the approvers saw, and identifies
                      the order.
                    type: string
                  owner:
                    description: Owner is the GitOps owner that the approvers saw.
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
                    description: Reason is the text of the last approver who gave
                      one.
                    type: string
                  signature:
                    description: Signature covers the fields above and the UID and
                      generation of the patch or Proposal that holds the order.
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
              firstAppliedTime:
                description: FirstAppliedTime is when this generation first took effect,
                  in whole or in part. revertAfter and verify.timeout run from it.
                format: date-time
                type: string
              gitOps:
                description: GitOps says who else manages the target, and what can
                  be done about it.
                properties:
                  adopted:
                    description: Adopted is true while the target shows that the owner
                      applies each value that the patch sets.
                    type: boolean
                  confirm:
                    description: Confirm lists the consequences that approvers accept
                      by choosing the last remedy again. Those of a pull request end
                      with their digest.
                    items:
                      type: string
                    type: array
                  contested:
                    description: Contested is true once an owner has been seen to
                      put a patched field back.
                    type: boolean
                  fields:
                    description: Fields says for each patched field whether the owner
                      will put it back.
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
                  handedOverAt:
                    description: HandedOverAt is the revision at which Git came to
                      declare the change. The patch then retires.
                    type: string
                  holdFor:
                    description: HoldFor is how long a hold would last, while Hold
                      is among the offers.
                    maxLength: 32
                    type: string
                  offers:
                    description: Offers are the remedies that approvers can choose
                      now. The GitOpsConflict condition says why one is missing.
                    items:
                      description: RemedyType is a way to end a GitOps conflict.
                      enum:
                      - PullRequest
                      - IgnoreRule
                      - Hold
                      type: string
                    type: array
                  owner:
                    description: Owner manages the target.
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
                  ownerName:
                    description: OwnerName is the owner as tool/name.
                    type: string
                  preparing:
                    description: Preparing is a remedy that was chosen and has no
                      outcome yet. Its message says what holds it up.
                    properties:
                      batch:
                        description: Batch is set if the pull request is shared with
                          the Proposal's other changes. The commits in pullRequest
                          are then those that hold this one.
                        properties:
                          adds:
                            description: Adds has the created objects that a merge
                              may bring into Git. They count from 1, in the order
                              of the Proposal's spec.objects.
                            items:
                              format: int32
                              type: integer
                            type: array
                          contents:
                            description: Contents is a digest of the patches that
                              the edit was last proven for.
                            type: string
                          leftOut:
                            description: LeftOut says which created objects it lacks,
                              and why.
                            type: string
                          objects:
                            description: Objects counts the objects that the Proposal
                              created and the pull request adds.
                            format: int32
                            type: integer
                          proposal:
                            description: Proposal made the patches that share the
                              pull request.
                            properties:
                              name:
                                description: Name is the Proposal's name.
                                type: string
                              namespace:
                                description: Namespace is the Proposal's namespace.
                                type: string
                              uid:
                                description: UID tells the Proposal from a later one
                                  of the same name.
                                type: string
                            required:
                            - name
                            - namespace
                            type: object
                        required:
                        - proposal
                        type: object
                      ceded:
                        description: Ceded is a digest of the leaves that the patch
                          had lost when the remedy was last drawn up, and that it
                          leaves out.
                        type: string
                      diff:
                        description: Diff is the change to make by hand, where no
                          edit could be proven.
                        type: string
                      edit:
                        description: Edit is set while a pull request with consequences
                          awaits their confirmation, is open or is merged.
                        properties:
                          consequences:
                            description: Consequences are all that the owner renders
                              differently besides the change.
                            items:
                              description: Consequence is a further change to the
                                objects of a GitOps owner that comes with the edit
                                for an approved change.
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
                                  description: Object is the object that changes,
                                    by the name that it has before the edit.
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
                                      description: Subresource is the subresource
                                        that is written, if any.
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
                          diff:
                            description: Diff is the edit as a unified diff. A long
                              one is cut short, and ends by saying so.
                            type: string
                          files:
                            description: Files are the files that the edit changes.
                              A long list is cut short, and ends by saying so.
                            items:
                              type: string
                            type: array
                          successor:
                            description: Successor is the object that takes the target's
                              place, where the edit changes a hash in its name.
                            properties:
                              apiVersion:
                                description: APIVersion is the object's group and
                                  version.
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
                                description: Subresource is the subresource that is
                                  written, if any.
                                type: string
                            required:
                            - apiVersion
                            - kind
                            - name
                            type: object
                        required:
                        - consequences
                        type: object
                      heldUntil:
                        description: HeldUntil is the end of the last window or pause
                          that held a live edit back. The time allowed for faults
                          runs from it.
                        format: date-time
                        type: string
                      message:
                        description: Message explains the state.
                        type: string
                      order:
                        description: Order is the digest of the order, or of the grant,
                          that asked for the remedy.
                        type: string
                      owner:
                        description: Owner is the GitOps owner that the remedy is
                          for.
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
                      pullRequest:
                        description: PullRequest follows the remedy's branch and pull
                          request.
                        properties:
                          base:
                            description: Base is the branch that the owner follows.
                            type: string
                          branch:
                            description: Branch is Countersign's branch.
                            type: string
                          commits:
                            description: Commits are the latest commits that Countersign
                              made for the branch. Each is stored before it is pushed,
                              and no other is ever overwritten.
                            items:
                              type: string
                            type: array
                          edit:
                            description: Edit is a digest of the edited files, before
                              and after.
                            type: string
                          head:
                            description: Head is the commit that the branch held at
                              that time.
                            type: string
                          number:
                            description: Number is the pull request's number, once
                              it is open.
                            type: integer
                          provenAt:
                            description: ProvenAt is the commit of the base against
                              which the edit was last proven.
                            type: string
                          repository:
                            description: Repository is owner/name on GitHub, and the
                              repository's URL on any other host.
                            type: string
                          url:
                            description: URL leads to the pull request.
                            type: string
                        required:
                        - base
                        - branch
                        - repository
                        type: object
                      reverts:
                        description: 'Reverts is set if the pull request is an undo:
                          it takes the change out of Git again.'
                        properties:
                          consequences:
                            description: Consequences were confirmed for it. The undo
                              may take these back, and bring no others.
                            items:
                              description: Consequence is a further change to the
                                objects of a GitOps owner that comes with the edit
                                for an approved change.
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
                                  description: Object is the object that changes,
                                    by the name that it has before the edit.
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
                                      description: Subresource is the subresource
                                        that is written, if any.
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
                          noHold:
                            description: NoHold says why the old values cannot be
                              held under this owner, if they cannot.
                            type: string
                          reachedAt:
                            description: ReachedAt is a revision that the owner has
                              reported, and that declares the old values. It is looked
                              for while they are held.
                            type: string
                          target:
                            description: 'Target is the object that holds the change:
                              the patch''s target, or its successor.'
                            properties:
                              apiVersion:
                                description: APIVersion is the object's group and
                                  version.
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
                                description: Subresource is the subresource that is
                                  written, if any.
                                type: string
                            required:
                            - apiVersion
                            - kind
                            - name
                            type: object
                          url:
                            description: URL leads to that pull request.
                            type: string
                        required:
                        - target
                        type: object
                      state:
                        description: State is AwaitingConfirmation, Open, Merged,
                          Active, Closed or Failed. Repairs rest while it is Open
                          or Merged.
                        type: string
                      type:
                        description: Type is PullRequest or IgnoreRule.
                        enum:
                        - PullRequest
                        - IgnoreRule
                        - Hold
                        type: string
                      url:
                        description: URL leads to the pull request.
                        type: string
                    required:
                    - order
                    - type
                    type: object
                  quorum:
                    description: Quorum is the least number of votes for a hold or
                      an ignore rule, while remedies are on offer.
                    format: int32
                    type: integer
                  remedy:
                    description: Remedy is the remedy that was last chosen.
                    properties:
                      batch:
                        description: Batch is set if the pull request is shared with
                          the Proposal's other changes. The commits in pullRequest
                          are then those that hold this one.
                        properties:
                          adds:
                            description: Adds has the created objects that a merge
                              may bring into Git. They count from 1, in the order
                              of the Proposal's spec.objects.
                            items:
                              format: int32
                              type: integer
                            type: array
                          contents:
                            description: Contents is a digest of the patches that
                              the edit was last proven for.
                            type: string
                          leftOut:
                            description: LeftOut says which created objects it lacks,
                              and why.
                            type: string
                          objects:
                            description: Objects counts the objects that the Proposal
                              created and the pull request adds.
                            format: int32
                            type: integer
                          proposal:
                            description: Proposal made the patches that share the
                              pull request.
                            properties:
                              name:
                                description: Name is the Proposal's name.
                                type: string
                              namespace:
                                description: Namespace is the Proposal's namespace.
                                type: string
                              uid:
                                description: UID tells the Proposal from a later one
                                  of the same name.
                                type: string
                            required:
                            - name
                            - namespace
                            type: object
                        required:
                        - proposal
                        type: object
                      ceded:
                        description: Ceded is a digest of the leaves that the patch
                          had lost when the remedy was last drawn up, and that it
                          leaves out.
                        type: string
                      diff:
                        description: Diff is the change to make by hand, where no
                          edit could be proven.
                        type: string
                      edit:
                        description: Edit is set while a pull request with consequences
                          awaits their confirmation, is open or is merged.
                        properties:
                          consequences:
                            description: Consequences are all that the owner renders
                              differently besides the change.
                            items:
                              description: Consequence is a further change to the
                                objects of a GitOps owner that comes with the edit
                                for an approved change.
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
                                  description: Object is the object that changes,
                                    by the name that it has before the edit.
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
                                      description: Subresource is the subresource
                                        that is written, if any.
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
                          diff:
                            description: Diff is the edit as a unified diff. A long
                              one is cut short, and ends by saying so.
                            type: string
                          files:
                            description: Files are the files that the edit changes.
                              A long list is cut short, and ends by saying so.
                            items:
                              type: string
                            type: array
                          successor:
                            description: Successor is the object that takes the target's
                              place, where the edit changes a hash in its name.
                            properties:
                              apiVersion:
                                description: APIVersion is the object's group and
                                  version.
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
                                description: Subresource is the subresource that is
                                  written, if any.
                                type: string
                            required:
                            - apiVersion
                            - kind
                            - name
                            type: object
                        required:
                        - consequences
                        type: object
                      heldUntil:
                        description: HeldUntil is the end of the last window or pause
                          that held a live edit back. The time allowed for faults
                          runs from it.
                        format: date-time
                        type: string
                      message:
                        description: Message explains the state.
                        type: string
                      order:
                        description: Order is the digest of the order, or of the grant,
                          that asked for the remedy.
                        type: string
                      owner:
                        description: Owner is the GitOps owner that the remedy is
                          for.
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
                      pullRequest:
                        description: PullRequest follows the remedy's branch and pull
                          request.
                        properties:
                          base:
                            description: Base is the branch that the owner follows.
                            type: string
                          branch:
                            description: Branch is Countersign's branch.
                            type: string
                          commits:
                            description: Commits are the latest commits that Countersign
                              made for the branch. Each is stored before it is pushed,
                              and no other is ever overwritten.
                            items:
                              type: string
                            type: array
                          edit:
                            description: Edit is a digest of the edited files, before
                              and after.
                            type: string
                          head:
                            description: Head is the commit that the branch held at
                              that time.
                            type: string
                          number:
                            description: Number is the pull request's number, once
                              it is open.
                            type: integer
                          provenAt:
                            description: ProvenAt is the commit of the base against
                              which the edit was last proven.
                            type: string
                          repository:
                            description: Repository is owner/name on GitHub, and the
                              repository's URL on any other host.
                            type: string
                          url:
                            description: URL leads to the pull request.
                            type: string
                        required:
                        - base
                        - branch
                        - repository
                        type: object
                      reverts:
                        description: 'Reverts is set if the pull request is an undo:
                          it takes the change out of Git again.'
                        properties:
                          consequences:
                            description: Consequences were confirmed for it. The undo
                              may take these back, and bring no others.
                            items:
                              description: Consequence is a further change to the
                                objects of a GitOps owner that comes with the edit
                                for an approved change.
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
                                  description: Object is the object that changes,
                                    by the name that it has before the edit.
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
                                      description: Subresource is the subresource
                                        that is written, if any.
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
                          noHold:
                            description: NoHold says why the old values cannot be
                              held under this owner, if they cannot.
                            type: string
                          reachedAt:
                            description: ReachedAt is a revision that the owner has
                              reported, and that declares the old values. It is looked
                              for while they are held.
                            type: string
                          target:
                            description: 'Target is the object that holds the change:
                              the patch''s target, or its successor.'
                            properties:
                              apiVersion:
                                description: APIVersion is the object's group and
                                  version.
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
                                description: Subresource is the subresource that is
                                  written, if any.
                                type: string
                            required:
                            - apiVersion
                            - kind
                            - name
                            type: object
                          url:
                            description: URL leads to that pull request.
                            type: string
                        required:
                        - target
                        type: object
                      state:
                        description: State is AwaitingConfirmation, Open, Merged,
                          Active, Closed or Failed. Repairs rest while it is Open
                          or Merged.
                        type: string
                      type:
                        description: Type is PullRequest or IgnoreRule.
                        enum:
                        - PullRequest
                        - IgnoreRule
                        - Hold
                        type: string
                      url:
                        description: URL leads to the pull request.
                        type: string
                    required:
                    - order
                    - type
                    type: object
                  rules:
                    description: Rules are the ignore rules that Countersign has added
                      for this patch and not yet removed.
                    items:
                      description: IgnoreRule is an ignore rule that Countersign added
                        to a GitOps owner.
                      properties:
                        approvedBy:
                          description: ApprovedBy names the people who chose the rule.
                          type: string
                        inherited:
                          description: Inherited are the unmerged removals of deleted
                            patches' rules on the same owner or ApplicationSet. This
                            rule's removal takes their place.
                          items:
                            description: InheritedRemoval is a pull request that removes
                              the rule of a patch that is gone.
                            properties:
                              order:
                                description: Order is the digest of the order that
                                  asked for the rule.
                                type: string
                              owner:
                                description: Owner is set if the rule is on another
                                  child of the same ApplicationSet.
                                properties:
                                  kind:
                                    description: Kind is Application, Kustomization,
                                      HelmRelease, RootSync or RepoSync.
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
                                    description: Revision is the revision that the
                                      owner last reported.
                                    type: string
                                  tool:
                                    description: Tool is ArgoCD, Flux or ConfigSync.
                                    type: string
                                required:
                                - tool
                                type: object
                              pullRequest:
                                description: PullRequest was open when the patch went.
                                properties:
                                  base:
                                    description: Base is the branch that the owner
                                      follows.
                                    type: string
                                  branch:
                                    description: Branch is Countersign's branch.
                                    type: string
                                  commits:
                                    description: Commits are the latest commits that
                                      Countersign made for the branch. Each is stored
                                      before it is pushed, and no other is ever overwritten.
                                    items:
                                      type: string
                                    type: array
                                  edit:
                                    description: Edit is a digest of the edited files,
                                      before and after.
                                    type: string
                                  head:
                                    description: Head is the commit that the branch
                                      held at that time.
                                    type: string
                                  number:
                                    description: Number is the pull request's number,
                                      once it is open.
                                    type: integer
                                  provenAt:
                                    description: ProvenAt is the commit of the base
                                      against which the edit was last proven.
                                    type: string
                                  repository:
                                    description: Repository is owner/name on GitHub,
                                      and the repository's URL on any other host.
                                    type: string
                                  url:
                                    description: URL leads to the pull request.
                                    type: string
                                required:
                                - base
                                - branch
                                - repository
                                type: object
                              record:
                                description: Record is what recognises the rule on
                                  its owner.
                                type: string
                              taken:
                                description: Taken is true once the heir's pull request
                                  removes the rule too.
                                type: boolean
                              target:
                                description: Target is the object that the rule is
                                  about.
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
                            required:
                            - order
                            - pullRequest
                            - record
                            - target
                            type: object
                          type: array
                        message:
                          description: Message explains the state.
                          type: string
                        order:
                          description: Order is the digest of the order that asked
                            for the rule.
                          type: string
                        owner:
                          description: Owner holds the rule.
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
                        paths:
                          description: Paths are the target's fields that Git no longer
                            controls.
                          items:
                            type: string
                          type: array
                        reason:
                          description: Reason is the text of the last approver who
                            gave one.
                          type: string
                        record:
                          description: Record is what recognises the rule on its owner,
                            as versioned JSON.
                          type: string
                        removal:
                          description: Removal is the pull request that removes the
                            rule.
                          properties:
                            base:
                              description: Base is the branch that the owner follows.
                              type: string
                            branch:
                              description: Branch is Countersign's branch.
                              type: string
                            commits:
                              description: Commits are the latest commits that Countersign
                                made for the branch. Each is stored before it is pushed,
                                and no other is ever overwritten.
                              items:
                                type: string
                              type: array
                            edit:
                              description: Edit is a digest of the edited files, before
                                and after.
                              type: string
                            head:
                              description: Head is the commit that the branch held
                                at that time.
                              type: string
                            number:
                              description: Number is the pull request's number, once
                                it is open.
                              type: integer
                            provenAt:
                              description: ProvenAt is the commit of the base against
                                which the edit was last proven.
                              type: string
                            repository:
                              description: Repository is owner/name on GitHub, and
                                the repository's URL on any other host.
                              type: string
                            url:
                              description: URL leads to the pull request.
                              type: string
                          required:
                          - base
                          - branch
                          - repository
                          type: object
                        since:
                          description: Since is when the rule was chosen.
                          format: date-time
                          type: string
                        state:
                          description: State is Requested, Written, Active, Missing,
                            Removing or Left.
                          type: string
                      required:
                      - approvedBy
                      - order
                      - owner
                      - paths
                      - record
                      - since
                      - state
                      type: object
                    type: array
                  source:
                    description: Source holds Git's values of those fields at the
                      approval, and any change to them since.
                    properties:
                      change:
                        description: Change is set if Git has come to hold values
                          that are neither the recorded ones nor the patch's.
                        properties:
                          message:
                            description: Message says what has changed, and what can
                              be done.
                            type: string
                          revision:
                            description: Revision is the commit at which it was found.
                            type: string
                          stopped:
                            description: Stopped is true once it has stopped the patch.
                              That lasts until the patch is approved anew.
                            type: boolean
                          values:
                            description: Values are the changed fields at that commit.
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
                        required:
                        - message
                        - revision
                        - values
                        type: object
                      examined:
                        description: Examined is the last reported commit that was
                          looked at.
                        type: string
                      explained:
                        description: Explained is the last digest of overwritten values
                          for which the branch was looked at.
                        type: string
                      grant:
                        description: Grant is the digest of the grant that this is
                          for.
                        type: string
                      revision:
                        description: 'Revision is the commit at which the values were
                          recorded: the basis or, if that does not render, the first
                          that did.'
                        type: string
                      unknown:
                        description: Unknown says why the last look told nothing.
                        type: string
                      values:
                        description: Values are the fields as the owner rendered them
                          there. One whose value is not known is left out.
                        items:
                          description: GitValue is one field as its owner renders
                            it. With neither a value nor a digest, Git does not declare
                            the field.
                          properties:
                            digest:
                              description: Digest stands for a value that is too long
                                to keep.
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
                    required:
                    - grant
                    type: object
                  undeclared:
                    description: Undeclared identifies the last state of the owner
                      that was found not to declare the change.
                    type: string
                  watch:
                    description: Watch says which commits are compared for a change
                      to the patch's fields.
                    properties:
                      basis:
                        description: Basis is the commit that the owner had applied
                          when the approvers saw the live values.
                        type: string
                      grant:
                        description: Grant is the digest of the grant that this is
                          for.
                        type: string
                      overwritten:
                        description: Overwritten is a digest of the last values that
                          the owner wrote, and that were neither the old ones nor
                          the patch's.
                        type: string
                      readable:
                        description: Readable is true while the owner reads a branch
                          that Countersign can clone.
                        type: boolean
                      revision:
                        description: Revision is the commit that the owner reports
                          now.
                        type: string
                      since:
                        description: Since is when repairs began to wait for a look
                          at Git.
                        format: date-time
                        type: string
                    required:
                    - grant
                    - since
                    type: object
                type: object
              grant:
                description: Grant is the signed permission to apply this spec.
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
                description: Headline says in a few plain words where the patch stands.
                  Each write of the status works it out anew.
                type: string
              hold:
                description: Hold is the last hold that approvers chose with Keep.
                properties:
                  closedBefore:
                    description: ClosedBefore is the order of a pull request that
                      was closed before the hold began, and so does not end it.
                    type: string
                  digest:
                    description: Digest is that of the grant, or of the order, that
                      asked for the hold.
                    type: string
                  expiring:
                    description: Expiring is true from the reminder on. An approver
                      can then extend the hold.
                    type: boolean
                  fields:
                    description: Fields are the held fields.
                    items:
                      description: HeldField is one field of a hold. Its value is
                        that of the undo record.
                      properties:
                        git:
                          description: 'Git has the values that count as Git''s: as
                            it is written there, and as the API server stores that.
                            Each is JSON, a digest of long JSON, or empty for an absent
                            field.'
                          items:
                            type: string
                          type: array
                        passed:
                          description: Passed is true once the field has been given
                            up to another write. The hold's repairs then leave it
                            alone.
                          type: boolean
                        path:
                          description: Path is the field.
                          type: string
                        pinned:
                          description: Pinned is the field's path in the undo record,
                            where that has one.
                          type: string
                      required:
                      - git
                      - path
                      type: object
                    type: array
                  message:
                    description: Message explains the state.
                    type: string
                  order:
                    description: Order is the signed choice of Keep on a patch that
                      was already applied, or of an undo after a merge. The latter
                      holds the old values.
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
                          approvers allowed it with an all-or-nothing Proposal, which
                          has failed in this way.'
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
                        description: Reason is the text of the last approver who gave
                          one.
                        type: string
                      signature:
                        description: Signature covers the fields above and the UID
                          and generation of the patch or Proposal that holds the order.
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
                  owner:
                    description: Owner is the GitOps owner whose writes are held off.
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
                  since:
                    description: Since is when the hold was stored.
                    format: date-time
                    type: string
                  state:
                    description: State is Starting, Active, Ending or Ended.
                    type: string
                  targetGeneration:
                    description: TargetGeneration is the target's generation when
                      it was last looked at.
                    format: int64
                    type: integer
                  targetUID:
                    description: TargetUID is the object that is held.
                    type: string
                  until:
                    description: Until is when it ends unless it is extended. A temporary
                      change has none, as its undo ends the hold.
                    format: date-time
                    type: string
                required:
                - digest
                - owner
                - since
                - state
                type: object
              lastAppliedTime:
                description: LastAppliedTime is when the patch was last applied.
                format: date-time
                type: string
              lastAttemptTime:
                description: LastAttemptTime is when a write was last tried.
                format: date-time
                type: string
              live:
                description: Live has the first 20 fields that have drifted, as they
                  were last seen. The target of a stopped patch is not read again.
                items:
                  description: LiveValue is what a target has in a field, in place
                    of a patch's value.
                  properties:
                    managers:
                      description: Managers are the field managers that own it.
                      items:
                        type: string
                      type: array
                    path:
                      description: Path is the field.
                      type: string
                    value:
                      description: Value is compact JSON, cut short if it is long.
                        It is empty if the field is absent.
                      type: string
                  required:
                  - path
                  type: object
                type: array
              nextDriftRetryTime:
                description: NextDriftRetryTime is when the next repair is due.
                format: date-time
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              outcome:
                description: Outcome is Success when applied or handed over, Failure
                  for NeedsUpdate and Error, and otherwise empty.
                type: string
              owed:
                description: Owed keeps the approval of a change that has to be undone,
                  so that an edit of the spec does not call that off.
                properties:
                  begun:
                    description: Begun is true once the undo of an edited patch has
                      sent a write.
                    type: boolean
                  due:
                    description: Due is when the change is undone.
                    format: date-time
                    type: string
                  grant:
                    description: Grant is the grant for that spec.
                    properties:
                      action:
                        description: Action is Apply, Keep if the change is also held
                          and proposed to Git, or ApproveAsPullRequest if the live
                          object must not be written.
                        type: string
                      approvedBy:
                        description: ApprovedBy names the approvers, the trusted author
                          or the approving policies, in one line.
                        type: string
                      approvers:
                        description: Approvers are the people who made up the quorum.
                        items:
                          description: Identity is a person, as the OIDC provider
                            describes them, or the API server for a decision from
                            the command line.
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
                          description: FieldChange is one field of a target, before
                            and after a change.
                          properties:
                            after:
                              description: After is the new value as the API server
                                stores it, in the same form. It is empty if the field
                                is removed.
                              type: string
                            before:
                              description: Before is the old value as compact JSON
                                with sorted keys. It is empty if the field was absent.
                              type: string
                            managers:
                              description: Managers lists the field managers that
                                owned the old value.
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
                              description: SideEffect marks a field that the patch
                                does not name, but that defaulting or a webhook changes
                                with it.
                              type: boolean
                          required:
                          - path
                          type: object
                        type: array
                      generation:
                        description: Generation is the generation of the spec that
                          is granted.
                        format: int64
                        type: integer
                      issuedAt:
                        description: IssuedAt is when the grant was signed. Claims
                          are aged from it.
                        format: date-time
                        type: string
                      kept:
                        description: Kept lists the changes that are kept. A patch's
                          grant has its own alone.
                        items:
                          description: KeptChange is a change that its approvers chose
                            to keep.
                          properties:
                            change:
                              description: Change counts from 1, in the preview's
                                order.
                              format: int32
                              type: integer
                            confirmed:
                              description: Confirmed is the digest of the consequences
                                that they accepted for that owner's edit, if it has
                                any.
                              type: string
                            git:
                              description: Git has the change's fields as the owner
                                rendered them before the approval. For one that is
                                left out, the value that the owner last wrote counts.
                              items:
                                description: GitValue is one field as its owner renders
                                  it. With neither a value nor a digest, Git does
                                  not declare the field.
                                properties:
                                  digest:
                                    description: Digest stands for a value that is
                                      too long to keep.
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
                            label:
                              description: Label is the label that the hold puts on
                                the target.
                              type: string
                            owner:
                              description: Owner is the GitOps owner that the approvers
                                saw.
                              properties:
                                kind:
                                  description: Kind is Application, Kustomization,
                                    HelmRelease, RootSync or RepoSync.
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
                            description: UID tells the Proposal from a later one of
                              the same name.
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
                        description: Predicted marks fields whose new values come
                          from the patch alone, as no dry run was possible.
                        type: boolean
                      proposal:
                        description: Proposal is the Proposal that was approved. It
                          is absent for a trusted author.
                        properties:
                          name:
                            description: Name is the Proposal's name.
                            type: string
                          namespace:
                            description: Namespace is the Proposal's namespace.
                            type: string
                          uid:
                            description: UID tells the Proposal from a later one of
                              the same name.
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
                        description: RevertAfter is how long a break-glass change
                          lasts.
                        maxLength: 32
                        type: string
                      routes:
                        description: Routes say which policies selected a patch's
                          target by its labels. Their approvers can undo it, whatever
                          becomes of the labels.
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
                      signature:
                        description: Signature covers the fields above and the UID
                          and spec of the object that holds the grant.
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
                        description: Supersedes lists the older patches from which
                          this one takes fields over.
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
                              description: UID tells the patch from a later one of
                                the same name.
                              type: string
                          required:
                          - kind
                          - name
                          type: object
                        type: array
                      trusted:
                        description: Trusted marks a grant given to a trusted author
                          without a review. It has no fields and no deadline.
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
                  spec:
                    description: Spec is the spec that was granted, as JSON.
                    type: string
                required:
                - due
                - grant
                - spec
                type: object
              pendingWrite:
                description: PendingWrite is the target's resourceVersion while a
                  write is under way, so that a crash cannot hide one.
                type: string
              pinnedUID:
                description: PinnedUID is the UID of the only object that a one-time
                  patch may write.
                type: string
              reason:
                description: Reason explains the state in a sentence.
                type: string
              remedyOrder:
                description: RemedyOrder is the remedy that approvers last chose.
                properties:
                  action:
                    description: Action is Keep, PullRequest, IgnoreRule, ExtendHold,
                      Reapply, Pause, EndRule, Revert or Delete.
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
                  cause:
                    description: 'Cause is set if nobody chose this undo: the approvers
                      allowed it with an all-or-nothing Proposal, which has failed
                      in this way.'
                    type: string
                  confirmed:
                    description: Confirmed lists the consequences that the approvers
                      were shown and accepted. Those of a pull request end with their
                      digest.
                    items:
                      type: string
                    type: array
                  digest:
                    description: Digest names what the approvers saw, and identifies
                      the order.
                    type: string
                  owner:
                    description: Owner is the GitOps owner that the approvers saw.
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
                    description: Reason is the text of the last approver who gave
                      one.
                    type: string
                  signature:
                    description: Signature covers the fields above and the UID and
                      generation of the patch or Proposal that holds the order.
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
              request:
                description: Request follows the Proposal that asks approval for a
                  hand-written patch.
                properties:
                  cycle:
                    description: Cycle is the patch's cycle that it asks about.
                    format: int32
                    type: integer
                  denial:
                    description: Denial says why the Proposal ended without approval.
                      It is empty until then.
                    type: string
                  generation:
                    description: Generation is the patch's generation that it asks
                      about.
                    format: int64
                    type: integer
                  proposal:
                    description: Proposal is the Proposal that asks.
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
                required:
                - cycle
                - generation
                - proposal
                type: object
              restartedBy:
                description: RestartedBy is the order of the last ignore rule that
                  started a new cycle.
                type: string
              retryCount:
                description: RetryCount is the number of retries of the failing write.
                format: int32
                type: integer
              revertOrder:
                description: RevertOrder is an approver's request to undo the patch.
                properties:
                  action:
                    description: Action is Keep, PullRequest, IgnoreRule, ExtendHold,
                      Reapply, Pause, EndRule, Revert or Delete.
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
                  cause:
                    description: 'Cause is set if nobody chose this undo: the approvers
                      allowed it with an all-or-nothing Proposal, which has failed
                      in this way.'
                    type: string
                  confirmed:
                    description: Confirmed lists the consequences that the approvers
                      were shown and accepted. Those of a pull request end with their
                      digest.
                    items:
                      type: string
                    type: array
                  digest:
                    description: Digest names what the approvers saw, and identifies
                      the order.
                    type: string
                  owner:
                    description: Owner is the GitOps owner that the approvers saw.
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
                    description: Reason is the text of the last approver who gave
                      one.
                    type: string
                  signature:
                    description: Signature covers the fields above and the UID and
                      generation of the patch or Proposal that holds the order.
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
              state:
                description: State is Pending, Applied, NeedsUpdate, Error or Retired.
                type: string
              steerOrder:
                description: SteerOrder is an approver's last request to pause the
                  patch for a day, or to apply it again, which ends such a pause.
                properties:
                  action:
                    description: Action is Keep, PullRequest, IgnoreRule, ExtendHold,
                      Reapply, Pause, EndRule, Revert or Delete.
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
                  cause:
                    description: 'Cause is set if nobody chose this undo: the approvers
                      allowed it with an all-or-nothing Proposal, which has failed
                      in this way.'
                    type: string
                  confirmed:
                    description: Confirmed lists the consequences that the approvers
                      were shown and accepted. Those of a pull request end with their
                      digest.
                    items:
                      type: string
                    type: array
                  digest:
                    description: Digest names what the approvers saw, and identifies
                      the order.
                    type: string
                  owner:
                    description: Owner is the GitOps owner that the approvers saw.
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
                    description: Reason is the text of the last approver who gave
                      one.
                    type: string
                  signature:
                    description: Signature covers the fields above and the UID and
                      generation of the patch or Proposal that holds the order.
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
              target:
                description: Target is the target as Kind/name.
                type: string
              targetUID:
                description: TargetUID is the UID of the object that was patched in
                  this cycle. A namesake is patched anew.
                type: string
              temporary:
                description: Temporary is true if the values that were last applied
                  were approved only for a time.
                type: boolean
              undo:
                description: Undo holds the old and new value of each field that the
                  patch still holds. It is stored before the first write.
                items:
                  description: FieldChange is one field of a target, before and after
                    a change.
                  properties:
                    after:
                      description: After is the new value as the API server stores
                        it, in the same form. It is empty if the field is removed.
                      type: string
                    before:
                      description: Before is the old value as compact JSON with sorted
                        keys. It is empty if the field was absent.
                      type: string
                    managers:
                      description: Managers lists the field managers that owned the
                        old value.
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
                      description: Precedes names the items that came after a list
                        item that is removed, nearest first, so that an undo puts
                        it back in its place.
                      items:
                        type: string
                      type: array
                    rivals:
                      description: Rivals lists the other field managers from which
                        a repair has since taken the field back.
                      items:
                        type: string
                      type: array
                    sideEffect:
                      description: SideEffect marks a field that the patch does not
                        name, but that defaulting or a webhook changes with it.
                      type: boolean
                  required:
                  - path
                  type: object
                type: array
              undoParents:
                description: UndoParents are the objects that were made to hold new
                  fields. An undo removes those that it leaves empty.
                items:
                  type: string
                type: array
              undoReason:
                description: UndoReason says why the patch is being undone. Once it
                  is set, the undo is owed whatever happens next.
                type: string
              undone:
                description: Undone lists the fields that the undo is known to have
                  written.
                items:
                  type: string
                type: array
              undoneInPart:
                description: UndoneInPart lists the replaced lists that the undo has
                  written without finding all their items. It does not write them
                  again.
                items:
                  type: string
                type: array
              verified:
                description: Verified is true once the target was healthy within verify.timeout.
                type: boolean
              voidedDigest:
                description: VoidedDigest is the digest of a grant that lapsed because
                  the target changed before the first apply.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
