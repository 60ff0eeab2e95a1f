package github

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/text/markdown"
	"github.com/countersign/countersign/internal/view"
)

// Budgets are in bytes after escaping, and so never below GitHub's count of characters.
const (
	bodyBudget      = MaxBody - 1000
	rationaleBudget = 12_000
	diffBudget      = 12_000
	proseBudget     = 4000
	nameBudget      = 700
)

var plainKind = regexp.MustCompile(`^[A-Za-z0-9]{1,63}$`)

// document is Markdown, built a block at a time.
type document struct{ strings.Builder }

func (d *document) add(format string, args ...any) {
	if block := strings.TrimSpace(fmt.Sprintf(format, args...)); block != "" {
		d.WriteString(block + "\n\n")
	}
}

// fit renders as much of the text as stays within the budget. It cuts before escaping, so that no fence is left open.
func fit(text string, budget int, render func(string) string) (rendered string, cut bool) {
	for rendered = render(text); len(rendered) > budget && text != ""; cut = true {
		text = strings.ToValidUTF8(text[:min(len(text)*9/10, len(text)*max(budget, 0)/len(rendered))], "")
		rendered = render(text + "… (cut)")
	}
	return rendered, cut
}

func prose(text string) string {
	rendered, _ := fit(text, proseBudget, markdown.Text)
	return rendered
}

func name(text string) string {
	rendered, _ := fit(text, nameBudget, markdown.Code)
	return rendered
}

func fenced(lang string) func(string) string {
	return func(text string) string { return markdown.Fence(lang, text) }
}

func (v *visit) pageURL() string {
	return v.channel.PageURL + "/proposals/" + v.p.Ref.Namespace + "/" + v.p.Ref.Name
}

// title holds nothing that the proposer wrote: a squash merge would put it into a commit message, where text can close issues.
func (v *visit) title() string {
	preview := v.p.Changes
	what := fmt.Sprintf("%d changes", len(preview))
	if len(preview) == 1 {
		what = "a change"
		if kind := preview[0].Target.Kind; plainKind.MatchString(kind) && !preview[0].Predicted {
			what = "a " + kind + " change"
		}
	}
	return fmt.Sprintf("[%s] Approve %s (proposal %.8s)", v.channel.Cluster, what, v.p.Ref.UID)
}

func (v *visit) description() string {
	p, review := v.p, v.p.Review
	var text, ending document
	text.add("Proposal %s asks to change cluster %s.", name(p.Ref.Key().String()), name(v.channel.Cluster))
	text.add("- Proposer: %s\n- Policies: %s\n- Approvals needed: %d\n- Expires: %s", name(p.Spec.Proposer.Username),
		name(strings.Join(review.Policies, ", ")), review.Required, review.ExpiresAt.UTC().Format("2006-01-02 15:04 MST"))
	words, cut := fit(strings.TrimSpace(p.Spec.Title+"\n\n"+p.Spec.Rationale), rationaleBudget, fenced("text"))
	text.add("The proposer writes (unverified):\n\n%s", words)
	if p.Terms != "" {
		text.add("**%s**", p.Terms)
	}
	if of := p.Spec.PartOf; of != nil {
		text.add("This is change %d of %d in Proposal %s. A review here decides this change alone.", of.Change, of.Changes, name(of.Key().String()))
	}

	keep, _ := v.keepSection()
	ending.WriteString(keep)
	if p.AutoApproved() {
		ending.add("Approved by %s. There is nothing to review: this pull request is the record.", name(p.Grant.ApprovedBy))
	} else {
		ending.add("### How to decide")
		ending.add("%s", v.instructions())
	}
	ending.add("[Review page](%s) · digest %s", v.pageURL(), markdown.Code(p.Digest))

	notice := fmt.Sprintf("> [!WARNING]\n> **This preview is cut.** A review approves all of it, so read [the whole file](%s/%s/blob/%s/%s) first.\n\n",
		v.client.host.web.String(), v.repository, v.note.Commit, v.filePath())
	changes, changesCut := describeChanges(p.Changes, bodyBudget-len(notice)-text.Len()-ending.Len())
	if !cut && !changesCut {
		notice = ""
	}
	return strings.TrimSpace(notice + text.String() + changes + ending.String())
}

func (v *visit) instructions() string {
	approve := "- **Approve** in a review to have the change applied to the cluster.\n"
	switch {
	case v.plainApproval() == v1alpha1.ActionApproveAsPullRequest:
		approve = "- **Approve** in a review to have the change proposed to Git as a pull request. The live object is not written.\n"
	case v.p.Review.GitOnly:
		approve = "- An approving review does not count. Only breaking glass, on the review page, can approve this.\n"
	case v.p.Review.Offers(v1alpha1.ActionApproveAsPullRequest):
		approve += "- Comment `/countersign approve-as-pr` instead to have it proposed to Git only, with no write to the live object.\n"
	}
	if _, offer := v.keepSection(); offer != "" {
		approve = "- **Approve and keep** with an approving review that says `" + keepCommand + "`, or with the comment `/countersign " + keepCommand + "`.\n" + approve
	}
	return approve + "- **Request changes** to reject it for good.\n" +
		"- Merging or closing decides nothing. Countersign closes this pull request with the outcome."
}

// describeChanges shares the budget out from the smallest change up, so that a large one cannot push another out of sight.
func describeChanges(changes []view.Change, budget int) (text string, cut bool) {
	sections, order := make([]string, len(changes)), make([]int, len(changes))
	for i := range changes {
		order[i] = i
		sections[i], _ = describeChange(changes[i], 2*MaxBody)
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(len(sections[a]), len(sections[b])) })
	for done, i := range order {
		section, sectionCut := describeChange(changes[i], budget/(len(order)-done))
		sections[i], budget, cut = section, budget-len(section), cut || sectionCut
	}
	return strings.Join(sections, ""), cut
}

func describeChange(change view.Change, budget int) (text string, cut bool) {
	var section document
	target, targetCut := fit(strings.TrimSpace(fmt.Sprint(change.Target, " (", change.Target.APIVersion, ") ", change.Target.Subresource)), min(nameBudget, budget*3/4), markdown.Code)
	section.add("### %d. %s %s", change.Number, change.Action(), target)
	budget -= section.Len() + len("\n\n\n\n")
	notes, notesCut := fit(strings.Join(slices.Concat(change.Terms, changeNotes(change)), "\n"), budget/3, func(lines string) string {
		var list strings.Builder
		for line := range strings.Lines(lines) {
			list.WriteString("- " + markdown.Text(line) + "\n")
		}
		return list.String()
	})
	diff, diffCut := fit(fieldDiff(change.Fields), budget-len(notes), fenced("diff"))
	if change.HasFields() {
		section.add("%s", diff)
	}
	section.add("%s", notes)
	return section.String(), targetCut || notesCut || diffCut
}

// changeNotes returns plain sentences, one line each.
func changeNotes(change view.Change) (notes []string) {
	add := func(text string) { notes = append(notes, strings.Join(strings.Fields(text), " ")) }
	if ownership := change.GitOps; ownership != nil {
		verdict := map[string]string{"True": "will revert this", "False": "will not revert this", "Unknown": "may revert this"}[string(ownership.Conflict)]
		if owner := ownership.Owner; owner != nil && !strings.Contains(ownership.Message, gitops.Name(*owner)) {
			add(fmt.Sprintf("GitOps: %s %s. %s", ownerName(owner), verdict, ownership.Message))
		} else if ownership.Message != "" {
			add("GitOps: " + ownership.Message)
		}
		for _, window := range ownership.Windows {
			add("Sync window: " + window)
		}
	}
	if change.Predicted {
		add("No dry run was possible, so the new values come from the spec alone.")
	}
	for _, warning := range change.Warnings {
		add("Warning: " + warning)
	}
	return notes
}

func ownerName(owner *v1alpha1.GitOpsOwner) string {
	return fmt.Sprint(owner.Tool, " ", v1alpha1.ObjectRef{Kind: owner.Kind, Namespace: owner.Namespace, Name: owner.Name})
}

func ownerText(owner *v1alpha1.GitOpsOwner) string {
	if owner.RepoURL == "" {
		return name(ownerName(owner))
	}
	return name(ownerName(owner)) + ", from " + name(strings.TrimSpace(owner.RepoURL+" "+owner.Path))
}

func fieldDiff(fields []v1alpha1.FieldChange) string {
	var diff strings.Builder
	for _, field := range view.Diffs(fields) {
		// A key may hold a line break, after which it could pass for a line of the diff.
		diff.WriteString(strings.ReplaceAll(field.Heading(), "\n", `\n`) + "\n")
		for _, line := range field.Compact() {
			diff.WriteString(line.Marked() + "\n")
		}
	}
	return cmp.Or(diff.String(), "(no field changes)")
}

// boldHeadline sets the words in bold, and does not repeat them where the detail begins with them.
func boldHeadline(h view.Headline) string {
	if rest, begins := strings.CutPrefix(h.Detail, h.Words+" "); begins {
		return "**" + h.Words + "** " + prose(rest)
	}
	return "**" + h.Words + ".** " + prose(h.Detail)
}

func (v *visit) outcomeText() string {
	var text document
	if text.add("%s", boldHeadline(v.p.Headline)); v.p.Withdrawn() {
		return text.String()
	}
	if grant := v.p.Grant; grant != nil {
		text.add("Approved by %s.", name(grant.ApprovedBy))
		if grant.BreakGlass {
			text.add("This was a break-glass approval. The change is undone after %s.", name(string(v.p.Lasts(grant.RevertAfter))))
		}
	}
	if v.listens() {
		text.add("Later events are posted here, and commands keep working, for as long as the Proposal is kept.")
	}
	return text.String()
}
