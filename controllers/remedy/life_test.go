package remedy

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/equality"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/pullrequest"
	"github.com/countersign/countersign/internal/standing"
)

// checkPush holds each push to the promises: record first, confirmed consequences, and nobody else's commit.
func (w *world) checkPush(branch string, proof forge.Proof) {
	w.require(w.amended[branch] == "", "a person's commit was overwritten")
	w.require(hasFinalizer(w.cluster.patch), "a branch was pushed for a patch that is not held")
	stored, _ := json.Marshal(w.state())
	w.require(strings.Contains(string(stored), proof.Commit), "a commit was pushed before it was stored")
	w.require(strings.Contains(fmt.Sprint(w.cluster.log), "Pushing "+proof.Commit), "a commit was pushed before it was recorded")
	if base := w.host.commits[proof.BaseSHA][replicas.Path]; w.host.commits[proof.Commit][replicas.Path] != base {
		w.require(base == replicas.Before, "a pull request replaces a value that nobody approved replacing")
	}
	if len(proof.Consequences) > 0 {
		order := w.cluster.patch.Status.RemedyOrder
		w.require(pullrequest.Confirms(order, proof.Consequences) && w.cluster.recorded(order.Digest, "Consequences"), "unconfirmed consequences were pushed")
		w.reached["confirmed"] = true
	}
	if pull := w.host.find(branch); pull != nil {
		pull.BaseSHA = proof.BaseSHA
	}
}

func (w *world) checkEdit(entry string) {
	w.require(!w.cluster.managed, "an owner that lives in Git was edited live")
	intended := map[string]string{ruleEntry: string(v1.ActionIgnoreRule), "": "RemoveRule"}[entry]
	w.require(slices.ContainsFunc(w.state().Rules, func(rule v1.IgnoreRule) bool { return w.cluster.recorded(rule.Order, intended) }),
		"the owner was edited before the rule was stored and the intent recorded")
	w.require(entry == "" || hasFinalizer(w.cluster.patch) && !standing.Ended(w.cluster.patch), "a rule was written that nothing will remove")
}

func (w *world) checkStore(next *v1.GitOpsStatus) {
	if remedy := next.Remedy; remedy != nil {
		results := []string{string(remedy.State)}
		if remedy.State == v1.RemedyClosed {
			results = append(results, "RuleMissing", "RuleRemoved", "RuleLeft")
		}
		w.require(w.cluster.recorded(remedy.Order, results...), "a remedy became "+string(remedy.State)+" without a record")
		w.reached[string(remedy.Type)+" "+string(remedy.State)] = true
	}
	for _, rule := range next.Rules {
		w.reached["rule "+string(rule.State)] = true
	}
	if source := standing.SourceIn(w.cluster.patch, next); source.Record.Change != nil {
		w.require(w.host.commits[source.Record.Change.Revision][replicas.Path] == "5", "a commit without a newer value was taken for a change")
		result := map[bool]string{true: v1.ReasonSourceChanged, false: "SourceChangedUnderRule"}[source.Stopped()]
		w.require(w.cluster.recorded(source.Record.Grant, result), "a change in Git was stored without a record")
		w.reached[result] = true
	}
	if at := next.HandedOverAt; at != "" {
		w.require(w.host.commits[at][replicas.Path] == replicas.After, "the patch was handed over to a commit that lacks its change")
		w.reached["handed over"] = true
	}
}

// settle lets the owner follow Git until a pass changes nothing, which must come soon.
func (w *world) settle() {
	w.history = append(w.history, "calm")
	for range 5 {
		w.sync()
		before, records := w.cluster.patch.DeepCopy(), len(w.cluster.log)
		if err := w.pass(); err == nil && records == len(w.cluster.log) && equality.Semantic.DeepEqual(before, w.cluster.patch) {
			return
		}
	}
	w.require(false, "the remedy does not come to rest")
}

// checkRest compares a status that has settled with what is so.
func (w *world) checkRest() {
	state, owner := w.state(), w.cluster.owner
	w.require(state.Preparing == nil, "a remedy is still being prepared")
	if remedy := state.Remedy; standing.InState(remedy, v1.RemedyOpen) && state.HandedOverAt == "" {
		pull := remedy.PullRequest
		w.require(pull != nil && w.host.pulls[pull.Number-1].Open, "a remedy is open, and no pull request")
		w.require(!w.cluster.policy.noRemedies, "a pull request is open that the policy does not allow")
		w.require(pull.ProvenAt == w.host.main || w.amended[pull.Branch] != "", "an open pull request is not proven against its base")
	}
	w.require(!standing.InState(state.Remedy, v1.RemedyMerged) || standing.Ended(w.cluster.patch), "repairs rest for a merge that the owner has long seen")
	if source := standing.SourceOf(w.cluster.patch); source.Stopped() {
		w.require(underWay(state) == nil && awaiting(state) == nil, "a remedy goes on for a patch that has stopped")
	} else if !standing.Ended(w.cluster.patch) {
		changed := w.host.commits[w.host.main][replicas.Path] == "5"
		w.require(changed == (source.Record.Change != nil), "people are not told what Git now has")
		w.require(!changed || owner.entry == ruleEntry, "a patch goes on against a newer value")
	}
	for _, rule := range state.Rules {
		w.require(rule.State != v1.RuleActive || owner.entry == ruleEntry, "a rule is active, and not on its owner")
	}
}

// checkLegacy is for a patch that is gone. All that it leaves is an open removal, or what people were told to see to.
func (w *world) checkLegacy() {
	told := slices.Contains(w.cluster.events, "PullRequestLeft") || slices.Contains(w.cluster.events, "IgnoreRuleLeft")
	for _, pull := range w.host.open() {
		w.require(told || w.host.commits[w.host.branches[pull.branch]][rulePath] == "" && w.host.commits[pull.BaseSHA][rulePath] != "", "a pull request was left open")
		w.host.merge(pull)
	}
	if w.sync(); !told {
		w.require(w.cluster.owner.entry == "", "a rule was left on its owner")
		for branch := range w.host.branches {
			w.require(w.amended[branch] != "" || w.host.find(branch) != nil && w.host.find(branch).Merged, "a branch was left behind")
		}
	}
	for branch, commit := range w.amended {
		w.require(w.host.branches[branch] == commit, "a person's commit was lost")
	}
}

// live takes a patch through some events, a calm, and its deletion.
func (w *world) live() {
	// Chance alone would seldom get as far as a rule's removal.
	if w.random.IntN(3) == 0 {
		w.history = append(w.history, "a rule becomes active")
		w.order(v1.ActionIgnoreRule)
		w.settle()
		mergeAll(w)
		w.settle()
	}
	for steps := 2 + w.random.IntN(30); steps > 0 && w.cluster.patch != nil; steps-- {
		w.step()
	}
	if w.settle(); w.cluster.patch != nil {
		w.checkRest()
		w.deletePatch()
		w.settle()
		w.require(w.cluster.patch == nil, "a deleted patch is kept")
	}
	w.checkLegacy()
}

func TestARemedyKeepsItsPromisesWhateverHappens(t *testing.T) {
	reached := map[string]bool{}
	for seed := range uint64(600) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { newWorld(t, seed, reached).live() })
	}
	for _, state := range []string{
		"PullRequest AwaitingConfirmation", "confirmed", "PullRequest Open", "PullRequest Merged", "PullRequest Closed", "PullRequest Failed", "handed over",
		"IgnoreRule Open", "IgnoreRule Merged", "IgnoreRule Active", "IgnoreRule Closed",
		"rule Requested", "rule Written", "rule Active", "rule Missing", "rule Removing", "rule Left",
		v1.ReasonSourceChanged, "SourceChangedUnderRule",
	} {
		NewWithT(t).Expect(reached).To(HaveKey(state), "no sequence gets this far")
	}
}
