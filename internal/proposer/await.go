package proposer

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/target"
)

// redial is the pause before a watch that ended is opened again.
const redial = time.Second

// ErrWithdrawn means that a Proposal was deleted before it ended.
var ErrWithdrawn = errors.New("the Proposal was withdrawn")

// Ended reports whether a Proposal's phase is final.
func Ended(p *v1alpha1.Proposal) bool { return p.Status.Phase.Final() }

// Await keeps p up to date, and shows done each version, until done is true or ctx ends. It outlasts
// a restart of the API server.
func (c Client) Await(ctx context.Context, p *v1alpha1.Proposal, done func(*v1alpha1.Proposal) bool) error {
	if done(p) {
		return nil
	}
	for {
		finished, err := c.follow(ctx, p, done)
		if finished || err != nil && !target.Transient(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(redial):
		}
	}
}

// follow lists and then watches. The Proposal's own resourceVersion may be too old to watch from.
func (c Client) follow(ctx context.Context, p *v1alpha1.Proposal, done func(*v1alpha1.Proposal) bool) (finished bool, err error) {
	see := func(current *v1alpha1.Proposal, deleted bool) (bool, error) {
		if current.UID != p.UID {
			return true, ErrWithdrawn
		}
		if *p = *current; !Ended(p) && (deleted || p.DeletionTimestamp != nil) {
			return true, ErrWithdrawn
		}
		return done(p), nil
	}
	only := []client.ListOption{client.InNamespace(p.Namespace), client.MatchingFields{"metadata.name": p.Name}}
	var list v1alpha1.ProposalList
	if err := c.List(ctx, &list, only...); err != nil {
		return false, err
	}
	if len(list.Items) == 0 {
		return true, ErrWithdrawn
	}
	if finished, err := see(&list.Items[0], false); finished {
		return true, err
	}
	changes, err := c.Watch(ctx, &v1alpha1.ProposalList{}, append(only, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.ResourceVersion}})...)
	if err != nil {
		return false, err
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		current, ok := change.Object.(*v1alpha1.Proposal)
		if !ok {
			break
		}
		if finished, err := see(current, change.Type == watch.Deleted); finished {
			return true, err
		}
	}
	return false, nil
}
