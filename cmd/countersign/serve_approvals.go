package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/controllers/policy"
	"github.com/countersign/countersign/controllers/proposal"
)

// approvalsPart is the controllers of Proposals and policies.
type approvalsPart struct {
	cooldown time.Duration
}

func (a *approvalsPart) addFlags(flags *pflag.FlagSet) {
	flags.DurationVar(&a.cooldown, "rejection-cooldown", time.Hour, "how long a rejected change cannot be proposed again; 0 turns this off")
}

func (a *approvalsPart) check() error {
	if a.cooldown < 0 {
		return errors.New("--rejection-cooldown cannot be negative")
	}
	return nil
}

func (a *approvalsPart) wire(ctx context.Context, s *server) error {
	s.gate.Cooldown = approvals.Cooldown{Client: s.client, Namespace: s.namespace, Length: a.cooldown}
	proposals := &proposal.Reconciler{
		Settings: proposal.Settings{Cluster: s.clusterName, PagesURL: s.pagesOf(s.clusterName), Namespace: s.namespace, Cooldown: s.gate.Cooldown, MaxOpen: s.maxOpen, HoldMax: s.holdMax},
		Client:   s.client, Policies: s.gate.Policies, Grants: s.gate.Grants, Audit: s.audit, Owners: s.finder, Clock: clock.RealClock{}, Gate: s.gate,
	}
	proposals.Host = s.gitHosts.Writable()
	s.proposals = proposals
	// Whether a hub has the channels shows in each Proposal's Notified condition.
	policies := &policy.Reconciler{Client: s.manager.GetClient(), Audit: s.audit, Slack: s.slackEnabled || s.member(), GitHub: s.provers[v1alpha1.ChannelGitHub] != nil || s.member()}
	return errors.Join(proposals.Setup(ctx, s.manager), policies.Setup(s.manager), metrics.Registry.Register(proposals.Waiting(ctx)))
}
