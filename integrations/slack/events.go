package slack

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/headline"
	"github.com/countersign/countersign/internal/view"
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

func events(p *view.Proposal, now time.Time) []event {
	list := partEvents(p)
	add := func(cause string, spans ...span) { list = append(list, event{id: fingerprint(cause), spans: spans}) }
	if p.Digest != "" && !p.Independent() {
		add("preview "+p.Digest, bold("The preview was drawn again. "), plain("All earlier decisions are void. Decide again on the card."))
	}
	if p.Phase == v1alpha1.PhaseFailed && !p.Independent() {
		add("failed", bold("Failed: "), plain("%s", sentence(p.Cause.Message, reasonRoom)))
	}
	if p.Headline.State == headline.NotAllUndone {
		add("not all undone", bold(p.Headline.Words+". "), plain("%s", sentence(p.Headline.Detail, reasonRoom)))
	}
	if p.UndoRequest != nil {
		add("undo asked for", bold("The proposer asks for an undo. "), plain("Its reason is on the card. Nothing is undone until an approver chooses that."))
	}
	for _, patch := range p.Patches {
		if !patch.GrantedAnew {
			list = withPatchEvents(list, &patch.Patch)
		}
	}
	for _, object := range p.Undo.Objects() {
		if object.State != "" && object.State != v1alpha1.DeletionOrdered {
			add(fmt.Sprint("object ", object.Number, object.State, object.Refusals), code(object.Target.String()), plain(" %s", sentence(object.Standing, reasonRoom)))
		}
	}
	if p.Open() && !now.Before(remindAt(p)) && now.Before(p.Review.ExpiresAt) {
		list = append(list, event{id: reminderID, spans: []span{
			bold("Reminder: "), code(p.Ref.Key().String()), plain(" still needs a decision, and expires "), date(p.Review.ExpiresAt),
		}})
	}
	return list
}

func withPatchEvents(list []event, patch *view.Patch) []event {
	add := func(cause string, spans ...span) { list = append(list, event{id: fingerprint(cause), spans: spans}) }
	if patch.Stopped() {
		add(fmt.Sprint(patch.Ref.UID, " ", patch.Cycle, " ", patch.Cause.Reason), code(patch.Target.String()), plain(" %s", sentence(patch.Headline.Sentence(), reasonRoom)))
	}
	if keptOut := patch.GitOps.KeptOut; keptOut != "" {
		add(fmt.Sprint(patch.Ref.UID, " ", keptOut), code(patch.Target.String()), plain(" %s", sentence(keptOut, reasonRoom)))
	}
	switch held := patch.Hold; {
	case held.Expiring:
		add(fmt.Sprint(patch.Ref.UID, " hold until ", held.Until.Unix()), bold("Reminder: "), code(patch.Target.String()), plain(" %s", sentence(held.Summary, reasonRoom)))
	case held.Ended && !patch.Stopped():
		add(fmt.Sprint(patch.Ref.UID, " ", held.Summary), code(patch.Target.String()), plain(" %s", sentence(held.Summary, reasonRoom)))
	}
	if r := patch.GitOps.Remedy; sharesFate(r) {
		if shared, ok := sharedEvent(r); ok && !slices.ContainsFunc(list, func(e event) bool { return e.id == shared.id }) {
			list = append(list, shared)
		}
	} else if r != nil {
		add(fmt.Sprint(patch.Ref.UID, " ", r.Order, " ", r.State), append([]span{code(patch.Target.String()), plain(" ")}, remedy(r)...)...)
	}
	return list
}

// sharesFate reports whether a remedy, which may be nil, stands as the others of its pull request do.
func sharesFate(r *v1alpha1.Remedy) bool {
	return r != nil && r.Batch != nil && r.State != v1alpha1.RemedyFailed && !view.TakenOut(r)
}

// sharedEvent is the same for all the patches that share a pull request and its fate. It is none for one that another's confirmation covers.
func sharedEvent(r *v1alpha1.Remedy) (event, bool) {
	cause := fmt.Sprint("shared ", r.URL, " ", r.State)
	switch {
	case r.State == v1alpha1.RemedyAwaitingConfirmation && r.Edit == nil:
		return event{}, false
	case r.State == v1alpha1.RemedyAwaitingConfirmation:
		cause += r.Order + r.Batch.Contents
	case r.State == v1alpha1.RemedyClosed:
		cause += r.Message
	}
	return event{id: fingerprint(cause), spans: remedy(r)}, true
}

// remindAt is an hour before expiry, or with a quarter of the time left if that is later.
func remindAt(p *view.Proposal) time.Time {
	expires := p.Review.ExpiresAt
	return expires.Add(-min(time.Hour, expires.Sub(p.SubmittedAt)/4))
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
