package remedy

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/pullrequest"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/text/clip"
)

// maxInComment bounds each of the parts of a rule's comment that others chose.
const maxInComment = 400

var notInComment = regexp.MustCompile(`[{}$\pC\pZ]`)

// author gives a patch's pull requests their words and their branches.
type author struct {
	settings Settings
	facts    facts
}

// change makes Git declare the patch's change.
func (a author) change(s *situation) *pullrequest.Draft {
	paths, changes := listFields(s.fields)
	state := "The cluster got it first, but %s puts back what Git does not declare."
	if standing.GitOnly(a.facts.grant) {
		state = "It reaches the cluster only through %s."
	}
	summary := fmt.Sprintf("This makes Git declare an approved change to %s. "+state+" Once this is merged and applied, the patch retires.\n\nAs the cluster stores it, with what defaults and webhooks make of the proposed values:\n\n%s",
		a.target(), pullrequest.Text(gitops.Name(s.found.Owner)), pullrequest.List(changes, pullrequest.AsIs))
	draft, order := changeDraft(s), a.facts.order
	draft.Branch, draft.Time, draft.Story = a.branch(order.Digest), order.Time.Time, a.story(a.title("Change", paths), summary, a.approval()...)
	return draft
}

// listFields returns the paths that were approved, and a line of Markdown for each.
func listFields(fields []v1.FieldChange) (paths, lines []string) {
	value := func(json string) string { return pullrequest.Code(cmp.Or(json, "(absent)")) }
	for _, field := range fields {
		if !field.SideEffect {
			paths = append(paths, field.Path)
			lines = append(lines, fmt.Sprintf("%s: %s → %s", pullrequest.Code(field.Path), value(field.Before), value(field.After)))
		}
	}
	return paths, lines
}

// rule adds the ordered rule, which must be listed, to an owner that lives in Git.
func (a author) rule(ignore *gitops.Ignore, owner v1.GitOpsOwner) (*pullrequest.Draft, error) {
	draft, err := editDraft(&ignore.Edit)
	if err != nil {
		return nil, err
	}
	summary := fmt.Sprintf("This adds an ignore rule to %s, so that it leaves an approved change to %s alone. Countersign asks for the rule's removal when the patch is deleted or retires.",
		pullrequest.Text(gitops.Name(owner)), a.target())
	order := a.facts.order
	draft.Branch, draft.Time, draft.Story = a.branch(order.Digest), order.Time.Time, a.story(a.title("Ignore", ignore.Rule.Paths), summary, a.approval()...)
	draft.Story.Notes = slices.Concat(ignore.Notes, ruleConsequences(ignore))
	draft.Changes[0].Comment = a.comment(*a.facts.rule(order.Digest))
	return draft, nil
}

// removal takes a rule, and those that it has inherited, out of Git.
func (a author) removal(rule v1.IgnoreRule, edit *gitops.Edit) (*pullrequest.Draft, error) {
	draft, err := editDraft(edit)
	if err != nil {
		return nil, err
	}
	summary := fmt.Sprintf("%s This removes the ignore rule that Countersign added to %s for it. Git then controls these fields of %s again, and its values replace the live ones:\n\n%s",
		cmp.Or(obsolete(a.facts, rule), "The patch has changed."), pullrequest.Text(gitops.Name(rule.Owner)), a.target(), pullrequest.List(rule.Paths, pullrequest.Code))
	if len(rule.Inherited) > 0 {
		var others []string
		for _, other := range rule.Inherited {
			paths := strings.Join(recordOf(other.Record).Paths, ", ")
			others = append(others, fmt.Sprintf("%s of %s ([pull request %d](%s))", pullrequest.Code(paths), pullrequest.Code(other.Target.String()), other.PullRequest.Number, other.PullRequest.URL))
		}
		summary += "\n\nIt also removes these rules of deleted patches, whose own pull requests would conflict with this one:\n\n" + pullrequest.List(others, pullrequest.AsIs)
	}
	draft.Branch, draft.Time = a.branch(removalOrder(rule)), rule.Since.Time
	draft.Story = a.story(a.title("Stop ignoring", rule.Paths), summary, "Rule chosen by: "+pullrequest.Code(rule.ApprovedBy))
	return draft, nil
}

// removalOrder tells a removal's branch and pushes from those of the rule itself.
func removalOrder(rule v1.IgnoreRule) string { return "remove " + rule.Order }

func (a author) target() string { return pullrequest.Code(a.facts.patch.Target().String()) }

// title names the fields and the object, and no value: values are the proposer's text.
func (a author) title(verb string, paths []string) string {
	plain, target := pullrequest.Plain, a.facts.patch.Target()
	what := fmt.Sprintf("%d fields", len(paths))
	if len(paths) == 1 {
		what = plain(paths[0])
	}
	return fmt.Sprintf("%s %s of %s %s on %s", verb, what, plain(target.Kind), plain(path.Join(target.Namespace, target.Name)), plain(a.settings.Cluster))
}

// branch is the same at each try, and another for each order, patch and cluster.
func (a author) branch(order string) string {
	patch := a.facts.patch
	return pullrequest.Branch(a.settings.Cluster, patch.Target().Kind+"-"+patch.Target().Name, audit.ID(string(patch.GetUID()), order))
}

// story says where a pull request comes from.
func (a author) story(title, summary string, authority ...string) pullrequest.Story {
	ref := a.facts.patch.Ref()
	page := a.settings.PageURL + path.Join("/patches", url.PathEscape(ref.Namespace), url.PathEscape(ref.Name))
	origin := fmt.Sprintf("Patch: [%s](%s) on cluster %s", pullrequest.Text(ref.String()), page, pullrequest.Code(a.settings.Cluster))
	return pullrequest.Story{Title: title, Summary: summary, Facts: append([]string{origin}, authority...), Trailer: fmt.Sprintf("Countersign-Patch: %s (%s)", ref, ref.UID)}
}

// granted says who stands behind the change.
func (a author) granted(grant *v1.Grant) []string {
	lines := []string{"Proposed by: " + pullrequest.Code(grant.Proposer.Username), "Approved by: " + pullrequest.Code(grant.ApprovedBy)}
	if grant.Proposal != nil {
		lines[0] += " in Proposal " + a.settings.linkTo(*grant.Proposal)
	}
	return lines
}

// approval says who stands behind the change and the remedy.
func (a author) approval() []string {
	grant, order := a.facts.grant, a.facts.order
	lines := a.granted(grant)
	if order.Digest != grant.Digest {
		lines = append(lines, "Remedy chosen by: "+pullrequest.Code(standing.Names(order.Approvers)))
		if order.Reason != "" {
			lines = append(lines, "Reason: "+pullrequest.Text(order.Reason))
		}
	}
	return lines
}

// comment goes above a rule in Git. It may land in a template, where braces and dollar signs act.
func (a author) comment(rule v1.IgnoreRule) string {
	comment := fmt.Sprintf("Added for %s on %s, the owner of %s. Approved by %s. Reason: %s",
		a.facts.patch.Ref(), a.settings.Cluster, clip.Text(strings.Join(rule.Paths, ", "), maxInComment), rule.ApprovedBy, clip.Text(rule.Reason, maxInComment))
	return strings.Join(strings.Fields(notInComment.ReplaceAllString(comment, " ")), " ")
}
