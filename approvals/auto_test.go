package approvals

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/countersign/countersign/api/v1alpha1"
)

func standingPolicy(name string) v1alpha1.ApprovalPolicy {
	return written(name, `{autoApprove: {when: "request.kind.kind == 'Namespace' || object.spec.replicas <= 5", maxPerHour: 3},
targets: [{group: apps, kind: Deployment, paths: [/spec, /metadata]}, {kind: Namespace, paths: [/metadata]}]}`)
}

// foreign is a policy of another proposer.
func foreign(spec string) v1alpha1.ApprovalPolicy {
	p := written("other", spec)
	p.Spec.Proposers = group("others")
	return p
}

func expectPerson(t *testing.T, name string, err error, says string) {
	t.Helper()
	if says == "" {
		NewWithT(t).Expect(err).NotTo(HaveOccurred(), name)
	} else {
		NewWithT(t).Expect(err).To(And(HaveField("Reason", ReasonNeedsPerson), MatchError(ContainSubstring(says))), name)
	}
}

func TestAStandingApprovalGoesByEveryPolicy(t *testing.T) {
	const steers = "selects or routes by"
	byTier, byEnv := foreign(`{targets: [{kind: Pod, selector: {matchLabels: {tier: x}}}]}`), foreign(`{targets: [{kind: Pod, namespaceSelector: {matchLabels: {env: x}}}]}`)
	for name, c := range map[string]struct {
		other v1alpha1.ApprovalPolicy
		step  step
		says  string
	}{
		"within":                      {standingPolicy("second"), grow, ""},
		"outside":                     {foreign(`{}`), step{web, `{spec: {replicas: 6}}`}, "outside autoApprove.when"},
		"a failing when":              {written("second", `{autoApprove: {when: "object.spec.absent"}}`), grow, `reads "absent"`},
		"a strict policy":             {policy("strict"), grow, "strict has no autoApprove"},
		"a lax policy":                {written("lax", `{autoApprove: {}}`), step{web, `{spec: {replicas: 6}}`}, "of ApprovalPolicy auto"},
		"gitOnly":                     {written("git", `{autoApprove: {}, gitOnly: true}`), grow, "no live write"},
		"a selecting label":           {byTier, step{web, `{metadata: {labels: {tier: back}}}`}, steers},
		"a selecting label that goes": {byTier, step{web, `{metadata: {labels: null}}`}, steers},
		"a template's label":          {byTier, step{web, `{spec: {template: {metadata: {labels: {tier: x}}}}}`}, steers},
		"another label":               {byTier, step{web, `{metadata: {labels: {colour: red}}}`}, ""},
		"a namespace's label":         {byEnv, step{shop, `{metadata: {labels: {env: staging}}}`}, steers},
		"its namesake on an object":   {byEnv, step{web, `{metadata: {labels: {env: staging}}}`}, ""},
		"a routing label":             {foreign(byTeam), step{shop, `{metadata: {labels: {team: b}}}`}, steers},
		"a routing annotation":        {foreign(`{slack: {channelFrom: "namespaceObject.metadata.annotations.slack"}}`), step{shop, `{metadata: {annotations: {slack: C0B}}}`}, steers},
		"a label that when reads":     {foreign(`{autoApprove: {when: "object.metadata.labels.tier == 'x'"}}`), step{web, `{metadata: {labels: {tier: x}}}`}, steers},
		"a routing field":             {foreign(`{approversFrom: "[string(object.spec.size)]"}`), step{web, `{spec: {size: 3}}`}, "whom a policy asks"},
	} {
		candidate, err := shelfOf(standingPolicy("auto"), c.other).candidate(t, c.step)
		NewWithT(t).Expect(err).NotTo(HaveOccurred(), name)
		expectPerson(t, name, candidate.Check(t.Context()), c.says)
	}
}

func TestAStandingApprovalYieldsToPeople(t *testing.T) {
	older := func(path string, edit func(*v1alpha1.PatchStatus)) func(*Candidate) {
		return func(c *Candidate) {
			p := &v1alpha1.ObjectPatch{ObjectMeta: metav1.ObjectMeta{Namespace: web.Namespace, Name: "older", UID: "older"}}
			p.Spec.TargetRef = v1alpha1.TargetRef{APIVersion: web.APIVersion, Kind: web.Kind, Name: web.Name}
			p.Status.Grant = &v1alpha1.Grant{AutoApprovedBy: []string{"auto"}, Fields: []v1alpha1.FieldChange{{Path: path, Before: "2", After: "4"}}}
			edit(&p.Status)
			c.Others = append(c.Others, p)
		}
	}
	personal := func(s *v1alpha1.PatchStatus) { s.Grant.AutoApprovedBy = nil }
	undone := func(s *v1alpha1.PatchStatus) { s.State, s.RevertOrder = v1alpha1.StateRetired, &v1alpha1.Order{} }
	for name, c := range map[string]struct {
		edit func(*Candidate)
		says string
	}{
		"its own kind of patch":   {older("/spec/replicas", func(*v1alpha1.PatchStatus) {}), ""},
		"a person's patch":        {older("/spec/replicas", personal), "which a person chose"},
		"a person's other field":  {older("/spec/size", personal), ""},
		"a patch that was kept":   {older("/spec/replicas", func(s *v1alpha1.PatchStatus) { s.Decisions = make([]v1alpha1.Decision, 1) }), "which a person chose"},
		"an undo, at other value": {older("/spec/replicas", undone), "a person undid"},
		"an undo of a parent":     {older("/spec", undone), "a person undid"},
		"an undo of another":      {older("/spec/size", undone), ""},
		"an undo by a failure":    {older("/spec/replicas", func(s *v1alpha1.PatchStatus) { undone(s); s.RevertOrder.Cause = "change 2 failed" }), ""},
		"a creation":              {func(c *Candidate) { c.Preview[0].Verb = v1alpha1.VerbCreate }, "only patches"},
		"a missing target":        {func(c *Candidate) { c.Preview[0].TargetMissing = true }, "could not be dry-run"},
		"repairs":                 {func(c *Candidate) { c.Spec.Patches[0].Drift = &v1alpha1.DriftPolicy{} }, "repairs of drift"},
		"a hand-written patch":    {func(c *Candidate) { c.Spec.ForPatch = &v1alpha1.PatchRevision{} }, "hand-written"},
	} {
		candidate, err := shelfOf(standingPolicy("auto")).candidate(t, grow)
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		c.edit(&candidate)
		expectPerson(t, name, candidate.Check(t.Context()), c.says)
	}
}

func TestTheRateCountsChangesInAnyHour(t *testing.T) {
	g, l, start := NewWithT(t), ledger{}, time.Unix(1e9, 0)
	s := shelfOf(written("a", `{autoApprove: {}}`), standingPolicy("b"))
	one, _ := s.candidate(t, grow)
	two, _ := s.candidate(t, grow, step{web, `{spec: {size: 3}}`})
	spend := func(proposal types.UID, c Candidate, after time.Duration) error {
		return l.spend(proposal, c.Coverage, start.Add(after))
	}
	g.Expect(spend("1", two, 0)).To(Succeed())
	g.Expect(spend("1", two, 0)).To(Succeed(), "a second try counts once")
	g.Expect(spend("2", two, time.Minute)).To(MatchError(ContainSubstring("b approves at most 3 changes an hour, and this Proposal would make it 4")))
	g.Expect(l).To(HaveLen(1), "what one policy refuses is not counted for another")
	g.Expect(spend("3", one, 30*time.Minute)).To(Succeed())
	g.Expect(spend("4", one, time.Hour-time.Nanosecond)).NotTo(Succeed())
	g.Expect(spend("5", two, time.Hour)).To(Succeed())
	g.Expect(spend("6", one, time.Hour)).NotTo(Succeed())
}

func TestAStandingApprovalIsHonouredOnlyByThePoliciesThatGaveIt(t *testing.T) {
	g, grant := NewWithT(t), &v1alpha1.Grant{AutoApprovedBy: []string{"auto"}}
	honours := func(policies ...v1alpha1.ApprovalPolicy) error { return (&Coverage{policies: policies}).Honours(grant) }
	g.Expect(honours(standingPolicy("auto"))).To(Succeed())
	g.Expect(honours(policy("auto"))).NotTo(Succeed())
	g.Expect(honours(standingPolicy("auto"), standingPolicy("later"))).NotTo(Succeed())
}
