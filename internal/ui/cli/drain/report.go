package drain

import (
	"path"
	"strings"
	"time"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/ui/cli"
)

// Report is what a drain did, and what nobody will finish once Countersign is gone.
type Report struct {
	DryRun bool `json:"dryRun,omitempty"`
	// Installed is true if the server may still write and record.
	Installed bool `json:"installed"`
	// Export is the file that holds the audit log, and PublicKeys the one that verifies it.
	Export     string `json:"export,omitempty"`
	PublicKeys string `json:"publicKeys,omitempty"`
	// Unblocked counts the Proposals and patches whose finalizers were removed.
	Unblocked int `json:"unblocked"`
	// Released are the objects of which Countersign owned a field.
	Released      []v1alpha1.ObjectRef `json:"released"`
	Rules         []Rule               `json:"rules"`
	PullRequests  []PullRequest        `json:"pullRequests"`
	Holds         []Hold               `json:"holds,omitempty"`
	Timers        []Timer              `json:"timers"`
	OpenProposals []OpenProposal       `json:"openProposals"`
}

// Rule is an ignore rule that stays on its owner.
type Rule struct {
	Owner  v1alpha1.GitOpsOwner `json:"owner"`
	Target v1alpha1.ObjectRef   `json:"target"`
	Paths  []string             `json:"paths"`
	State  v1alpha1.RuleState   `json:"state"`
	Patch  v1alpha1.PatchRef    `json:"patch"`
}

// PullRequest is a pull request that stays open.
type PullRequest struct {
	URL     string `json:"url"`
	Purpose string `json:"purpose"`
	For     string `json:"for"`
}

// Hold is a change that its GitOps owner will put back once nothing holds it.
type Hold struct {
	Owner  v1alpha1.GitOpsOwner `json:"owner"`
	Target v1alpha1.ObjectRef   `json:"target"`
	Patch  v1alpha1.PatchRef    `json:"patch"`
}

// Timer is a write that will not happen.
type Timer struct {
	Action string             `json:"action"`
	Due    time.Time          `json:"due"`
	Patch  v1alpha1.PatchRef  `json:"patch"`
	Target v1alpha1.ObjectRef `json:"target"`
}

// OpenProposal is a Proposal that will get no outcome.
type OpenProposal struct {
	Proposal v1alpha1.ProposalRef `json:"proposal"`
	Phase    v1alpha1.Phase       `json:"phase"`
	Title    string               `json:"title"`
}

func (r *Report) print(t *cli.Text) {
	released := "Field ownership released"
	if r.DryRun {
		released = "Field ownership to release"
	} else {
		t.Printf(cli.Plain, "Audit log exported to %s, and its public keys to %s.", r.Export, r.PublicKeys)
	}
	section(t, released, r.Released, func(ref v1alpha1.ObjectRef) []string { return []string{ref.String()} })
	section(t, "Ignore rules that stay", r.Rules, func(rule Rule) []string {
		return []string{rule.Owner.Kind + " " + path.Join(rule.Owner.Namespace, rule.Owner.Name), string(rule.State), rule.Target.String(), strings.Join(rule.Paths, ", ")}
	})
	section(t, "Pull requests that stay open", r.PullRequests, func(pull PullRequest) []string { return []string{pull.URL, pull.Purpose, pull.For} })
	section(t, "Held changes that their owner will put back", r.Holds, func(h Hold) []string {
		return []string{h.Owner.Kind + " " + path.Join(h.Owner.Namespace, h.Owner.Name), h.Target.String(), h.Patch.String()}
	})
	section(t, "Timers that will not fire", r.Timers, func(timer Timer) []string {
		return []string{timer.Due.Format(time.RFC3339), timer.Action, timer.Target.String(), timer.Patch.String()}
	})
	section(t, "Proposals that will not finish", r.OpenProposals, func(p OpenProposal) []string {
		return []string{p.Proposal.Key().String(), string(p.Phase), p.Title}
	})
	switch {
	case r.DryRun:
	case r.Installed:
		t.Printf(cli.Yellow, "Countersign is still installed, so it may write and record more. Drain again after the uninstall.")
	default:
		t.Printf(cli.Bold, "Finalizers removed from Proposals and patches: %d", r.Unblocked)
	}
}

func section[T any](t *cli.Text, title string, items []T, cells func(T) []string) {
	t.Printf(cli.Bold, "%s: %d", title, len(items))
	for _, item := range items {
		t.Row(cli.Plain, append([]string{""}, cells(item)...)...)
	}
}
