package main

import (
	"k8s.io/utils/clock"

	"github.com/countersign/countersign/controllers/proof"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/pullrequest"
)

// wireProofs proves edits before their approval, with a Git that gives way to approved work.
func (s *server) wireProofs(spare forge.Git) error {
	proofs := &proof.Reconciler{
		Client: s.client, Policies: s.gate.Policies, MayRead: s.proposals.MayRead, Clock: clock.RealClock{},
		Publisher: pullrequest.Publisher{Git: spare, Host: s.gitHosts.Writable(), Finder: s.finder},
	}
	return proofs.Setup(s.manager)
}
