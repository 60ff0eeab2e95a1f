package remedy

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/pullrequest"
	"github.com/countersign/countersign/internal/standing"
)

var (
	noon      = time.Date(2030, time.March, 1, 12, 0, 0, 0, time.UTC)
	errOutage = errors.New("no answer")
	blocked   = fault.Obstacle("no token")
	refusal   = fault.WithDiff(fault.Refuse("no edit"), "+by hand")
)

// given returns the facts of an applied patch with an order that was given at noon, as the options change them.
func given(options ...func(*facts)) facts {
	f := pinnedFacts()
	f.order.Time, f.grant.Fields = metav1.NewTime(noon), []v1.FieldChange{replicas}
	f.patch.SetFinalizers([]string{Finalizer})
	for _, option := range options {
		option(&f)
	}
	f.patch.GetStatus().GitOps = f.state.DeepCopy()
	return f
}

// withRemedy gives the order a remedy with a pull request. Without a state it is still being prepared.
func withRemedy(kind v1.RemedyType, state v1.RemedyState) func(*facts) {
	return func(f *facts) {
		remedy := &v1.Remedy{Type: kind, State: state, Order: "order", Owner: &shop, PullRequest: &v1.PullRequest{Repository: "org/apps", Base: "main", Number: 4, ProvenAt: "b45e"}}
		switch state {
		case "":
			f.state.Preparing, remedy.PullRequest = remedy, nil
		case v1.RemedyAwaitingConfirmation:
			remedy.Edit = &v1.GitEdit{}
			fallthrough
		default:
			f.state.Remedy = remedy
		}
	}
}

func change(state v1.RemedyState) func(*facts) { return withRemedy(v1.RemedyPullRequest, state) }

func ignoring(state v1.RemedyState, rule v1.RuleState) func(*facts) {
	return func(f *facts) {
		withRemedy(v1.RemedyIgnoreRule, state)(f)
		f.state.Rules = append(f.state.Rules, v1.IgnoreRule{Owner: shop, Order: "order", State: rule, Paths: []string{replicas.Path}})
	}
}

func edited(f *facts)     { f.grant, f.order = nil, nil }
func reordered(f *facts)  { f.order.Digest = "later" }
func handedOver(f *facts) { f.state.HandedOverAt = "b45e" }
func deleted(f *facts)    { edited(f); f.patch.SetDeletionTimestamp(new(metav1.NewTime(noon))) }
func undone(f *facts)     { edited(f); f.patch.GetStatus().UndoReason = "asked" }
func retired(f *facts)    { edited(f); f.patch.GetStatus().State = v1.StateRetired }

// after sums up what a plan makes of the order's remedy and rule, and what it records, as "remedy/rule/record".
func after(f facts, next plan) string {
	state := f.state.DeepCopy()
	next.applyTo(state)
	parts := make([]string, 3)
	if remedy := remedyFor(state, "order"); remedy != nil {
		parts[0] = cmp.Or(string(remedy.State), "Preparing")
	}
	if rule := ruleFor(state, "order"); rule != nil {
		parts[1] = string(rule.State)
	}
	if next.record != nil {
		parts[2] = next.record.Result
	}
	return strings.Join(parts, "/")
}

func TestWhatAnOrderNeedsNext(t *testing.T) {
	for name, c := range map[string]struct {
		facts facts
		want  orderStep
	}{
		"none":                           {given(edited), rest},
		"new":                            {given(), takeUp},
		"new, after the hand-over":       {given(handedOver), rest},
		"taken up":                       {given(change("")), publish},
		"open":                           {given(change(v1.RemedyOpen)), publish},
		"merged":                         {given(change(v1.RemedyMerged)), rest},
		"closed, and not tried again":    {given(change(v1.RemedyClosed)), rest},
		"closed, and chosen again":       {given(change(v1.RemedyClosed), reordered), takeUp},
		"open, and replaced":             {given(change(v1.RemedyOpen), reordered), drop},
		"open, and deleted":              {given(change(v1.RemedyOpen), deleted), drop},
		"unconfirmed":                    {given(change(v1.RemedyAwaitingConfirmation)), recheck},
		"confirmed":                      {given(change(v1.RemedyAwaitingConfirmation), reordered), takeUp},
		"unconfirmed, and edited":        {given(change(v1.RemedyAwaitingConfirmation), edited), drop},
		"unconfirmed, and handed over":   {given(change(v1.RemedyAwaitingConfirmation), handedOver), drop},
		"a rule that may be half-way":    {given(ignoring("", v1.RuleRequested)), writeRule},
		"a rule in an open pull request": {given(ignoring(v1.RemedyOpen, v1.RuleRequested)), publish},
		"a rule that is written":         {given(ignoring(v1.RemedyOpen, v1.RuleWritten)), awaitOwner},
		"a rule that is active":          {given(ignoring(v1.RemedyActive, v1.RuleActive)), rest},
	} {
		step, _ := decideOrder(c.facts)
		NewWithT(t).Expect(step).To(Equal(c.want), name)
	}
}

func TestHowARemedyWithoutAnOrderEnds(t *testing.T) {
	open, inGit := change(v1.RemedyOpen), change(v1.RemedyMerged)
	for name, c := range map[string]struct {
		facts facts
		want  string
	}{
		"edited":                  {given(open, edited), "Closed: The patch has changed"},
		"deleted":                 {given(open, deleted), "Closed: The patch was deleted"},
		"retired":                 {given(open, retired), "Closed: The patch has retired"},
		"undone":                  {given(open, undone), "Closed: The change is being undone"},
		"handed over":             {given(open, retired, handedOver), "Closed: Git declares the change"},
		"merged, and edited":      {given(inGit, edited), "Closed: .* Git still declares the earlier change"},
		"merged, and undone":      {given(inGit, undone), "Failed: The patch is undone.* Revert pull request 4 of org/apps"},
		"merged, and replaced":    {given(inGit, retired), "Failed: A newer patch"},
		"merged, and deleted":     {given(inGit, deleted), "^stays$"},
		"merged, and handed over": {given(inGit, retired, handedOver), "^stays$"},
		"a written rule":          {given(ignoring(v1.RemedyOpen, v1.RuleWritten), edited), "^stays$"},
		"a merged rule":           {given(ignoring(v1.RemedyMerged, v1.RuleWritten), edited), "Closed: .* becomes active if"},
	} {
		got := "stays"
		if end := decideDrop(c.facts, *underWay(c.facts.state)); end != nil {
			got = fmt.Sprintf("%s: %s", end.state, end.why)
		}
		NewWithT(t).Expect(got).To(MatchRegexp(c.want), name)
	}
}

func TestWhichFaultsEndARemedy(t *testing.T) {
	const retry = v1.RemedyState("retry")
	for name, c := range map[string]struct {
		state v1.RemedyState
		err   error
		age   time.Duration
		want  v1.RemedyState
	}{
		"an outage":               {"", errOutage, patience, retry},
		"a long outage":           {"", errOutage, patience + 1, v1.RemedyFailed},
		"a long outage once open": {v1.RemedyOpen, errOutage, 10 * patience, retry},
		"an obstacle":             {"", blocked, 0, v1.RemedyFailed},
		"an obstacle once open":   {v1.RemedyOpen, blocked, 0, retry},
		"a refusal once open":     {v1.RemedyOpen, refusal, 0, v1.RemedyFailed},
		"new consequences":        {v1.RemedyOpen, &pullrequest.Unconfirmed{Edit: &v1.GitEdit{}}, 0, v1.RemedyAwaitingConfirmation},
		"a rule that wakes more":  {"", errUnconfirmedRule, 0, v1.RemedyClosed},
	} {
		g, f := NewWithT(t), given(change(c.state))
		next, end := decideFault(f, *underWay(f.state), c.err, noon.Add(c.age))
		if c.want == retry {
			g.Expect(end).To(BeNil(), name)
			g.Expect(next.retry).To(Equal(c.err), name)
			g.Expect(standing.HeldUp(next.remedy)).To(BeTrue(), name)
			continue
		}
		g.Expect(end.state).To(Equal(c.want), name)
		g.Expect(end.diff).To(Equal(fault.ByHand(c.err)), name)
	}
}

func TestAMergedRemedyStopsSayingThatItIsHeldUp(t *testing.T) {
	f := given(change(v1.RemedyMerged))
	held, _ := decideFault(f, *f.state.Remedy, errOutage, noon)
	freed, _ := decideFault(f, *held.remedy, nil, noon)
	NewWithT(t).Expect(freed.remedy.Message).To(Equal("Waiting for Argo CD Application argocd/shop to pick it up."))
}

func TestARemedyFollowsItsPullRequest(t *testing.T) {
	end := ending{state: v1.RemedyFailed, why: "No."}
	on := func(state pullrequest.State) func(facts, v1.Remedy) plan {
		return func(f facts, remedy v1.Remedy) plan { return decideNews(f, remedy, pullrequest.News{State: state}) }
	}
	withdrawn := func(mergedAs string, err error) func(facts, v1.Remedy) plan {
		return func(f facts, remedy v1.Remedy) plan {
			return decideEnd(f, remedy, end, pullrequest.Merge{Commit: mergedAs}, err)
		}
	}
	for name, c := range map[string]struct {
		decide func(facts, v1.Remedy) plan
		want   string
	}{
		"still open":             {on(pullrequest.Open), "Open/Requested/"},
		"amended":                {on(pullrequest.Amended), "Open/Requested/"},
		"merged":                 {on(pullrequest.Merged), "Merged/Written/Merged"},
		"needless":               {on(pullrequest.Needless), "Merged/Written/Merged"},
		"closed":                 {on(pullrequest.Closed), "Closed/Requested/Closed"},
		"withdrawn":              {withdrawn("", nil), "Failed/Requested/Failed"},
		"merged just before":     {withdrawn("c0de", nil), "Merged/Written/Merged"},
		"not withdrawn for now":  {withdrawn("", errOutage), "Open/Requested/"},
		"not withdrawn for good": {withdrawn("", blocked), "Failed/Requested/Failed"},
	} {
		f := given(ignoring(v1.RemedyOpen, v1.RuleRequested))
		NewWithT(t).Expect(after(f, c.decide(f, *f.state.Remedy))).To(Equal(c.want), name)
		NewWithT(t).Expect(f.state).To(Equal(standing.GitOps(f.patch)), "%s: the decision changed its facts", name)
	}
}

func TestPatienceRunsFromTheEndOfAWait(t *testing.T) {
	for _, pause := range []string{"2999-01-01", "unreadable"} {
		g, order, now := NewWithT(t), given().order, noon.Add(2*patience+30*time.Minute)
		s := &situation{patch: &v1.ObjectPatch{}, live: &unstructured.Unstructured{}, coverage: &approvals.Coverage{}, found: &gitops.Found{Behaviour: behaviour{}}}

		s.live.SetAnnotations(map[string]string{v1.AnnotationPauseUntil: pause})
		next, wait := decideWait(s, v1.Remedy{}, now)
		g.Expect(wait).To(BeTrue())
		g.Expect(outOfPatience(order, *next.remedy, now)).To(BeFalse(), pause)

		s.live.SetAnnotations(nil)
		next, wait = decideWait(s, *next.remedy, now)
		g.Expect(wait).To(BeFalse())
		g.Expect(outOfPatience(order, *next.remedy, now.Add(patience))).To(BeFalse(), pause)
		g.Expect(outOfPatience(order, *next.remedy, now.Add(patience+time.Minute))).To(BeTrue(), pause)
	}
}
