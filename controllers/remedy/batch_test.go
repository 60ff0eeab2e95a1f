package remedy

import (
	"fmt"
	"slices"
	"testing"

	. "github.com/onsi/gomega"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/pullrequest"
	"github.com/countersign/countersign/internal/standing"
)

func TestAHundredChangesArePushedOnceTheyAreAllApplied(t *testing.T) {
	g, w := NewWithT(t), newBatchWorld(t, 0, 100)
	w.proposal.Status.Phase = v1.PhaseApproved
	for i, c := range w.clusters {
		w.order(i)
		g.Expect(w.passOf(c)).To(Succeed())
		if i%10 == 0 {
			g.Expect(w.passOfBatch()).To(Succeed())
		}
	}
	g.Expect(w.pushes).To(BeZero())
	w.proposal.Status.Phase = v1.PhaseApplied
	w.settle()
	g.Expect(w.pushes).To(Equal(1))
	g.Expect(w.pulls).To(HaveLen(1))
	g.Expect(w.proposed(w.pulls[0])).To(HaveLen(100))
	g.Expect(w.states()).To(HaveEach(v1.RemedyOpen))
}

func TestAKillAtAnyRequestOpensNoSecondPullRequest(t *testing.T) {
	for at, killed := 0, true; killed; at++ {
		g, w := NewWithT(t), newBatchWorld(t, 0, 3)
		w.orderAll()
		w.answers = at
		killed = w.passes() != nil
		w.settle()
		w.undo(0)
		w.answers = at
		killed = w.passes() != nil || killed
		w.settle()
		g.Expect(w.pulls).To(HaveLen(1), "killed at %d", at)
		g.Expect(w.proposed(w.pulls[0])).To(HaveExactElements("web1", "web2"), "killed at %d", at)
		g.Expect(w.states()).To(HaveExactElements(v1.RemedyClosed, v1.RemedyOpen, v1.RemedyOpen), "killed at %d", at)
	}
}

func TestAChangeLeavesAndTheRestGoOn(t *testing.T) {
	g, w := NewWithT(t), newBatchWorld(t, 0, 5)
	w.unprovable["web0"] = true
	w.orderAll()
	w.settle()
	g.Expect(w.remedy(0)).To(And(HaveField("State", v1.RemedyFailed), HaveField("Message", "It cannot be edited."), HaveField("Diff", "+web0")))

	w.main = w.commit(w.main, "newer", v1.FieldChange{Path: "web1", After: "5"})
	w.clusters[2].policy.noRemedies = true
	w.settle()
	g.Expect(standing.SourceOf(w.clusters[1].patch).Stopped()).To(BeTrue())
	g.Expect(w.remedy(1).Message).To(ContainSubstring("taken out of pull request 1"))
	g.Expect(w.states()).To(HaveExactElements(v1.RemedyFailed, v1.RemedyClosed, v1.RemedyFailed, v1.RemedyOpen, v1.RemedyOpen))
	g.Expect(w.proposed(w.pulls[0])).To(HaveExactElements("web3", "web4"))

	w.undo(3)
	w.undo(4)
	w.settle()
	g.Expect(w.pulls).To(HaveExactElements(HaveField("Open", false)))
	g.Expect(w.branches).To(BeEmpty())
}

func TestConsequencesAreConfirmedOnceForABatch(t *testing.T) {
	g, w := NewWithT(t), newBatchWorld(t, 0, 3)
	w.labelled["web1"], w.labelled["web2"] = true, true
	w.orderAll()
	w.settle()
	g.Expect(w.states()).To(HaveEach(v1.RemedyAwaitingConfirmation))
	g.Expect(w.remedy(0).Edit.Consequences).To(HaveLen(2))
	g.Expect(w.remedy(1)).To(And(HaveField("Edit", BeNil()), HaveField("Message", ContainSubstring("Confirm them once, on ObjectPatch shop/web0"))))
	g.Expect(w.pushes).To(BeZero())
	w.order(0)
	w.settle()
	g.Expect(w.states()).To(HaveEach(v1.RemedyOpen))
	g.Expect(w.pushes).To(Equal(1))
}

func TestAnAmendedPullRequestTakesNoNewcomerAndClosesForAnUndo(t *testing.T) {
	g, w := NewWithT(t), newBatchWorld(t, 0, 3)
	w.order(0)
	w.order(1)
	w.settle()
	w.amend(w.pulls[0])
	w.order(2)
	w.settle()
	g.Expect(w.open()).To(HaveLen(2))
	w.undo(0)
	w.settle()
	g.Expect(w.states()).To(HaveExactElements(v1.RemedyClosed, v1.RemedyFailed, v1.RemedyOpen))
	g.Expect(w.open()).To(HaveExactElements(HaveField("Number", 2)))
}

func (w *batchWorld) happen() {
	i, event := w.random.IntN(len(w.clusters)), w.random.IntN(14)
	name := w.clusters[i].patch.Name
	w.history = append(w.history, fmt.Sprint("event ", event, " of ", name))
	switch event {
	case 0:
		w.undo(i)
	case 1:
		w.main = w.commit(w.main, "moves")
	case 2:
		w.main = w.commit(w.main, "newer", v1.FieldChange{Path: name, After: "5"})
	case 3:
		w.main, w.labelled[name] = w.commit(w.main, "labels"), !w.labelled[name]
	case 4:
		w.main, w.unprovable[name] = w.commit(w.main, "tangles"), !w.unprovable[name]
	case 5, 6, 7:
		for _, pull := range w.open() {
			w.show(pull)
			[]func(*memoryPull){w.merge, w.amend, func(pull *memoryPull) { pull.Open = false }}[event-5](pull)
		}
	case 8, 9:
		w.orderAll()
	default:
		w.order(i)
	}
}

func TestABatchKeepsItsPromisesWhateverHappens(t *testing.T) {
	reached := map[v1.RemedyState]bool{}
	for seed := range uint64(300) {
		w := newBatchWorld(t, seed, 4)
		w.history = []string{fmt.Sprint("seed ", seed)}
		for range 2 + w.random.IntN(14) {
			if w.happen(); w.random.IntN(4) > 0 {
				w.answers = max(-1, w.random.IntN(150)-60)
				w.history = append(w.history, fmt.Sprint("passes until ", w.answers))
				_ = w.passes()
			}
		}
		w.settle()
		shared, askers := map[int]bool{}, 0
		for i, c := range w.clusters {
			remedy, name := w.remedy(i), c.patch.Name
			reached[remedy.State] = true
			in := slices.DeleteFunc(w.open(), func(pull *memoryPull) bool { return !slices.Contains(w.proposed(pull), name) })
			w.require(c.patch.Status.GitOps.Preparing == nil, "%s is still being prepared", name)
			w.require(len(in) == 0 || len(in) == 1 && remedy.State == v1.RemedyOpen && !standing.Undoing(c.patch), "%s is in a pull request that it does not follow", name)
			if remedy.State == v1.RemedyOpen {
				w.require(len(in) == 1 || w.commits[w.main][name] == replicas.After, "%s is open, and in no pull request", name)
				w.require(remedy.PullRequest.ProvenAt == w.main || w.amended[remedy.PullRequest.Branch], "%s is not proven against the base", name)
				if remedy.Batch != nil {
					shared[remedy.PullRequest.Number] = true
				}
			}
			w.require(remedy.State != v1.RemedyMerged || standing.Undoing(c.patch) || w.commits[w.main][name] == replicas.After, "%s is said to be merged", name)
			if awaiting(c.patch.Status.GitOps) != nil {
				askers++
			}
		}
		w.require(len(shared) <= 1, "the batch has several pull requests")
		w.require(askers > 0 || !slices.Contains(w.states(), v1.RemedyAwaitingConfirmation), "nobody is asked for the confirmation")
	}
	NewWithT(t).Expect(reached).To(HaveLen(6))
}

func TestWhoWasInAPullRequestThatHasEnded(t *testing.T) {
	pull, leaving := &v1.PullRequest{Commits: []string{"first", "second"}}, &ending{state: v1.RemedyClosed}
	for name, c := range map[string]struct {
		state      v1.RemedyState
		own, head  string
		end        *ending
		want       v1.RemedyState
		wantBranch bool
	}{
		"in the merged commit":             {"", "second", "second", nil, v1.RemedyMerged, true},
		"pushed too late":                  {"", "second", "first", nil, "", false},
		"taken out too late":               {v1.RemedyOpen, "first", "first", leaving, v1.RemedyMerged, true},
		"taken out in time":                {v1.RemedyOpen, "first", "second", leaving, v1.RemedyClosed, true},
		"perhaps in someone else's commit": {v1.RemedyOpen, "first", "theirs", leaving, v1.RemedyMerged, true},
	} {
		remedy := v1.Remedy{State: c.state, Owner: &shop, Batch: &v1.Batch{}, PullRequest: &v1.PullRequest{Commits: []string{c.own}}}
		next := decideShare(given(), remedy, c.end, pull, pullrequest.News{State: pullrequest.Merged, Commit: "merge", Head: c.head}).remedy
		NewWithT(t).Expect([]any{next.State, next.PullRequest != nil}).To(HaveExactElements(c.want, c.wantBranch), name)
	}
}
