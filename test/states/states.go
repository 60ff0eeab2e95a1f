package states

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/headline"
)

// Start is when each Proposal was made. It expires a day later.
var Start = time.Date(2020, time.March, 2, 9, 0, 0, 0, time.UTC)

// State is a Proposal and its patches, as the controllers leave them.
type State struct {
	Name     string
	Proposal *v1.Proposal
	Patches  []v1.Patch
}

type step func(*State)

func state(name string, steps ...step) State {
	s := State{Name: name, Proposal: submitted()}
	for _, step := range steps {
		step(&s)
	}
	s.Proposal.Status.Changes = headline.Changes(s.Proposal, s.Patches...)
	return s
}

// Named returns one of the states.
func Named(name string) State {
	for _, s := range All() {
		if s.Name == name {
			return s
		}
	}
	panic("there is no state named " + name)
}

// All returns a fresh copy of every state.
func All() []State {
	return []State{
		state("new"),
		state("refused", phase(v1.PhaseRefused, "NotCovered", "No policy covers /data/cpu.")),
		state("waiting", previewed, vote("approver1")),
		state("waiting with several changes", several, previewed),
		state("waiting for a second policy", previewed, twoPolicies, vote("approver1")),
		state("waiting for Git only", previewed, gitOnly),
		state("waiting for the proof", previewed, keepable),
		state("waiting with Keep on offer", previewed, keepable, proven(withConsequence), voteToKeep("approver1")),
		state("waiting with a refused edit", previewed, keepable, proven(v1.ProvenEdit{Refusal: "The value is shared with another cluster."})),
		state("previewed again", previewed, voided),
		state("withdrawn", previewed, deleted),
		state("rejected", previewed, vote("approver1"), rejected),
		state("expired", previewed, phase(v1.PhaseExpired, "Expired", "Nobody decided in time.")),
		state("approved", approved),
		state("withdrawn after approval", approved, deleted),
		state("applied", applied),
		state("applied with several changes", several, applied),
		state("glass broken", applied, glassBroken),
		state("failed", approved, granted, failed),
		state("being repaired", applied, contested, beingRepaired),
		state("out of repairs", applied, contested, outOfRepairs),
		state("voting on an ignore rule", applied, contested, votingOnRule),
		state("voting to keep", applied, contested, votingToKeep),
		state("hold about to end", applied, contested, holdExpiring),
		state("hold ended", applied, contested, holdEnded),
		state("ignore rule in force", applied, contested, ruleInForce),
		state("changed in Git under a rule", applied, contested, ruleInForce, changedUnderRule),
		state("stopped by a change in Git", applied, contested, sourceChanged),
		state("remedy being prepared", applied, contested, preparing),
		state("pull request to confirm", approved, granted, contested, toConfirm),
		state("pull request open", applied, contested, remedy(v1.Remedy{State: v1.RemedyOpen, URL: "https://git.example/shop/pull/7", Message: "It waits for a merge."})),
		state("pull request failed", applied, contested, remedy(v1.Remedy{State: v1.RemedyFailed, Message: "The edit cannot be proven.", Diff: "-cpu: 100\n+cpu: 200\n"})),
		state("reverted", applied, contested, reverted),
		state("undone but for a vote to delete", several, applied, allReverted, votingToDelete),
		state("object being deleted", several, applied, deletion(v1.DeletionUnderWay, "It is being deleted, and still exists. It waits for the finalizers example.com/keep.")),
		state("deletion refused", several, applied, deletion(v1.DeletionRefused, "It was not deleted. The votes have lapsed.")),
		state("undone as a whole", several, applied, allReverted, deletion(v1.DeletionDone, "It has been deleted.")),
		state("created by an earlier release", several, applied, withoutUIDs),
		state("waiting for its window", approved, granted, waitingFor(v1.ReasonWindowClosed, "The window of policy shop opens at 2020-03-02T22:00:00Z.")),
		state("waiting for its target", approved, granted, waitingFor(v1.ReasonTargetNotFound, "ConfigMap shop/limits does not exist. The patch applies when it appears.")),
		state("done once", oneTime, applied, done),
		state("waiting with an eviction", evicting, previewed),
		state("eviction blocked", evicting, approved, eviction(v1.EvictionBlocked), phase(v1.PhaseApproved, "DisruptionBudget", "Pod shop/web-0 is waiting.")),
		state("evicted", evicting, approved, eviction(v1.EvictionDone), phase(v1.PhaseApplied, "Applied", "Applied: evict Pod shop/web-0.")),
		state("gone before its eviction", evicting, approved, eviction(v1.EvictionGone), phase(v1.PhaseApplied, "Applied", "Applied: nothing.")),
		state("checking health", verified, applied),
		state("undone as unhealthy", verified, applied, unhealthy),
		state("overwritten by a person", applied, overwritten),
		state("overwritten in a pause", applied, overwritten, paused),
		state("undone with nothing to restore", applied, undoneInVain),
		state("held", applied, contested, held, remedy(v1.Remedy{State: v1.RemedyOpen, URL: "https://git.example/shop/pull/7", Message: "It waits for a merge."})),
		state("in Git", applied, contested, handedOver),
		state("undo being prepared", applied, contested, handedOver, undoOrdered),
		state("reverting pull request open", applied, contested, handedOver, reverting(v1.RemedyOpen, "It waits for a merge.")),
		state("undo held", applied, contested, handedOver, reverting(v1.RemedyOpen, "It waits for a merge."), undoHeld),
		state("reverting pull request closed", applied, contested, handedOver, reverting(v1.RemedyClosed, "It was closed unmerged.")),
		state("reverted in Git", applied, contested, handedOver, reverting(v1.RemedyMerged, "It was merged.")),
		state("undo incomplete", applied, undoIncomplete),
		state("undo asked for", applied, undoAsked),
		state("waiting, all or nothing", allOrNothing, previewed),
		state("all or nothing, being undone", allOrNothing, applied, wholeFailed),
		state("all or nothing, undone", allOrNothing, applied, wholeFailed, contested, reverted),
		state("all or nothing, not all undone", allOrNothing, applied, wholeFailed, undoIncomplete),
		state("patch edited", applied, edited),
		state("patch granted anew", applied, edited, grantedAnew),
	}
}

func at(minutes int) metav1.Time {
	return metav1.NewTime(Start.Add(time.Duration(minutes) * time.Minute))
}

func microAt(minutes int) *metav1.MicroTime { return new(metav1.NewMicroTime(at(minutes).Time)) }
