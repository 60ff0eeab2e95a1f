package main

import (
	"context"

	"github.com/spf13/pflag"
	"k8s.io/utils/clock"

	"github.com/countersign/countersign/controllers/patch"
)

// patchPart is the controller of both kinds of patch.
type patchPart struct{}

func (patchPart) addFlags(*pflag.FlagSet) {}

func (patchPart) check() error { return nil }

func (patchPart) wire(ctx context.Context, s *server) error {
	patches := &patch.Reconciler{Client: s.client, Policies: s.gate.Policies, Grants: s.gate.Grants, Audit: s.audit, Owners: s.finder, Targets: s.targets, Clock: clock.RealClock{}}
	return patches.Setup(ctx, s.manager)
}
