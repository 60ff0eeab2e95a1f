package hub

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/fleet"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/internal/status"
	"github.com/countersign/countersign/internal/text/clip"
)

const (
	// answerTime leaves a click in Slack the time to be answered.
	answerTime = 15 * time.Second
	// maxAnswer bounds a member's words to a person.
	maxAnswer = 2000
)

// notTaken is the cause of a message that the member has certainly not stored.
type notTaken struct{ error }

// post signs a message and creates its Envelope.
func (l *Line) post(ctx context.Context, m fleet.Message, profile fleet.Profile, options ...client.CreateOption) (*v1alpha1.Envelope, error) {
	key := l.member.hub.keys.Load().For(profile.HubKey)
	if key == nil {
		return nil, notTaken{errUnpinned}
	}
	envelope, err := fleet.Seal(m, l.Cluster, key, time.Now())
	if err != nil {
		return nil, notTaken{err}
	}
	err = l.live.Create(ctx, envelope, options...)
	switch refusal, answered := errors.AsType[*apierrors.StatusError](err); {
	case answered && strings.Contains(err.Error(), "failed calling webhook"):
		return nil, notTaken{errors.New("its API server answers, but Countersign there does not")}
	case answered && refusal.Status().Code < http.StatusInternalServerError && !apierrors.IsAlreadyExists(err):
		return nil, notTaken{fmt.Errorf("it refuses the hub's messages: %w", err)}
	}
	return envelope, err
}

// send returns the member's answer. A member that gives none is stale.
func (l *Line) send(ctx context.Context, m fleet.Message) (*v1alpha1.EnvelopeStatus, error) {
	if l.ctx.Err() != nil {
		return nil, notTaken{context.Cause(l.ctx)}
	}
	profile, err := l.Profile(ctx)
	if err != nil {
		return nil, notTaken{err}
	}
	answer, err := l.exchange(ctx, m, profile)
	if _, refused := errors.AsType[notTaken](err); refused || err == nil && !answer.Done && !answer.Conflict && answer.Refusal == nil {
		// The member may have moved to the hub's next key while this was on its way.
		if now, unread := fleet.ReadProfile(ctx, l.live, l.Namespace); unread == nil && !reflect.DeepEqual(now.HubKey, profile.HubKey) {
			// A second try that is not taken says nothing of a first that was.
			if again, failed := l.exchange(ctx, m, now); failed == nil || refused {
				answer, err = again, failed
			}
		}
	}
	if err != nil && ctx.Err() == nil {
		l.end(err)
	}
	return answer, err
}

func (l *Line) exchange(ctx context.Context, m fleet.Message, profile fleet.Profile) (*v1alpha1.EnvelopeStatus, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	sent, err := l.post(ctx, m, profile)
	if err != nil {
		return nil, err
	}
	changes, err := l.live.Watch(ctx, &v1alpha1.EnvelopeList{},
		client.MatchingFields{"metadata.name": sent.Name}, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: sent.ResourceVersion}})
	if err != nil {
		return nil, fmt.Errorf("waiting for its answer: %w", err)
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		if envelope, ok := change.Object.(*v1alpha1.Envelope); ok && envelope.UID == sent.UID && envelope.Status != nil {
			envelope.Status.Message = clip.Text(envelope.Status.Message, maxAnswer)
			l.member.deaf.Store(false)
			return envelope.Status, nil
		}
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		l.member.deaf.Store(true)
	}
	return nil, fmt.Errorf("it left a message of the hub's unanswered, for which it has %s", answerTime)
}

func (l *Line) decide(ctx context.Context, req approvals.Request) (approvals.Result, error) {
	// The gate would cut it just so, and an Envelope's room is bounded.
	req.Reason = clip.Text(req.Reason, 4*(approvals.MaxReason+1))
	answer, err := l.send(ctx, fleet.Message{Decision: &req})
	return outcome(l.Cluster, answer, err)
}

// outcome words an answer. The member's own text follows its name, so it cannot pass for another's.
func outcome(cluster string, answer *v1alpha1.EnvelopeStatus, err error) (approvals.Result, error) {
	from := "Cluster " + cluster + ": "
	switch _, refused := errors.AsType[notTaken](err); {
	case refused:
		return approvals.Result{}, undelivered(cluster, sentence(err))
	case err == nil && answer.Refusal != nil:
		return approvals.Result{}, &approvals.Refusal{Reason: clip.Text(answer.Refusal.Reason, 100), Message: from + clip.Text(answer.Refusal.Message, maxAnswer)}
	case err == nil && answer.Done:
		return approvals.Result{Message: from + answer.Message, Quorum: answer.Quorum, Uncounted: int(answer.Uncounted)}, nil
	}
	return approvals.Result{}, &approvals.Unconfirmed{Sent: true, Message: fmt.Sprintf(
		"Cluster %s has not said whether your decision counts. It may yet count within two minutes. Look at the change again, or repeat your decision, which counts only once.", cluster)}
}

// order sends a message that is no decision.
func (l *Line) order(ctx context.Context, m fleet.Message) (*v1alpha1.EnvelopeStatus, error) {
	answer, err := l.send(ctx, m)
	switch {
	case err != nil:
		return nil, fmt.Errorf("cluster %s: %w", l.Cluster, err)
	case answer.Conflict:
		return nil, apierrors.NewConflict(v1alpha1.GroupVersion.WithResource("proposals").GroupResource(), "", errors.New("it has changed in the member"))
	case answer.Refusal != nil:
		return nil, status.ErrReplaced
	case !answer.Done:
		return nil, fmt.Errorf("cluster %s: %s", l.Cluster, answer.Message)
	}
	return answer, nil
}

// StoreNotes is status.Store for the notifier's share of a member's Proposal.
func (l *Line) StoreNotes(ctx context.Context, p *v1alpha1.Proposal) error {
	var share v1alpha1.ProposalStatus
	status.Notifier.CopyProposal(&p.Status, &share)
	for i, n := range share.Notifications {
		share.Notifications[i].Seal = seal(l.member.hub.keys.Load().Seal, l.Cluster, p, n)
	}
	notes := &fleet.Notes{Proposal: p.Ref(), ResourceVersion: p.ResourceVersion, Notifications: share.Notifications, Conditions: share.Conditions}
	answer, err := l.order(ctx, fleet.Message{Notes: notes})
	if err == nil {
		p.ResourceVersion = answer.ResourceVersion
	}
	return err
}

// Hint tells the member that GitHub has news of the pull request of a Proposal or a patch.
func (l *Line) Hint(ctx context.Context, object client.Object, value string) error {
	kind := v1alpha1.KindProposal
	if p, ok := object.(v1alpha1.Patch); ok {
		kind = p.Ref().Kind
	}
	_, err := l.order(ctx, fleet.Message{Hint: &fleet.Hint{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName(), Value: value}})
	return err
}

// Outdated reports whether a member pins an older key of the hub's than the newest.
func (l *Line) Outdated(profile fleet.Profile) bool {
	return profile.HubKey[keys.ID(l.member.hub.keys.Load().Newest())] == nil
}

// renewKey has the key that the member pins vouch for the newest.
func (l *Line) renewKey(profile fleet.Profile) error {
	if !l.Outdated(profile) {
		return nil
	}
	_, err := l.order(l.ctx, fleet.Message{NextKey: l.member.hub.keys.Load().Newest()})
	return err
}
