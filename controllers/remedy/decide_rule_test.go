package remedy

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/gitops"
)

func TestWhatARuleNeedsNext(t *testing.T) {
	active := ignoring(v1.RemedyActive, v1.RuleActive)
	for name, c := range map[string]struct {
		facts facts
		want  ruleStep
	}{
		"on its way":                 {given(ignoring(v1.RemedyOpen, v1.RuleRequested)), leaveToOrder},
		"stranded":                   {given(ignoring(v1.RemedyFailed, v1.RuleRequested)), resolve},
		"active":                     {given(active), watch},
		"while an edit is undecided": {given(active, edited), watch},
		"while an undo is failing":   {given(active, undone), watch},
		"of other fields":            {given(active, func(f *facts) { f.grant.Fields = []v1.FieldChange{{Path: "/spec/paused"}} }), remove},
		"now for Git alone":          {given(active, func(f *facts) { f.grant.Action = v1.ActionApproveAsPullRequest }), remove},
		"retired":                    {given(active, retired), remove},
		"deleted":                    {given(active, deleted), remove},
		"half removed":               {given(ignoring(v1.RemedyActive, v1.RuleRemoving)), remove},
	} {
		NewWithT(t).Expect(decideRule(c.facts, c.facts.state.Rules[0])).To(Equal(c.want), name)
	}
}

func TestARuleFollowsItsOwner(t *testing.T) {
	var (
		bare, managed  = sighting{exists: true}, sighting{exists: true, managed: true}
		held, pickedUp = sighting{exists: true, holds: true}, sighting{exists: true, holds: true, pickedUp: true}
		live, inGit    = ignoring(v1.RemedyOpen, v1.RuleWritten), ignoring(v1.RemedyMerged, v1.RuleWritten)
		active, lost   = ignoring(v1.RemedyActive, v1.RuleActive), ignoring(v1.RemedyClosed, v1.RuleMissing)
	)
	succeeded := func(f *facts) {
		f.state.Rules = append(f.state.Rules, v1.IgnoreRule{Order: "later", State: v1.RuleWritten})
	}
	for name, c := range map[string]struct {
		facts facts
		seen  sighting
		want  string
	}{
		"not seen yet":                {given(live), held, "Open/Written/"},
		"picked up":                   {given(live), pickedUp, "Active/Active/Active"},
		"wiped by a new parent":       {given(live), managed, "Closed/Missing/RuleMissing"},
		"merged, and not synced":      {given(inGit), managed, "check the merge"},
		"merged, and no longer asked": {given(inGit, edited), managed, "Merged/Written/"},
		"in force":                    {given(active), pickedUp, "Active/Active/"},
		"taken off":                   {given(active), bare, "Closed/Missing/RuleMissing"},
		"without its option":          {given(active), sighting{exists: true, holds: true, lacks: "an option"}, "Closed/Missing/RuleMissing"},
		"without its owner":           {given(active), sighting{}, "Closed/Missing/RuleMissing"},
		"still missing":               {given(lost), bare, "Closed/Missing/"},
		"back":                        {given(lost), pickedUp, "Active/Active/Active"},
		"back as its successor":       {given(lost, succeeded), pickedUp, "Closed//"},
	} {
		next, checkMerge := decideWatch(c.facts, c.facts.state.Rules[0], c.seen)
		got := after(c.facts, next)
		if checkMerge {
			got = "check the merge"
		}
		NewWithT(t).Expect(got).To(Equal(c.want), name)
	}
}

func TestHowARuleComesOff(t *testing.T) {
	fields, parent := []v1.FieldChange{replicas}, &gitops.Found{}
	for name, c := range map[string]struct {
		state v1.RuleState
		seen  sighting
		edit  gitops.Edit
		want  removalStep
	}{
		"live":                      {v1.RuleActive, sighting{holds: true}, gitops.Edit{Fields: fields}, removeLive},
		"in Git":                    {v1.RuleActive, sighting{holds: true, managed: true}, gitops.Edit{Fields: fields, Through: parent}, removeInGit},
		"gone":                      {v1.RuleMissing, sighting{}, gitops.Edit{}, forgetRule},
		"gone, but perhaps in Git":  {v1.RuleMissing, sighting{managed: true}, gitops.Edit{}, checkGit},
		"shared with another patch": {v1.RuleActive, sighting{holds: true, managed: true}, gitops.Edit{}, forgetRule},
		"left to a person":          {v1.RuleLeft, sighting{holds: true}, gitops.Edit{Fields: fields}, awaitPerson},
		"left, and removed by hand": {v1.RuleLeft, sighting{}, gitops.Edit{}, forgetRule},
	} {
		NewWithT(t).Expect(decideRemoval(v1.IgnoreRule{State: c.state}, c.seen, &c.edit)).To(Equal(c.want), name)
	}
}

func TestWhichFaultsEndARemoval(t *testing.T) {
	open := v1.IgnoreRule{State: v1.RuleRemoving, Removal: &v1.PullRequest{ProvenAt: "b45e"}}
	for name, c := range map[string]struct {
		rule          v1.IgnoreRule
		err           error
		retry, giveUp bool
	}{
		"an outage":             {v1.IgnoreRule{}, errOutage, true, false},
		"an obstacle":           {v1.IgnoreRule{}, blocked, false, true},
		"an obstacle once open": {open, blocked, true, false},
		"a refusal once open":   {open, refusal, false, true},
		"a refusal once left":   {v1.IgnoreRule{State: v1.RuleLeft}, refusal, false, false},
	} {
		next, giveUp := decideRemovalFault(c.rule, c.err)
		NewWithT(t).Expect([]bool{next.retry != nil, giveUp}).To(Equal([]bool{c.retry, c.giveUp}), name)
	}
}

func TestAnOpenRemovalPassesToTheOtherRulesOnItsOwner(t *testing.T) {
	g, f := NewWithT(t), given(ignoring(v1.RemedyActive, v1.RuleRemoving), deleted)
	rule := &f.state.Rules[0]
	g.Expect(estateOf(f, *rule)).To(BeEmpty(), "it has no pull request yet")
	rule.Removal, rule.Inherited = &v1.PullRequest{Number: 9, ProvenAt: "b45e"}, []v1.InheritedRemoval{{Order: "earlier", Taken: true}}
	estate := estateOf(f, *rule)
	g.Expect(estate).To(And(HaveLen(2), HaveEach(And(HaveField("PullRequest.Number", 9), HaveField("Taken", false)))))

	for _, other := range []v1.IgnoreRule{{Order: "elsewhere"}, {Owner: shop, State: v1.RuleLeft}, {Owner: shop, Order: "earlier"}} {
		g.Expect(inherit(f, other, *rule, estate)).To(Equal(other))
	}
	heir := inherit(f, v1.IgnoreRule{Owner: shop, Order: "heir", Removal: &v1.PullRequest{Head: "c0de"}}, *rule, estate)
	g.Expect(inherit(f, heir, *rule, estate).Inherited).To(Equal(estate), "a retry adds nothing")

	taken := takeInherited(heir, map[string]bool{"order": true}).rule
	g.Expect(taken.Inherited).To(ConsistOf(And(HaveField("Order", "order"), HaveField("Taken", true))))
	g.Expect(taken.Removal.Head).To(BeEmpty(), "its own removal must be proven again")

	heir.Inherited = make([]v1.InheritedRemoval, keptInherited)
	g.Expect(inherit(f, heir, *rule, estate).Inherited).To(And(HaveLen(keptInherited), ContainElements(estate)))
}

func TestAnOpenRemovalPassesToTheOtherChildrenOfItsApplicationSet(t *testing.T) {
	g, f := NewWithT(t), given(deleted)
	ruleOn := func(child, set string) v1.IgnoreRule {
		return v1.IgnoreRule{
			Owner: v1.GitOpsOwner{Name: child}, Order: child, Record: `{"generator":"` + set + `"}`,
			State: v1.RuleRemoving, Removal: &v1.PullRequest{ProvenAt: "b45e"},
		}
	}
	first := ruleOn("first", "fleet")
	g.Expect(inherit(f, ruleOn("stranger", "other"), first, estateOf(f, first)).Inherited).To(BeEmpty())
	second := inherit(f, ruleOn("second", "fleet"), first, estateOf(f, first))
	g.Expect(second.Inherited).To(HaveExactElements(HaveField("Owner.Name", "first")))

	back := ruleOn("first", "fleet")
	back.Order = "later"
	g.Expect(inherit(f, back, second, estateOf(f, second)).Inherited).To(HaveExactElements(HaveField("Owner", BeNil()), HaveField("Owner.Name", "second")))
}

func TestWhenGitIsLookedAt(t *testing.T) {
	revision := strings.Repeat("1", 40)
	reported := func(f *facts) { f.state.Owner = &v1.GitOpsOwner{RepoURL: repoURL, Revision: revision} }
	contested := func(f *facts) { reported(f); f.state.Contested = true }
	adopted := func(f *facts) { reported(f); f.state.Adopted = true }
	for name, c := range map[string]struct {
		facts facts
		want  handOverStep
	}{
		"uncontested":           {given(reported), noLook},
		"contested":             {given(contested), glance},
		"seen already":          {given(contested, func(f *facts) { f.state.Undeclared = revision }), noLook},
		"on another host":       {given(contested, func(f *facts) { f.state.Owner.RepoURL = "elsewhere" }), noLook},
		"under an active rule":  {given(contested, ignoring(v1.RemedyActive, v1.RuleActive)), noLook},
		"adopted":               {given(adopted), glance},
		"adopted, and for now":  {given(adopted, func(f *facts) { f.patch.GetStatus().Temporary = true }), noLook},
		"merged":                {given(change(v1.RemedyMerged)), followMerge},
		"merged, and undone":    {given(contested, change(v1.RemedyMerged), undone), noLook},
		"merged, and picked up": {given(change(v1.RemedyMerged), handedOver), noLook},
	} {
		NewWithT(t).Expect(decideHandOver(c.facts, &memoryHost{})).To(Equal(c.want), name)
	}
}

func TestAMergeThatLeftTheBaseClosesItsRemedy(t *testing.T) {
	inGit, lacking, absent := change(v1.RemedyMerged), forge.Proof{Files: []string{"web.yaml"}}, &forge.Failure{Refused: true, Absent: true}
	renames := func(f *facts) { f.state.Remedy.Edit = &v1.GitEdit{Successor: &settings} }
	for name, c := range map[string]struct {
		facts facts
		proof forge.Proof
		err   error
		want  string
	}{
		"it stands":             {given(inGit), forge.Proof{}, nil, "Merged//"},
		"reverted":              {given(inGit), lacking, nil, "Closed//Closed"},
		"a reverted rule":       {given(ignoring(v1.RemedyMerged, v1.RuleWritten)), lacking, nil, "Closed/Missing/RuleMissing"},
		"its successor is gone": {given(inGit, renames), forge.Proof{}, absent, "Closed//Closed"},
		"no proof":              {given(inGit), lacking, errOutage, "Merged//"},
	} {
		NewWithT(t).Expect(after(c.facts, decideMerge(c.facts, *c.facts.state.Remedy, c.proof, c.err))).To(Equal(c.want), name)
	}
}

func TestWhenAPatchIsLetGo(t *testing.T) {
	open, active := change(v1.RemedyOpen), ignoring(v1.RemedyActive, v1.RuleActive)
	removing := func(f *facts) {
		ignoring(v1.RemedyActive, v1.RuleRemoving)(f)
		f.state.Rules[0].Removal, f.state.Rules[0].Inherited = &v1.PullRequest{ProvenAt: "b45e"}, make([]v1.InheritedRemoval, 1)
	}
	for name, c := range map[string]struct {
		facts        facts
		faulted      bool
		age, leading time.Duration
		want         string
	}{
		"nothing to clean up":            {facts: given(change(v1.RemedyMerged)), want: "let go"},
		"open":                           {facts: given(open), want: "hold"},
		"a rule":                         {facts: given(active), want: "hold"},
		"a rule that was left":           {facts: given(ignoring(v1.RemedyClosed, v1.RuleLeft)), want: "let go"},
		"an open removal":                {facts: given(removing, retired), want: "hold"},
		"deleted, with an open removal":  {facts: given(removing, deleted), want: "bequeath, let go"},
		"deleted, and half-way replaced": {facts: given(removing, deleted), faulted: true},
		"deleted, and in time":           {facts: given(open, deleted), age: time.Hour - 1, leading: 2 * time.Hour},
		"deleted while nobody led":       {facts: given(open, deleted), age: 2 * time.Hour, leading: time.Minute},
		"overdue":                        {facts: given(open, deleted), age: time.Hour, leading: time.Hour, want: "PullRequestLeft, let go"},
		"overdue, with a rule":           {facts: given(active, deleted), age: time.Hour, leading: time.Hour, want: "RuleLeft, bequeath, let go"},
	} {
		now := noon.Add(c.age)
		next := decideRelease(c.facts, c.faulted, grace{time.Hour, now.Add(-c.leading)}, now)
		var steps []string
		for _, left := range next.abandoned {
			steps = append(steps, left.record.Result)
		}
		for i, wanted := range []bool{next.hold, next.bequeath, next.letGo} {
			if wanted {
				steps = append(steps, []string{"hold", "bequeath", "let go"}[i])
			}
		}
		NewWithT(t).Expect(strings.Join(steps, ", ")).To(Equal(c.want), name)
	}
}
