package retention

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/countersign/countersign/api/v1alpha1"
)

var noon = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)

// applied returns a patch of one key, which was granted some hours after noon.
func applied(name, key string, hours time.Duration) *v1alpha1.ObjectPatch {
	return &v1alpha1.ObjectPatch{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name), Generation: 1, Annotations: map[string]string{v1alpha1.AnnotationProposal: "agents/" + name}},
		Spec: v1alpha1.PatchSpec{
			TargetRef: v1alpha1.TargetRef{APIVersion: "v1", Kind: "ConfigMap", Name: "settings"}, Patch: &runtime.RawExtension{Raw: []byte(`{"data":{"` + key + `":"v"}}`)},
		},
		Status: v1alpha1.PatchStatus{State: v1alpha1.StateApplied, AppliedGeneration: 1, Grant: &v1alpha1.Grant{IssuedAt: metav1.NewMicroTime(noon.Add(hours * time.Hour))}},
	}
}

func retire(p *v1alpha1.ObjectPatch, reason string) {
	p.Status.State, p.Status.Conditions = v1alpha1.StateRetired, []metav1.Condition{{Type: v1alpha1.ConditionReady, Reason: reason}}
}

func TestWhatKeepsARetiredPatch(t *testing.T) {
	type scene struct {
		patch, older, newer *v1alpha1.ObjectPatch
		own, open           *v1alpha1.Proposal
	}
	remedy := func(state v1alpha1.RemedyState) func(scene) {
		return func(s scene) { s.patch.Status.GitOps.Remedy = &v1alpha1.Remedy{State: state} }
	}
	for name, c := range map[string]struct {
		edit func(scene)
		want string
	}{
		"nothing":                  {func(scene) {}, ""},
		"a finalizer":              {func(s scene) { s.patch.Finalizers = []string{"example.com/hold"} }, "finalizer"},
		"a rule that was left":     {func(s scene) { s.patch.Status.GitOps.Rules = []v1alpha1.IgnoreRule{{State: v1alpha1.RuleLeft}} }, "ignore rule"},
		"a remedy in preparation":  {func(s scene) { s.patch.Status.GitOps.Preparing = &v1alpha1.Remedy{} }, "pull request"},
		"an open pull request":     {remedy(v1alpha1.RemedyOpen), "pull request"},
		"a merged one":             {remedy(v1alpha1.RemedyMerged), ""},
		"an undo that was cut off": {func(s scene) { s.patch.Status.UndoReason = "due" }, "undo"},
		"a finished undo":          {func(s scene) { s.patch.Status.UndoReason = "due"; retire(s.patch, v1alpha1.ReasonReverted) }, ""},
		"a write under way":        {func(s scene) { s.patch.Status.PendingWrite = "7" }, "write"},

		"an older patch that it replaced":   {func(s scene) { s.patch.Status.Grant.Supersedes = []v1alpha1.PatchRef{s.older.Ref()} }, "another patch"},
		"an older patch of the same field":  {func(s scene) { s.older.Spec = s.patch.Spec }, "another patch"},
		"one that has retired too":          {func(s scene) { s.older.Spec = s.patch.Spec; retire(s.older, v1alpha1.ReasonSuperseded) }, ""},
		"a successor that is not applied":   {func(s scene) { s.newer.Status.AppliedGeneration = 0 }, "another patch"},
		"its unfinished Proposal":           {func(s scene) { s.own.Status.Phase, s.own.Status.FinishedAt = v1alpha1.PhaseApproved, nil }, "Proposal"},
		"its Proposal reads as in effect":   {func(s scene) { s.own.Status.Conditions = nil }, "Proposal"},
		"and rightly, as Git has taken it":  {func(s scene) { s.own.Status.Conditions = nil; retire(s.patch, v1alpha1.ReasonHandedOver) }, ""},
		"a waiting Proposal that showed it": {func(s scene) { s.open.Status.Preview[0].Supersedes = []v1alpha1.PatchRef{s.patch.Ref()} }, "Proposal"},
	} {
		s := scene{patch: applied("grow", "size", 0), older: applied("paint", "colour", -1), newer: applied("shrink", "size", 1)}
		retire(s.patch, v1alpha1.ReasonSuperseded)
		s.patch.Status.GitOps, s.newer.Status.Grant.Supersedes = &v1alpha1.GitOpsStatus{}, []v1alpha1.PatchRef{s.patch.Ref()}
		proposals := []v1alpha1.Proposal{
			{ObjectMeta: metav1.ObjectMeta{Namespace: "agents", Name: "grow"}, Status: v1alpha1.ProposalStatus{
				Phase: v1alpha1.PhaseApplied, FinishedAt: new(metav1.NewTime(noon)), Patches: []v1alpha1.PatchRef{s.patch.Ref()},
				Conditions: []metav1.Condition{{Type: v1alpha1.ConditionInEffect, Status: metav1.ConditionFalse}},
			}},
			{Status: v1alpha1.ProposalStatus{Phase: v1alpha1.PhaseAwaitingApproval, Preview: []v1alpha1.ChangePreview{{}}}},
		}
		s.own, s.open = &proposals[0], &proposals[1]
		c.edit(s)
		want := ContainSubstring(c.want)
		if c.want == "" {
			want = BeEmpty()
		}
		NewWithT(t).Expect(owed(s.patch, []v1alpha1.Patch{s.patch, s.older, s.newer}, proposals)).To(want, name)
	}
}

func TestAPatchIsLabelledAndItsRetirementDatedOnce(t *testing.T) {
	g, p := NewWithT(t), applied("grow", "size", 0)
	p.Labels, p.Annotations[v1alpha1.AnnotationRetiredAt] = map[string]string{"team": "web"}, "2020-01-01T00:00:00Z"
	p = marked(p, noon).(*v1alpha1.ObjectPatch)
	g.Expect(p.Labels).To(Equal(map[string]string{
		"team": "web", "countersign.dev/proposal": "grow", "countersign.dev/proposal-namespace": "agents",
		"countersign.dev/target-kind": "ConfigMap", "countersign.dev/target-name": "settings",
	}))
	g.Expect(p.Annotations).NotTo(HaveKey(v1alpha1.AnnotationRetiredAt), "a date from before the retirement does not count")

	retire(p, v1alpha1.ReasonReverted)
	dated := marked(p, noon)
	g.Expect(dated.GetAnnotations()).To(HaveKeyWithValue(v1alpha1.AnnotationRetiredAt, "2026-03-02T12:00:00Z"))
	g.Expect(sameMarks(p, dated)).To(BeFalse())
	g.Expect(sameMarks(dated, marked(dated, noon.Add(time.Hour)))).To(BeTrue())
}
