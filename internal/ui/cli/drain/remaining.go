package drain

import (
	"context"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/target"
	"github.com/countersign/countersign/internal/view"
)

// state is what the cluster holds of Countersign's.
type state struct {
	proposals []v1alpha1.Proposal
	patches   []v1alpha1.Patch
	// installed is true while the webhook's configuration exists, which an uninstall removes.
	installed bool
}

func read(ctx context.Context, c client.Reader) (*state, error) {
	var proposals v1alpha1.ProposalList
	if err := c.List(ctx, &proposals); err != nil {
		return nil, fmt.Errorf("listing Proposals: %w", err)
	}
	patches, err := target.AllPatches(ctx, c)
	if err != nil {
		return nil, err
	}
	err = c.Get(ctx, client.ObjectKey{Name: "countersign"}, &admissionv1.ValidatingWebhookConfiguration{})
	if client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("finding out whether Countersign is still installed: %w", err)
	}
	return &state{proposals: proposals.Items, patches: patches, installed: err == nil}, nil
}

func (s *state) remaining() *Report {
	r := &Report{Installed: s.installed, Rules: []Rule{}, PullRequests: []PullRequest{}, Timers: []Timer{}, OpenProposals: []OpenProposal{}}
	for i := range s.proposals {
		r.addProposal(&s.proposals[i])
	}
	for _, p := range s.patches {
		r.addRemedies(p)
		if standing.Holding(p) {
			r.Holds = append(r.Holds, Hold{Owner: p.GetStatus().Hold.Owner, Target: p.Target(), Patch: p.Ref()})
		}
		for _, timer := range view.Timers(p) {
			r.Timers = append(r.Timers, Timer{Action: timer.Action, Due: timer.Due, Patch: p.Ref(), Target: p.Target()})
		}
	}
	slices.SortStableFunc(r.Timers, func(a, b Timer) int { return a.Due.Compare(b.Due) })
	return r
}

func (r *Report) addProposal(p *v1alpha1.Proposal) {
	if shown := view.Of(p); !shown.Phase.Final() {
		r.OpenProposals = append(r.OpenProposals, OpenProposal{Proposal: shown.Ref, Phase: shown.Phase, Title: shown.Spec.Title})
	}
	for _, url := range view.OpenApprovals(p) {
		r.PullRequests = append(r.PullRequests, PullRequest{URL: url, Purpose: "asks for approval", For: "Proposal " + p.Ref().Key().String()})
	}
}

func (r *Report) addRemedies(p v1alpha1.Patch) {
	gitOps := view.OfPatch(p).GitOps
	if remedy := gitOps.Remedy; standing.InState(remedy, v1alpha1.RemedyOpen) && remedy.URL != "" {
		purpose := "puts the change in Git"
		if remedy.Type == v1alpha1.RemedyIgnoreRule {
			purpose = "adds an ignore rule"
		}
		r.PullRequests = append(r.PullRequests, PullRequest{URL: remedy.URL, Purpose: purpose, For: p.Ref().String()})
	}
	for _, rule := range gitOps.Rules {
		if rule.Removal != nil && rule.Removal.URL != "" && rule.State == v1alpha1.RuleRemoving {
			r.PullRequests = append(r.PullRequests, PullRequest{URL: rule.Removal.URL, Purpose: "removes an ignore rule", For: p.Ref().String()})
		}
		if rule.State != v1alpha1.RuleMissing {
			r.Rules = append(r.Rules, Rule{Owner: rule.Owner, Target: p.Target(), Paths: rule.Paths, State: rule.State, Patch: p.Ref()})
		}
	}
}
