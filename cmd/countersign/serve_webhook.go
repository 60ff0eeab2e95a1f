package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/pflag"
	"k8s.io/client-go/util/cert"

	"github.com/countersign/countersign/controllers/admission"
)

// webhookPart is the admission webhook.
type webhookPart struct {
	server                *server
	dnsName, clientCAFile string
}

func (w *webhookPart) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&w.dnsName, "webhook-dns-name", "", "host by which the API server calls the webhook (default countersign-webhook.<namespace>.svc)")
	flags.StringVar(&w.clientCAFile, "webhook-client-ca-file", "", "file that holds the authority of the API server's client certificate; unset, the webhook answers any caller")
	flags.IntVar(&w.server.maxOpen, "max-open-proposals", 100, "open Proposals that one proposer may have; 0 is unlimited")
}

func (w *webhookPart) check() (err error) {
	if w.server.maxOpen < 0 {
		return errors.New("--max-open-proposals cannot be negative")
	}
	if w.clientCAFile == "" {
		return nil
	}
	if w.server.webhookCallers, err = cert.NewPool(w.clientCAFile); err != nil {
		return fmt.Errorf("--webhook-client-ca-file: %w", err)
	}
	return nil
}

func (w *webhookPart) wire(ctx context.Context, s *server) error {
	s.certificate.Namespace, s.certificate.DNSName = s.namespace, cmp.Or(w.dnsName, "countersign-webhook."+s.namespace+".svc")
	hook := &admission.Webhook{Audit: s.audit, Keys: s.keys, Backlog: s.backlog, MaxOpen: s.maxOpen, Envelopes: s.envelopes}
	return errors.Join(s.certificate.Setup(ctx, s.manager), hook.Setup(ctx, s.manager), s.manager.AddReadyzCheck("webhook", s.manager.GetWebhookServer().StartedChecker()))
}
