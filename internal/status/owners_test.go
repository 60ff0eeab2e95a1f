package status

import (
	"os"
	"reflect"
	"regexp"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
)

func TestEveryFieldHasOneOwner(t *testing.T) {
	for status, shares := range map[reflect.Type]map[Writer]share{
		reflect.TypeFor[v1alpha1.PatchStatus]():    patchShares,
		reflect.TypeFor[v1alpha1.ProposalStatus](): proposalShares,
	} {
		var declared []string
		for field := range status.Fields() {
			declared = append(declared, field.Name)
		}
		owned := []string{"Conditions"}
		for _, share := range shares {
			owned = append(owned, share.fields...)
		}
		NewWithT(t).Expect(owned).To(ConsistOf(declared), "the fields of %s", status)
	}
}

// Reflection does not reach constants, so this reads their declarations.
func TestEveryConditionHasOneOwner(t *testing.T) {
	g := NewWithT(t)
	source, err := os.ReadFile("../../api/v1alpha1/common.go")
	g.Expect(err).NotTo(HaveOccurred())
	declared, owned := map[string]bool{}, map[string]bool{}
	for _, match := range regexp.MustCompile(`\tCondition\w+ += "(\w+)"`).FindAllSubmatch(source, -1) {
		declared[string(match[1])] = true
	}
	for _, shares := range []map[Writer]share{patchShares, proposalShares} {
		var ofStatus []string
		for _, share := range shares {
			for _, kind := range share.conditions {
				g.Expect(ofStatus).NotTo(ContainElement(kind))
				ofStatus, owned[kind] = append(ofStatus, kind), true
			}
		}
	}
	g.Expect(owned).To(Equal(declared))
}

func TestCopyPatchTakesOnlyTheWritersOwn(t *testing.T) {
	g := NewWithT(t)
	ours := &v1alpha1.PatchStatus{
		State: v1alpha1.StateApplied, Undo: []v1alpha1.FieldChange{{Path: "/spec/replicas"}}, Grant: &v1alpha1.Grant{Digest: "stale"},
		Conditions: []metav1.Condition{{Type: v1alpha1.ConditionGitOpsConflict, Reason: "Stale"}, {Type: v1alpha1.ConditionReady, Reason: "Applied"}},
	}
	fresh := &v1alpha1.PatchStatus{
		State: v1alpha1.StatePending, PendingWrite: "7", Grant: &v1alpha1.Grant{Digest: "new"},
		Conditions: []metav1.Condition{
			{Type: v1alpha1.ConditionReady, Reason: "Retrying"}, {Type: v1alpha1.ConditionDrifted}, {Type: v1alpha1.ConditionAwaitingConfirmation}, {Type: "Foreign"},
		},
	}
	PatchController.CopyPatch(ours, fresh)
	ours.Undo[0].Path = "/changed/afterwards"
	g.Expect(fresh).To(Equal(&v1alpha1.PatchStatus{
		State: v1alpha1.StateApplied, Undo: []v1alpha1.FieldChange{{Path: "/spec/replicas"}}, Grant: &v1alpha1.Grant{Digest: "new"},
		Conditions: []metav1.Condition{{Type: v1alpha1.ConditionReady, Reason: "Applied"}, {Type: v1alpha1.ConditionAwaitingConfirmation}, {Type: "Foreign"}},
	}))
}

func TestCopyProposalTakesOnlyTheWritersOwn(t *testing.T) {
	shown := []v1alpha1.Notification{{Channel: v1alpha1.ChannelSlack}}
	ours := &v1alpha1.ProposalStatus{Phase: v1alpha1.PhasePending, Notifications: shown, Conditions: []metav1.Condition{{Type: v1alpha1.ConditionNotified}}}
	fresh := &v1alpha1.ProposalStatus{Phase: v1alpha1.PhaseApproved, Conditions: []metav1.Condition{{Type: v1alpha1.ConditionReady}}}
	Notifier.CopyProposal(ours, fresh)
	NewWithT(t).Expect(fresh).To(Equal(&v1alpha1.ProposalStatus{
		Phase: v1alpha1.PhaseApproved, Notifications: shown, Conditions: []metav1.Condition{{Type: v1alpha1.ConditionReady}, {Type: v1alpha1.ConditionNotified}},
	}))
}
