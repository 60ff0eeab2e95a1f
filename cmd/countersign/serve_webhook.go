package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/pflag"

	"github.com/countersign/countersign/controllers/admission"
)

// webhookPart is the admission webhook.
type webhookPart struct {
	dnsName string
	maxOpen int
}

func (w *webhookPart) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&w.dnsName, "webhook-dns-name", "", "host by which the API server calls the webhook (default countersign-webhook.<namespace>.svc)")
	flags.IntVar(&w.maxOpen, "max-open-proposals", 100, "open Proposals that one proposer may have; 0 is unlimited")
}

func (w *webhookPart) check() error {
	if w.maxOpen < 0 {
		return errors.New("--max-open-proposals cannot be negative")
	}
	return nil
}

func (w *webhookPart) wire(ctx context.Context, s *server) error {
	s.certificate.Namespace, s.certificate.DNSName = s.namespace, cmp.Or(w.dnsName, "countersign-webhook."+s.namespace+".svc")
	hook := &admission.Webhook{Audit: s.audit, Keys: s.keys, Backlog: s.backlog, MaxOpen: w.maxOpen}
	return errors.Join(s.certificate.Setup(ctx, s.manager), hook.Setup(ctx, s.manager), s.manager.AddReadyzCheck("webhook", s.manager.GetWebhookServer().StartedChecker()))
}
