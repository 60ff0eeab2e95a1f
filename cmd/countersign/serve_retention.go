package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/utils/clock"

	"github.com/countersign/countersign/controllers/inquiry"
	"github.com/countersign/countersign/controllers/retention"
	"github.com/countersign/countersign/internal/installation"
)

// retentionPart is the deletion of retired patches.
type retentionPart struct {
	deletion installation.Setting
	after    time.Duration
}

func (r *retentionPart) addFlags(flags *pflag.FlagSet) {
	flags.Var(&r.deletion, "delete-retired-patches", "whether retired patches that Proposals made are deleted; auto is on in a new installation, and off in an upgraded one")
	flags.DurationVar(&r.after, "retired-patch-retention", 30*24*time.Hour, "how long such a patch is kept after it has retired")
}

func (r *retentionPart) check() error {
	if r.after < time.Second {
		return errors.New("--retired-patch-retention must be at least 1s; to keep retired patches, set --delete-retired-patches=off")
	}
	return nil
}

func (r *retentionPart) wire(_ context.Context, s *server) error {
	patches := &retention.Reconciler{Client: s.manager.GetClient(), Audit: s.audit, Clock: clock.RealClock{}, Delete: r.deletion.Enabled(s.origin), After: r.after}
	return patches.Setup(s.manager)
}

// probe has doctor advise the deletion where nobody has chosen.
func (r *retentionPart) probe(origin installation.Origin) inquiry.Probe {
	probe := inquiry.Probe{Area: "Patches", Subject: "Retired patches", Advisory: true}
	switch {
	case r.deletion.Enabled(origin):
		probe.Works, probe.Try = "are deleted after "+r.after.String(), func(context.Context) error { return nil }
	case r.deletion.Undecided(origin):
		probe.Try = func(context.Context) error {
			return errors.New("they are kept for ever, as this installation was upgraded")
		}
		probe.Mend = "Set --delete-retired-patches=on to delete them after --retired-patch-retention, or off to keep them."
	default:
		probe.Subject = "Retired patches are kept, under --delete-retired-patches=off"
	}
	return probe
}
