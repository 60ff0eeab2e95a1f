package github

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/text/markdown"
	"github.com/countersign/countersign/internal/view"
)

// maxConsequences bounds the list that a remedy's voters accept. It is never cut: a longer one is left to the review page.
const maxConsequences = 30_000

// editBudget is the part of that which the diff of a pull request with consequences may take.
const editBudget = 8_000

// newsItem is a report that is yet to be posted.
type newsItem struct {
	report v1alpha1.PatchReport
	text   string
	// key is the same when posting is tried again, and differs when the same news comes up a second time.
	key string
}

// lastReport returns the latest report on a patch, and whether its comment still says what was posted.
// Before the comments are read, it is taken to.
func (v *visit) lastReport(patch v1alpha1.PatchRef) (report v1alpha1.PatchReport, stands bool) {
	for _, report := range v.progress.Reports {
		if report.Patch == patch.UID {
			return report, v.talk == nil || slices.ContainsFunc(v.talk.comments, func(c comment) bool { return c.ID == report.Comment && !c.edited })
		}
	}
	return v1alpha1.PatchReport{}, false
}

func (v *visit) shownOffer(patch v1alpha1.PatchRef, action v1alpha1.Action) *v1alpha1.ShownOffer {
	report, stands := v.lastReport(patch)
	at := slices.IndexFunc(report.Offers, func(offer v1alpha1.ShownOffer) bool { return offer.Action == action })
	if !stands || at < 0 {
		return nil
	}
	return &report.Offers[at]
}

// news returns a report for each patch whose state has changed or that has a new offer. An offer that ends is no news by itself.
func (v *visit) news() (items []newsItem) {
	for _, patch := range v.p.Patches {
		if !patch.AsApproved || patch.Passing() {
			continue
		}
		last, stands := v.lastReport(patch.Ref)
		next := v1alpha1.PatchReport{Patch: patch.Ref.UID, News: hash(gist(patch)...)}
		fresh, key := !stands || last.News != next.News, fmt.Sprint(next.Patch, last.Comment, next.News)
		fitting := slices.DeleteFunc(slices.Clone(patch.Offers), func(o view.Offer) bool { return len(consequences(o.Confirms)) > maxConsequences })
		for _, o := range fitting {
			offer := v1alpha1.ShownOffer{Action: o.Action, Digest: o.Digest}
			if shown := v.shownOffer(patch.Ref, o.Action); shown != nil && shown.Digest == offer.Digest {
				offer.Since = shown.Since
			}
			next.Offers, fresh, key = append(next.Offers, offer), fresh || offer.Since == 0, key+offer.Digest
		}
		if fresh {
			items = append(items, newsItem{report: next, text: v.reportText(patch, fitting), key: key})
		}
	}
	return append(items, v.undoNews()...)
}

// gist is what is worth a comment when it changes. Single repairs are not.
func gist(patch view.ProposalPatch) []string {
	reason := patch.Cause.Reason
	if patch.Repairing() {
		reason = v1alpha1.ReasonApplied
	}
	parts := []string{reason, fmt.Sprint(patch.Contested())}
	if remedy := patch.GitOps.Remedy; remedy != nil {
		parts = append(parts, string(remedy.Type), string(remedy.State), remedy.Order, remedy.URL)
	}
	if keptOut := patch.GitOps.KeptOut; keptOut != "" {
		parts = append(parts, keptOut)
	}
	if patch.Hold.Ended {
		parts = append(parts, patch.Hold.Summary)
	}
	if holdUp(patch) != "" {
		parts = append(parts, "held up", patch.GitOps.Preparing.Order)
	}
	return parts
}

// holdUp says why a chosen remedy has no outcome yet.
func holdUp(patch view.ProposalPatch) string {
	if preparing := patch.GitOps.Preparing; preparing != nil {
		return prose(preparing.Message)
	}
	return ""
}

// consequences says what choosing an action accepts, if anything.
func consequences(asked *view.Confirmation) string {
	if asked == nil {
		return ""
	}
	list := markdown.Fence("text", strings.Join(asked.Consequences, "\n"))
	if asked.Edit == nil {
		return "Choosing the ignore rule accepts these consequences:\n\n" + list
	}
	diff, _ := fit(asked.Edit.Diff, editBudget, fenced("diff"))
	return fmt.Sprintf("Confirming the pull request accepts these consequences:\n\n%s\n\nIt edits %s:\n\n%s", list, prose(strings.Join(asked.Edit.Files, ", ")), diff)
}

func (v *visit) reportText(patch view.ProposalPatch, offers []view.Offer) string {
	var text document
	text.add("### %d. %s: %s", patch.Number, name(patch.Target.String()), patch.Headline.Words)
	text.add("%s", prose(patch.Headline.Detail))
	text.add("%s", prose(strings.Join(patch.Drift(), " ")))
	if patch.Contested() {
		text.add("GitOps conflict: %s", prose(patch.GitOps.Verdict.Message))
	}
	text.add("%s", prose(patch.Hold.Line()))
	text.add("%s", prose(patch.GitOps.KeptOut))
	if remedy := patch.GitOps.Remedy; remedy != nil {
		what := map[v1alpha1.RemedyType]string{v1alpha1.RemedyPullRequest: "Pull request", v1alpha1.RemedyIgnoreRule: "Ignore rule"}[remedy.Type]
		if remedy.Reverts != nil {
			what = "Reverting pull request"
		}
		if remedy.URL != "" {
			what = fmt.Sprintf("[%s](%s)", what, remedy.URL)
		}
		text.add("%s: **%s**. %s", what, view.RemedyState(remedy), prose(remedy.Message))
		if remedy.Diff != "" {
			diff, _ := fit(remedy.Diff, diffBudget, fenced("diff"))
			text.add("The change to make by hand:\n\n%s", diff)
		}
	}
	text.add("%s", holdUp(patch))
	if patch.Headline.Tone == view.ToneAttention {
		text.add("Next: %s", patch.Headline.Next.Words)
	}
	suffix, lines, accepted := "", []string{}, ""
	if v.p.Several() {
		suffix = fmt.Sprintf(" %d", patch.Number)
	}
	for _, offer := range offers {
		effect := "to undo this change"
		switch offer.Action {
		case v1alpha1.ActionPullRequest:
			effect = "to open a pull request that makes this change in Git"
			if offer.Confirms != nil {
				effect = "to confirm the consequences below. The pull request opens once the policies' quorum has"
			}
		case v1alpha1.ActionKeep:
			effect = "to vote for keeping the change. " + strings.TrimSuffix(prose(strings.Join(offer.Terms, " ")), ".")
		case v1alpha1.ActionExtendHold:
			effect = "to extend the hold"
		case v1alpha1.ActionIgnoreRule:
			effect = "to vote for a rule that makes the GitOps owner leave these fields alone"
		case v1alpha1.ActionEndRule:
			effect = "to end the ignore rule"
		case v1alpha1.ActionReapply:
			effect = "to apply the change again"
		case v1alpha1.ActionPause:
			effect = "to pause"
		}
		if offer.Effect != "" {
			effect += ". " + strings.TrimSuffix(offer.Effect, ".")
		}
		accepted += consequences(offer.Confirms)
		lines = append(lines, fmt.Sprintf("- Comment `/countersign %s%s` %s.", commandWords[offer.Action], suffix, effect))
	}
	if len(lines) > 0 && patch.GitOps.Owner != nil {
		text.add("GitOps owner: %s", ownerText(patch.GitOps.Owner))
	}
	text.add("%s", strings.Join(lines, "\n"))
	text.add("%s", accepted)
	if len(offers) < len(patch.Offers) {
		text.add("A remedy has more consequences than fit here. Choose it on [the review page](%s).", v.pageURL())
	}
	return text.String()
}

// report posts the news in as few comments as hold it, as GitHub allows only 500 an hour.
func (v *visit) report(ctx context.Context) error {
	for items := v.news(); len(items) > 0; {
		text, key, taken := "", "", 0
		for taken < len(items) && (taken == 0 || len(text)+len(items[taken].text) < bodyBudget) {
			text, key, taken = text+items[taken].text, key+items[taken].key, taken+1
		}
		id, err := v.talk.say(ctx, key, strings.TrimSpace(text))
		if err != nil {
			return err
		}
		for _, item := range items[:taken] {
			v.record(item.report, id)
		}
		if err := v.save(); err != nil {
			return err
		}
		items = items[taken:]
	}
	return nil
}

func (v *visit) record(report v1alpha1.PatchReport, comment int64) {
	report.Comment = comment
	for i := range report.Offers {
		if report.Offers[i].Since == 0 {
			report.Offers[i].Since = comment
		}
	}
	v.progress.Reports = append(slices.DeleteFunc(v.progress.Reports, func(r v1alpha1.PatchReport) bool { return r.Patch == report.Patch }), report)
}
