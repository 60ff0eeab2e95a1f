package github

import (
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/view"
)

const revertAllCommand = "revert-all"

// undoNews returns a report on the Proposal as a whole, if one of its created objects has news or there is a new offer.
func (v *visit) undoNews() []newsItem {
	undo, about := v.p.Undo, v1alpha1.PatchRef{UID: v.p.Ref.UID}
	var text document
	var gist, lines []string
	var offers []v1alpha1.ShownOffer
	if undo.Digest != "" {
		offers = append(offers, v1alpha1.ShownOffer{Action: v1alpha1.ActionRevert, Digest: undo.Digest})
	}
	for _, part := range undo.Parts {
		line := fmt.Sprintf("- Change %d, %s: %s", part.Number, name(part.Target.String()), prose(part.Standing))
		if part.Digest != "" {
			offers = append(offers, v1alpha1.ShownOffer{Action: v1alpha1.ActionDelete, Digest: part.Digest})
			line += fmt.Sprintf(" `/countersign delete %d`: %s", part.Number, part.Effect)
		}
		if part.State != "" {
			gist = append(gist, fmt.Sprint(part.Number, part.State, part.Refusals))
		}
		lines = append(lines, line)
	}
	text.add("### Undo")
	if asked := v.p.UndoRequest; asked != nil {
		gist = append(gist, "asked")
		text.add("The proposer asks for an undo, and writes (unverified):\n\n%s", fenced("text")(asked.Reason))
		if undo.Digest == "" && len(v.p.Patches) > 0 {
			text.add("If you agree, undo it with the command in its report, or on [the review page](%s).", v.pageURL())
		}
	}
	if list := strings.Join(lines, "\n"); len(list) > maxConsequences {
		text.add("The changes are too many to list here. Undo them on [the review page](%s).", v.pageURL())
		offers = nil
	} else if text.add("%s", list); undo.Digest != "" {
		text.add("Comment `/countersign %s` to undo all. %s", revertAllCommand, undo.Effect)
	}
	last, stands := v.lastReport(about)
	next := v1alpha1.PatchReport{Patch: about.UID, News: hash(gist...)}
	fresh, key := len(gist) > 0 && (!stands || last.News != next.News), fmt.Sprint(next.Patch, last.Comment, next.News)
	for _, offer := range offers {
		offer.Since = v.undoOfferedSince(offer.Digest)
		next.Offers, fresh, key = append(next.Offers, offer), fresh || offer.Since == 0, key+offer.Digest
	}
	if !fresh {
		return nil
	}
	return []newsItem{{report: next, text: text.String(), key: key}}
}

// undoOfferedSince returns the comment that first made an offer, or 0 if none stands.
func (v *visit) undoOfferedSince(digest string) int64 {
	report, stands := v.lastReport(v1alpha1.PatchRef{UID: v.p.Ref.UID})
	if at := slices.IndexFunc(report.Offers, func(offer v1alpha1.ShownOffer) bool { return offer.Digest == digest }); stands && at >= 0 {
		return report.Offers[at].Since
	}
	return 0
}

// undoDigest returns what a command to undo the whole, or to delete an object, was written on.
func (v *visit) undoDigest(c comment, command command) (string, error) {
	digest := v.p.Undo.Digest
	if command.action == v1alpha1.ActionDelete {
		objects := v.p.Undo.Objects()
		at := slices.IndexFunc(objects, func(part view.UndoPart) bool { return part.Number == max(command.change, 1) })
		if at < 0 {
			return "", approvals.Refuse(approvals.ReasonNotOffered, "That change has created no object.")
		} else if digest = objects[at].Digest; digest == "" {
			return "", approvals.Refuse(approvals.ReasonNotOffered, "%s: %s", objects[at].Target, objects[at].Standing)
		}
	}
	if since := v.undoOfferedSince(digest); since == 0 || since >= c.ID {
		return "", errNotOffered
	}
	return digest, nil
}
