package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/utils/clock"

	"github.com/countersign/countersign/controllers/patch"
	"github.com/countersign/countersign/internal/hold"
)

// patchPart is the controller of both kinds of patch.
type patchPart struct{ server *server }

func (p patchPart) addFlags(flags *pflag.FlagSet) {
	flags.DurationVar(&p.server.holdMax, "hold-max", hold.DefaultMax, "how long a hold lasts, and how much each extension by an approver adds")
}

func (p patchPart) check() error {
	if p.server.holdMax < time.Second {
		return errors.New("--hold-max must be at least 1s")
	}
	return nil
}

func (patchPart) wire(ctx context.Context, s *server) error {
	patches := &patch.Reconciler{
		Client: s.client, Policies: s.gate.Policies, Grants: s.gate.Grants, Audit: s.audit, Owners: s.finder, Targets: s.targets, Clock: clock.RealClock{}, HoldMax: s.holdMax,
	}
	return patches.Setup(ctx, s.manager)
}
