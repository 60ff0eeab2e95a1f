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
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/text/markdown"
)

// These keep a description within GitHub's 65,536 characters, however much escaping adds.
const (
	maxShownDiff = 20 << 10
	maxListed    = 12 << 10
	maxShownText = 400
)

var (
	// GitHub acts on mentions, closing keywords and [skip ci] in titles and commit messages, and nothing escapes them there.
	notPlain = regexp.MustCompile(`[^A-Za-z0-9._/=~()-]|(?i:\bgh-)`)
	// Some CI services also take [skip_ci] and [ci-skip].
	noBrackets  = strings.NewReplacer("[", "(", "]", ")")
	notInBranch = regexp.MustCompile(`[^a-z0-9]+`)
)

// story is what a pull request says about itself, apart from its proof.
type story struct {
	// title is plain text; the rest is Markdown.
	title, summary string
	notes, facts   []string
	trailer        string
	// confirmedBy and rehearsal are plain text, and known only once there is a proof.
	confirmedBy, rehearsal string
}

func (s story) commitMessage() string { return s.title + "\n\n" + s.trailer + "\n" }

func (s story) body(through *gitops.Found, proof forge.Proof, head string) string {
	sections := []string{s.summary}
	if len(s.notes) > 0 {
		sections = append(sections, list(s.notes, text))
	}
	checked := "No other user of the edited files was found."
	if len(proof.Checked) > 0 {
		checked = "These also use the edited files, and render as before:\n\n" + list(proof.Checked, text)
	}
	if s.rehearsal != "" {
		checked = text(s.rehearsal) + "\n\n" + checked
	}
	differs, room := "Nothing else that %s applies differs.", maxShownDiff
	if len(proof.Consequences) > 0 {
		block := consequenceBlock(proof.Consequences)
		sections = append(sections, "### Consequences", "The edit also brings these, as confirmed by "+code(s.confirmedBy)+":", block)
		differs, room = "What %s applies differs by the change and by the consequences above.", room-len(block)
	}
	chain := append([]string{gitops.Name(through.Owner)}, through.Chain()...)
	return strings.Join(append(sections,
		"### Rendered difference",
		markdown.Fence("diff", fit(proof.RenderedDiff, room)),
		"### Proof",
		fmt.Sprintf("The edit in commit %s was rendered against %s at %s. "+differs+" The proof is repeated when the base moves, and covers nobody else's commits.",
			head, code(proof.Base), proof.BaseSHA, text(chain[0])),
		checked,
		"### Authority",
		list(append(slices.Clone(s.facts), "Applied by: "+text(strings.Join(chain, " ← "))), func(fact string) string { return fact }),
	), "\n\n") + "\n"
}

// fit cuts a diff so that it stays within the limit as a code block.
func fit(diff string, limit int) string {
	for len(markdown.Fence("", diff)) > limit {
		diff = shorten(diff, len(diff)/2)
	}
	return diff
}

func list(items []string, format func(string) string) string {
	var lines strings.Builder
	for i, item := range items {
		line := "- " + format(item) + "\n"
		if lines.Len()+len(line) > maxListed {
			return fmt.Sprintf("%s- and %d more", lines.String(), len(items)-i)
		}
		lines.WriteString(line)
	}
	return strings.TrimSuffix(lines.String(), "\n")
}

func text(s string) string { return markdown.Text(shorten(s, maxShownText)) }

func code(s string) string { return markdown.Code(shorten(s, maxShownText)) }

func plain(s string) string {
	return notPlain.ReplaceAllString(noBrackets.Replace(s[:min(len(s), 80)]), "_")
}

// title names the fields and the object, and no value: values are the proposer's text.
func (p *pass) title(verb string, paths []string) string {
	what, target := fmt.Sprintf("%d fields", len(paths)), p.patch.Target()
	if len(paths) == 1 {
		what = plain(paths[0])
	}
	return fmt.Sprintf("%s %s of %s %s on %s", verb, what, plain(target.Kind), plain(path.Join(target.Namespace, target.Name)), plain(p.Cluster))
}

// branch is the same at each try, and another for each order, patch and cluster.
func (p *pass) branch(d *draft) string {
	name := notInBranch.ReplaceAllString(strings.ToLower(p.patch.Target().Kind+"-"+p.patch.Target().Name), "-")
	return fmt.Sprintf("countersign/%s/%s-%s", p.Cluster, strings.Trim(name[:min(len(name), 50)], "-"), audit.ID(string(p.patch.GetUID()), d.order)[:12])
}

// newStory says where a pull request comes from.
func (p *pass) newStory(title, summary string, facts ...string) story {
	ref := p.patch.Ref()
	page := p.PageURL + path.Join("/patches", url.PathEscape(ref.Namespace), url.PathEscape(ref.Name))
	return story{
		title: title, summary: summary, trailer: fmt.Sprintf("Countersign-Patch: %s (%s)", ref, ref.UID),
		facts: append([]string{fmt.Sprintf("Patch: [%s](%s) on cluster %s", text(ref.String()), page, code(p.Cluster))}, facts...),
	}
}

// approval says who stands behind the change and the remedy.
func (p *pass) approval() []string {
	facts := []string{"Proposed by: " + code(p.grant.Proposer.Username), "Approved by: " + code(p.grant.ApprovedBy)}
	if proposal := p.grant.Proposal; proposal != nil {
		facts[0] += " in Proposal " + code(proposal.Key().String())
	}
	if p.order != nil && p.order.Digest != p.grant.Digest {
		facts = append(facts, "Remedy chosen by: "+code(names(p.order.Approvers)))
		if p.order.Reason != "" {
			facts = append(facts, "Reason: "+text(p.order.Reason))
		}
	}
	return facts
}

func (p *pass) changeStory(s *situation) story {
	var paths, changes []string
	value := func(json string) string { return cmp.Or(json, "(absent)") }
	for _, field := range s.fields {
		if !field.SideEffect {
			paths = append(paths, field.Path)
			changes = append(changes, fmt.Sprintf("%s: %s → %s", code(field.Path), code(value(field.Before)), code(value(field.After))))
		}
	}
	state := "It has been made in the cluster, where %s would put it back."
	if gitOnly(p.grant) {
		state = "It reaches the cluster only through %s."
	}
	summary := fmt.Sprintf("This makes Git declare an approved change to %s. "+state+" Once this is merged and applied, the patch retires.\n\nAs the cluster stores it, with what defaults and webhooks make of the proposed values:\n\n%s",
		code(p.patch.Target().String()), text(gitops.Name(s.found.Owner)), list(changes, func(change string) string { return change }))
	return p.newStory(p.title("Change", paths), summary, p.approval()...)
}

func (p *pass) ruleStory(plan *gitops.Ignore, owner v1.GitOpsOwner) story {
	summary := fmt.Sprintf("This adds an ignore rule to %s, so that it leaves an approved change to %s alone. Countersign asks for the rule's removal when the patch is deleted or retires.",
		text(gitops.Name(owner)), code(p.patch.Target().String()))
	s := p.newStory(p.title("Ignore", plan.Rule.Paths), summary, p.approval()...)
	s.notes = slices.Concat(plan.Notes, ruleConsequences(plan))
	return s
}

func (p *pass) removalStory(rule *v1.IgnoreRule, why string) story {
	summary := fmt.Sprintf("%s This removes the ignore rule that Countersign added to %s for it. Git then controls these fields of %s again, and its values replace the live ones:\n\n%s",
		why, text(gitops.Name(rule.Owner)), code(p.patch.Target().String()), list(rule.Paths, code))
	if len(rule.Inherited) > 0 {
		var others []string
		for _, other := range rule.Inherited {
			others = append(others, fmt.Sprintf("%s of %s (#%d)", code(strings.Join(inheritedRecord(other).Paths, ", ")), code(other.Target.String()), other.PullRequest.Number))
		}
		summary += "\n\nIt also removes these rules of deleted patches, whose own pull requests would conflict with this one:\n\n" + list(others, func(other string) string { return other })
	}
	return p.newStory(p.title("Stop ignoring", rule.Paths), summary, "Rule chosen by: "+code(rule.ApprovedBy))
}

// ruleComment goes above a rule in Git. It may land in a template, where braces and dollar signs act.
func (p *pass) ruleComment(rule *v1.IgnoreRule) string {
	comment := fmt.Sprintf("Added for %s on %s, the owner of %s. Approved by %s. Reason: %s", p.patch.Ref(), p.Cluster, shorten(strings.Join(rule.Paths, ", "), maxShownText), rule.ApprovedBy, shorten(rule.Reason, maxShownText))
	return strings.Join(strings.Fields(notInComment.ReplaceAllString(comment, " ")), " ")
}

var notInComment = regexp.MustCompile(`[{}$\pC\pZ]`)

func names(people []v1.Identity) string {
	all := make([]string, len(people))
	for i, who := range people {
		all[i] = who.Username
	}
	return strings.Join(all, ", ")
}
