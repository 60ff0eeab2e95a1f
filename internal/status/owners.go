package status

import (
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
)

// Writer is a part of Countersign that stores statuses.
type Writer string

// The writers.
const (
	PatchController    Writer = "patch controller"
	ProposalController Writer = "proposal controller"
	RemedyController   Writer = "remedy controller"
	ProofController    Writer = "proof controller"
	Gate               Writer = "gate"
	Notifier           Writer = "notify controller"
	InquiryController  Writer = "inquiry controller"
	// Any is every writer: Store derives the field from the rest.
	Any Writer = "any writer"
	// Lifecycle is the gate and the proposal controller, which take turns to move a Proposal through its phases.
	// Neither may lay its result over the other's: they use Store, and after a conflict decide anew.
	Lifecycle Writer = "gate or proposal controller"
)

// share is what one writer owns of a status: fields by their Go names, and conditions by their types.
type share struct {
	fields     []string
	conditions []string
}

var patchShares = map[Writer]share{
	Any: {fields: []string{"Headline"}},
	PatchController: {
		fields: []string{
			"State", "Outcome", "Reason", "Target", "ObservedGeneration", "AppliedGeneration", "Cycle", "RetryCount",
			"DriftRetryCount", "NextDriftRetryTime", "DriftFreeSince", "LastAttemptTime", "LastAppliedTime", "FirstAppliedTime",
			"Verified", "TargetUID", "PinnedUID", "PendingWrite", "RestartedBy", "Undo", "EarlierUndo", "Temporary", "UndoReason",
			"UndoParents", "VoidedDigest", "Ceded", "Undone", "UndoneInPart", "Owed", "Hold", "Live",
		},
		conditions: []string{v1alpha1.ConditionReady, v1alpha1.ConditionDrifted},
	},
	ProposalController: {fields: []string{"Request", "Grant"}},
	// A failed all-or-nothing Proposal also sets RevertOrder, through approvals, where the gate has not.
	Gate: {fields: []string{"Decisions", "RemedyOrder", "RevertOrder", "ExtendOrder", "SteerOrder", "EndRuleOrder"}},
	RemedyController: {
		fields:     []string{"GitOps"},
		conditions: []string{v1alpha1.ConditionGitOpsConflict, v1alpha1.ConditionAwaitingConfirmation, v1alpha1.ConditionSourceChanged},
	},
}

var proposalShares = map[Writer]share{
	Any:               {fields: []string{"Headline"}},
	InquiryController: {fields: []string{"UndoRequest"}},
	Lifecycle: {
		fields:     []string{"Phase", "ObservedGeneration", "Digest", "Decisions", "Grant", "Patches", "Evictions", "CreatedObjects", "Changes"},
		conditions: []string{v1alpha1.ConditionReady, v1alpha1.ConditionApproved},
	},
	ProposalController: {
		fields:     []string{"PreviewCount", "Preview", "Review", "Created", "Parts", "FinishedAt"},
		conditions: []string{v1alpha1.ConditionInEffect, v1alpha1.ConditionAwaitingConfirmation},
	},
	ProofController: {fields: []string{"Proof"}},
	Gate:            {fields: []string{"Withdrawals"}},
	Notifier:        {fields: []string{"Notifications"}, conditions: []string{v1alpha1.ConditionNotified}},
}

// CopyPatch copies the writer's own fields and conditions, and leaves the rest of onto as it is.
func (w Writer) CopyPatch(from, onto *v1alpha1.PatchStatus) {
	share, from := patchShares[w], from.DeepCopy()
	copyFields(share.fields, from, onto)
	onto.Conditions = copyConditions(share.conditions, from.Conditions, onto.Conditions)
}

// CopyProposal is CopyPatch for a Proposal.
func (w Writer) CopyProposal(from, onto *v1alpha1.ProposalStatus) {
	share, from := proposalShares[w], from.DeepCopy()
	copyFields(share.fields, from, onto)
	onto.Conditions = copyConditions(share.conditions, from.Conditions, onto.Conditions)
}

func copyFields[S v1alpha1.PatchStatus | v1alpha1.ProposalStatus](names []string, from, onto *S) {
	source, destination := reflect.ValueOf(from).Elem(), reflect.ValueOf(onto).Elem()
	for _, name := range names {
		destination.FieldByName(name).Set(source.FieldByName(name))
	}
}

// copyConditions keeps each condition's place and its time of transition, so that a copy of the same changes nothing.
func copyConditions(types []string, from, onto []metav1.Condition) []metav1.Condition {
	onto = slices.Clone(onto)
	for _, kind := range types {
		isKind := func(c metav1.Condition) bool { return c.Type == kind }
		source, destination := slices.IndexFunc(from, isKind), slices.IndexFunc(onto, isKind)
		switch {
		case source < 0:
			onto = slices.DeleteFunc(onto, isKind)
		case destination < 0:
			onto = append(onto, from[source])
		default:
			onto[destination] = from[source]
		}
	}
	return onto
}
