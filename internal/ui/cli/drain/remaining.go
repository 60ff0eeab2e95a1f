package drain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/target"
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
		if !standing.Retired(p) {
			r.addTimers(p)
		}
	}
	slices.SortStableFunc(r.Timers, func(a, b Timer) int { return a.Due.Compare(b.Due) })
	return r
}

func (r *Report) addProposal(p *v1alpha1.Proposal) {
	if !p.Status.Phase.Final() {
		r.OpenProposals = append(r.OpenProposals, OpenProposal{Proposal: p.Ref(), Phase: cmp.Or(p.Status.Phase, v1alpha1.PhasePending), Title: p.Spec.Title})
	}
	for _, n := range p.Status.Notifications {
		if n.Channel == v1alpha1.ChannelGitHub && n.URL != "" && (n.PullRequest == nil || !n.PullRequest.Finished) {
			r.PullRequests = append(r.PullRequests, PullRequest{URL: n.URL, Purpose: "asks for approval", For: "Proposal " + p.Ref().Key().String()})
		}
	}
}

func (r *Report) addRemedies(p v1alpha1.Patch) {
	gitOps := standing.GitOps(p)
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

func (r *Report) addTimers(p v1alpha1.Patch) {
	status := p.GetStatus()
	add := func(what string, due time.Time) {
		r.Timers = append(r.Timers, Timer{Action: what, Due: due.UTC(), Patch: p.Ref(), Target: p.Target()})
	}
	if status.NextDriftRetryTime != nil {
		add("repair", status.NextDriftRetryTime.Time)
	}
	if status.FirstAppliedTime == nil || status.Grant == nil {
		return
	}
	if due := standing.RevertAt(p, status.Grant); !due.IsZero() {
		add("undo", due)
	}
	if standing.Verifying(p) {
		add("undo unless healthy", standing.VerifyBy(p))
	}
	if order := status.RevertOrder; order != nil {
		add("undo, as ordered", order.Time.Time)
	}
}
