package notify

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/status"
)

var errOvertaken = errors.New("the notification was changed by another writer")

// store writes one Proposal during one reconcile, on top of whatever others write meanwhile.
type store struct {
	*reconciler

	// proposal is the newest version seen.
	proposal *v1alpha1.Proposal
	gone     bool
}

// save replaces last with next. It fails if last is not what is stored, so that of two leaders
// around a hand-over only one gets to send.
func (s *store) save(ctx context.Context, last, next v1alpha1.Notification) error {
	if err := s.hold(ctx); err != nil {
		return err
	}
	return s.updateStatus(ctx, func(p *v1alpha1.Proposal) error {
		if !equality.Semantic.DeepEqual(notification(p, last.Channel, last.Destination), last) {
			return errOvertaken
		}
		if i := indexOf(p, last.Channel, last.Destination); i >= 0 {
			p.Status.Notifications[i] = *next.DeepCopy()
		} else {
			p.Status.Notifications = append(p.Status.Notifications, *next.DeepCopy())
		}
		return nil
	})
}

// updateStatus stores a change to the notifications together with the condition that follows from it.
func (s *store) updateStatus(ctx context.Context, change func(*v1alpha1.Proposal) error) error {
	return s.write(ctx, func(p *v1alpha1.Proposal) error {
		before := p.Status.DeepCopy()
		if err := change(p); err != nil {
			return err
		}
		if p.Status.Review != nil {
			// An independent Proposal has the cards, and its parts the pull requests, so neither can say that there is no channel.
			if c := notified(p, s.all); c.Reason == ReasonNoChannel && (standing.Independent(p) || p.Spec.PartOf != nil) {
				meta.RemoveStatusCondition(&p.Status.Conditions, c.Type)
			} else {
				meta.SetStatusCondition(&p.Status.Conditions, c)
			}
		}
		if equality.Semantic.DeepEqual(&p.Status, before) {
			return nil
		}
		s.ahead.Store(client.ObjectKeyFromObject(p), nil)
		return s.keep(ctx, p)
	})
}

// write is patient, because a write that follows a send is the only cheap record of it.
func (s *store) write(ctx context.Context, attempt func(*v1alpha1.Proposal) error) (err error) {
	if s.proposal, err = status.Write(ctx, s.live, s.proposal, status.Patient, attempt); err != nil {
		s.gone = s.gone || apierrors.IsNotFound(err)
		return fmt.Errorf("storing the notifications of Proposal %s: %w", s.proposal.Ref().Key(), err)
	}
	return nil
}

func indexOf(p *v1alpha1.Proposal, channel v1alpha1.Channel, destination string) int {
	return slices.IndexFunc(p.Status.Notifications, func(n v1alpha1.Notification) bool {
		return n.Channel == channel && n.Destination == destination
	})
}

// notification returns what is stored for a destination, or a blank one.
func notification(p *v1alpha1.Proposal, channel v1alpha1.Channel, destination string) v1alpha1.Notification {
	if i := indexOf(p, channel, destination); i >= 0 {
		n := p.Status.Notifications[i]
		n.Seal = "" // That is made anew at each write, by a hub alone.
		return n
	}
	return v1alpha1.Notification{Channel: channel, Destination: destination}
}
