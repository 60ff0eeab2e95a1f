package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"
)

// flushTimeout bounds the last write to the audit log, within a Pod's grace period.
const flushTimeout = 5 * time.Second

// allowancePart is each source's share of the audit log.
type allowancePart struct {
	size  string
	bytes int64
}

func (a *allowancePart) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&a.size, "audit-allowance", "4Mi", "size of the audit records that one proposer or one patch may cause without anyone's decision; a quarter comes back each day; 0 is unlimited")
}

func (a *allowancePart) check() error {
	size, err := resource.ParseQuantity(a.size)
	if a.bytes = size.Value(); err != nil || !size.IsZero() && a.bytes < 1<<10 {
		return fmt.Errorf("--audit-allowance must be a size such as 4Mi, or 0, not %q", a.size)
	}
	return nil
}

func (a *allowancePart) wire(_ context.Context, s *server) error {
	s.audit.Meter.Allowance = a.bytes
	s.audit.Meter.Crowded = func(ctx context.Context) bool {
		warning, _ := s.backlog.Admit(ctx)
		return warning != ""
	}
	return nil
}

// run serves until it is stopped. The counts of repeated events are written last, when nothing can add to them.
func (s *server) run(ctx context.Context) error {
	err := s.manager.Start(ctx)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
	defer cancel()
	return errors.Join(err, s.audit.Meter.Flush(ctx))
}
