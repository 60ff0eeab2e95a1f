package approvals

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/countersign/countersign/api/v1alpha1"
)

// made returns an applied Proposal that has created a Deployment and made one patch.
func made() (*v1.Proposal, *v1.ObjectPatch) {
	p := &v1.Proposal{ObjectMeta: metav1.ObjectMeta{UID: "proposal"}, Spec: v1.ProposalSpec{Objects: make([]runtime.RawExtension, 1), Patches: make([]v1.ProposedPatch, 1)}}
	grant := &v1.Grant{Generation: 1, Proposal: new(p.Ref())}
	patch := &v1.ObjectPatch{
		ObjectMeta: metav1.ObjectMeta{UID: "patch", Generation: 1},
		Status:     v1.PatchStatus{Grant: grant, AppliedGeneration: 1, Undo: []v1.FieldChange{{Path: "/a"}}},
	}
	p.Status = v1.ProposalStatus{
		Phase: v1.PhaseApplied, Grant: grant, Patches: []v1.PatchRef{patch.Ref()},
		Created: []v1.ObjectRef{web}, CreatedObjects: []v1.CreatedObject{{Change: 1, UID: "object"}},
	}
	return p, patch
}

func TestWhatAnUndoOfTheWholeCovers(t *testing.T) {
	type edit = func(*v1.Proposal, *v1.ObjectPatch)
	retired := func(reason string, remedy *v1.Remedy) edit {
		return func(_ *v1.Proposal, patch *v1.ObjectPatch) {
			patch.Status.State, patch.Status.Conditions = v1.StateRetired, []metav1.Condition{{Type: v1.ConditionReady, Reason: reason}}
			patch.Status.GitOps = &v1.GitOpsStatus{Remedy: remedy}
		}
	}
	kind := func(apiVersion, kind string) edit {
		return func(p *v1.Proposal, _ *v1.ObjectPatch) {
			p.Status.Created[0].APIVersion, p.Status.Created[0].Kind = apiVersion, kind
		}
	}
	merged := func(adds ...int32) *v1.Remedy {
		return &v1.Remedy{Type: v1.RemedyPullRequest, State: v1.RemedyMerged, URL: "pull/7", Batch: &v1.Batch{Adds: adds}}
	}
	for name, c := range map[string]struct {
		edit edit
		// object and patch say why each is left out, and are empty if it is covered.
		object, patch string
	}{
		"in force": {func(*v1.Proposal, *v1.ObjectPatch) {}, "", ""},
		"failed halfway": {func(p *v1.Proposal, patch *v1.ObjectPatch) {
			p.Status.Phase, patch.Status.AppliedGeneration = v1.PhaseFailed, 0
		}, "", "no old values"},
		"no UID on record":     {func(p *v1.Proposal, _ *v1.ObjectPatch) { p.Status.CreatedObjects = nil }, "kept no UID", ""},
		"a Namespace":          {kind("v1", "Namespace"), "everything in it", ""},
		"a volume claim":       {kind("v1", "PersistentVolumeClaim"), "data", ""},
		"a StatefulSet":        {kind("apps/v1", "StatefulSet"), "volume claims", ""},
		"a CRD":                {kind("apiextensions.k8s.io/v1", "CustomResourceDefinition"), "every object", ""},
		"undone":               {retired(v1.ReasonReverted, nil), "", "has been undone"},
		"superseded":           {retired(v1.ReasonSuperseded, nil), "", "Newer patches"},
		"put into Git by hand": {retired(v1.ReasonHandedOver, nil), "", "Revert it in Git"},
		"merged":               {retired(v1.ReasonHandedOver, merged()), "", ""},
		"both merged":          {retired(v1.ReasonHandedOver, merged(1)), "pull/7 has added it to Git", ""},
		"being reverted":       {retired(v1.ReasonHandedOver, &v1.Remedy{Type: v1.RemedyPullRequest, State: v1.RemedyOpen, Reverts: &v1.MergedChange{}}), "", "reverting pull request"},
		"edited":               {func(_ *v1.Proposal, patch *v1.ObjectPatch) { patch.Generation++ }, "", "edited"},
		"a patch's namesake":   {func(_ *v1.Proposal, patch *v1.ObjectPatch) { patch.UID = "other" }, "", "deleted"},
	} {
		p, patch := made()
		c.edit(p, patch)
		parts, g := UndoParts(p, []v1.Patch{patch}), NewWithT(t)
		for i, want := range []string{c.object, c.patch} {
			g.Expect(parts[i].Covered()).To(Equal(want == ""), name)
			g.Expect(parts[i].Obstacle+parts[i].Takes).To(ContainSubstring(want), name)
		}
	}
}

func TestAnUndoNamesItsObjectsAndOutlastsItsPatches(t *testing.T) {
	digest := func(edit func(*v1.CreatedObject, *v1.ObjectPatch)) string {
		p, patch := made()
		edit(&p.Status.CreatedObjects[0], patch)
		return UndoDigest(p, UndoParts(p, []v1.Patch{patch}))
	}
	g, shown := NewWithT(t), digest(func(*v1.CreatedObject, *v1.ObjectPatch) {})
	g.Expect(digest(func(_ *v1.CreatedObject, patch *v1.ObjectPatch) { patch.Status.State = v1.StateRetired })).To(Equal(shown))
	g.Expect(digest(func(_ *v1.CreatedObject, patch *v1.ObjectPatch) { patch.Generation++ })).NotTo(Equal(shown))
	g.Expect(digest(func(object *v1.CreatedObject, _ *v1.ObjectPatch) { object.UID = "namesake" })).NotTo(Equal(shown))
	g.Expect(digest(func(object *v1.CreatedObject, _ *v1.ObjectPatch) { object.Refusals++ })).NotTo(Equal(shown))
}

func TestWhichPoliciesGovernADeletion(t *testing.T) {
	with := func(p v1.ApprovalPolicy, verbs ...v1.Verb) v1.ApprovalPolicy {
		p.Spec.Targets[0].Verbs = verbs
		return p
	}
	foreign := with(policy("foreign"), v1.VerbDelete)
	foreign.Spec.Proposers = group("others")
	for name, c := range map[string]struct {
		policies []v1.ApprovalPolicy
		want     []string
		refusal  string
	}{
		"verbs left out":              {[]v1.ApprovalPolicy{policy("a")}, nil, ReasonNotCovered},
		"creation alone":              {[]v1.ApprovalPolicy{with(policy("a"), v1.VerbPatch, v1.VerbCreate)}, nil, ReasonNotCovered},
		"opted in":                    {[]v1.ApprovalPolicy{with(policy("a"), v1.VerbDelete), policy("b"), foreign}, []string{"a"}, ""},
		"a stricter one over creates": {[]v1.ApprovalPolicy{with(policy("a"), v1.VerbDelete), with(policy("b"), v1.VerbCreate)}, []string{"a", "b"}, ""},
		"only some of its fields":     {[]v1.ApprovalPolicy{with(policy("a", "/spec/replicas"), v1.VerbDelete)}, nil, ReasonNotCovered},
		"another proposer's opt-in":   {[]v1.ApprovalPolicy{with(policy("a"), v1.VerbCreate), foreign}, nil, ReasonNotCovered},
		"the proposer's own are gone": {[]v1.ApprovalPolicy{foreign}, []string{"foreign"}, ""},
		"a malformed path":            {[]v1.ApprovalPolicy{with(policy("a", "spec"), v1.VerbDelete)}, nil, ReasonPolicyInvalid},
	} {
		g := NewWithT(t)
		coverage, err := Policies{}.coverDeletion(t.Context(), c.policies, agent, Change{Verb: v1.VerbCreate, Target: web, Paths: []string{"/spec/replicas", "/spec/paused"}})
		if g.Expect(reasonOf(err)).To(Equal(c.refusal), name); err == nil {
			g.Expect(coverage.Names()).To(Equal(c.want), name)
		}
	}
}

func TestADeletionTakesTheQuorum(t *testing.T) {
	two := policy("two")
	two.Spec.RequiredApprovals = new(int32(2))
	vote := func(name string, action v1.Action, hour int) v1.Decision {
		return v1.Decision{Who: person(name, "sre"), Verdict: v1.VerdictApprove, Action: action, Time: metav1.NewTime(time.Unix(0, 0).Add(time.Duration(hour) * time.Hour))}
	}
	for name, c := range map[string]struct {
		second v1.Decision
		want   v1.Action
	}{
		"two who name it":        {vote("bo", v1.ActionDelete, 1), v1.ActionDelete},
		"one who undoes all":     {vote("bo", v1.ActionRevert, 1), v1.ActionRevert},
		"one person in two ways": {vote("al", v1.ActionRevert, 1), ""},
		"a vote that has lapsed": {vote("bo", v1.ActionDelete, 24), ""},
	} {
		object, ordered := &v1.CreatedObject{Decisions: []v1.Decision{vote("al", v1.ActionDelete, 0)}}, v1.Action("")
		result, _ := tallyDeletion(object, c.second, &Coverage{policies: []v1.ApprovalPolicy{two}})
		if object.Order != nil {
			ordered = object.Order.Action
		}
		if ordered != c.want || result.Quorum != (c.want != "") {
			t.Errorf("%s: the order is %q and the result %+v", name, ordered, result)
		}
	}
}

func TestTheAnswerToAnUndoOfTheWhole(t *testing.T) {
	g := NewWithT(t)
	counted, left := answer{target: web, text: "Counted.", counted: true}, answer{target: web, text: "It has been undone."}
	refused := answer{target: web, text: "Not counted.", refusal: &Refusal{Reason: ReasonNotCovered}}

	result, refusal := sumUp([]answer{counted, counted, counted, counted, counted, left, refused})
	g.Expect(result.Message).To(And(ContainSubstring("5 of 7"), ContainSubstring("and 2 more: Counted."), ContainSubstring("web: It has been undone."), HaveSuffix("web: Not counted.")))
	g.Expect(refusal.Reason).To(Equal(ReasonNotCovered))
	result, refusal = sumUp([]answer{left, left})
	g.Expect(result).To(BeZero())
	g.Expect(refusal.Reason).To(Equal(ReasonNotOffered))
}
