package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/fleet"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/internal/ui/cli"
)

// requestTimeout keeps a cluster that is gone from holding a command for ever.
const requestTimeout = 15 * time.Second

// installation is what is known of a hub or a member.
type installation struct {
	fleet.Profile
	// auditKeys tell one installation from another of the same name.
	auditKeys keys.Public
}

// side is an installation, as its administrator reaches it.
type side struct {
	installation
	client    client.Client
	config    *rest.Config
	namespace string
	// title is "the hub" or "the member".
	title string
	ring  *keys.Ring
	who   *audit.Actor
}

func open(ctx context.Context, kube *cli.Cluster, title, namespace, namespaceFlag string) (*side, error) {
	s := &side{namespace: namespace, title: title}
	err := s.read(ctx, kube)
	switch {
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("%s at %s has no ConfigMap %s/%s: its server has never started, or is too old for a fleet. Start or upgrade it, or give its namespace with %s",
			title, s.config.Host, namespace, fleet.ProfileName, namespaceFlag)
	case err != nil:
		return nil, fmt.Errorf("%s: %w", title, err)
	}
	return s, nil
}

func (s *side) read(ctx context.Context, kube *cli.Cluster) (err error) {
	if s.config, err = kube.Config(); err != nil {
		return err
	}
	if s.config.Timeout == 0 {
		s.config.Timeout = requestTimeout
	}
	if s.client, err = cli.NewClient(s.config); err != nil {
		return err
	}
	if s.Profile, err = fleet.ReadProfile(ctx, s.client, s.namespace); err != nil {
		return err
	}
	s.ring = keys.Open(s.client, s.namespace)
	if s.auditKeys, err = s.ring.Public(ctx); err != nil {
		return err
	}
	s.who, err = cli.WhoAmI(ctx, s.client)
	return err
}

// recorded does something between an intent and an outcome in this side's log.
func (s *side) recorded(ctx context.Context, result, message string, act func() error) error {
	log, event := audit.NewLog(s.client, s.ring, s.Cluster), rand.Text()
	record := func(stage audit.Stage, result, message string) audit.Record {
		return audit.Record{ID: audit.ID("fleet", event, string(stage)), Type: audit.TypeFleet, Stage: stage, Actor: s.who, Result: result, Message: message}
	}
	if err := log.Append(ctx, record(audit.Intent, result, message)); err != nil {
		return fmt.Errorf("%s is unchanged, as its log cannot be written: %w", s.title, err)
	}
	failure := act()
	if failure != nil {
		result, message = "Failed", message+" It failed: "+failure.Error()
	}
	if err := log.Append(context.WithoutCancel(ctx), record(audit.Outcome, result, message)); err != nil {
		return errors.Join(failure, fmt.Errorf("the outcome, %s, is not recorded in %s: %w", result, s.title, err))
	}
	return failure
}

// shareKey reports whether two sets of audit keys are one installation's, which keeps every key that it has had.
func shareKey(a, b keys.Public) bool {
	for id := range a {
		if b[id] != nil {
			return true
		}
	}
	return false
}
