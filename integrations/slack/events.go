package slack

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
)

const (
	reminderID = "reminder"
	// maxHandled bounds the ids that a notification remembers.
	maxHandled = 100
)

// event is news for a card's thread. Events follow from the present state, and their ids from
// their cause, so a restart neither loses nor repeats one.
type event struct {
	id    string
	spans []span
}

func events(p *v1alpha1.Proposal, patches []v1alpha1.Patch, now time.Time) []event {
	var list []event
	add := func(cause string, spans ...span) { list = append(list, event{id: fingerprint(cause), spans: spans}) }
	if p.Status.Digest != "" {
		add("preview "+p.Status.Digest, bold("The preview was drawn again. "), plain("What it showed has changed, so earlier decisions are void. Decide again on the card."))
	}
	if ready := meta.FindStatusCondition(p.Status.Conditions, v1alpha1.ConditionReady); ready != nil && p.Status.Phase == v1alpha1.PhaseFailed {
		add("failed", bold("Failed: "), plain("%s", sentence(ready.Message, reasonRoom)))
	}
	for _, patch := range patches {
		if !grantedBy(p, patch) {
			continue
		}
		status := patch.GetStatus()
		if status.State == v1alpha1.StateError || status.State == v1alpha1.StateRetired {
			add(fmt.Sprint(patch.GetUID(), " ", status.Cycle, " ", readyReason(patch)), append(state(patch), plain(" %s", sentence(status.Reason, reasonRoom)))...)
		}
		if status.GitOps != nil && status.GitOps.Remedy != nil {
			r := status.GitOps.Remedy
			add(fmt.Sprint(patch.GetUID(), " ", r.Order, " ", r.State), append([]span{code(patch.Target().String()), plain(" ")}, remedy(r)...)...)
		}
	}
	if open(p) && !now.Before(remindAt(p)) && now.Before(p.Status.Review.ExpiresAt.Time) {
		list = append(list, event{id: reminderID, spans: []span{
			bold("Reminder: "), code(p.Ref().Key().String()), plain(" still needs a decision, and expires "), date(p.Status.Review.ExpiresAt.Time),
		}})
	}
	return list
}

// remindAt is an hour before expiry, or with a quarter of the time left if that is later.
func remindAt(p *v1alpha1.Proposal) time.Time {
	expires := p.Status.Review.ExpiresAt.Time
	return expires.Add(-min(time.Hour, expires.Sub(approvals.Submitted(p))/4))
}

// remember adds an id to handled. When that is full, it forgets the events that are over.
func remember(handled []string, id string, current []event) []string {
	if len(handled) >= maxHandled {
		handled = slices.DeleteFunc(handled, func(old string) bool {
			return old != reminderID && !slices.ContainsFunc(current, func(e event) bool { return e.id == old })
		})
	}
	return append(handled, id)
}

// say makes a message of one line.
func say(spans ...span) message {
	s := &sheet{room: 2500}
	s.line(spans...)
	var text strings.Builder
	for _, part := range spans {
		text.WriteString(visible(part.text))
	}
	return message{Text: escaper.Replace(clip(text.String(), 2500)), Blocks: s.block("text")}
}

func fingerprint(content string) string {
	sum := sha256.Sum256([]byte(content))
	return hex.EncodeToString(sum[:8])
}
