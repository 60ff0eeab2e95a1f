package github

import (
	"fmt"
	"testing"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/view"
	"github.com/countersign/countersign/test/states"
)

func visitTo(t *testing.T, s states.State) *visit {
	host, err := parseHost("https://git.example")
	if err != nil {
		t.Fatal(err)
	}
	v := &visit{
		channel: &Channel{Cluster: "prod", PageURL: "https://countersign.example"}, client: &Client{host: host}, repository: "shop/approvals",
		note: v1alpha1.Notification{ID: "1", Commit: "c0ffee"}, progress: &v1alpha1.PullRequestProgress{}, talk: &conversation{},
		p: view.Of(s.Proposal, s.Patches...),
	}
	v.talk.pull.Head.SHA = v.note.Commit
	return v
}

// A description that changes is put back on every open pull request after an upgrade.
func TestApprovalPullRequests(t *testing.T) {
	states.Snapshot(t, "pulls", func(s states.State) string {
		v := visitTo(t, s)
		if !v.showable() || s.Proposal.Status.Phase != v1alpha1.PhaseAwaitingApproval {
			return ""
		}
		file, err := v.file()
		if err != nil {
			t.Fatal(err)
		}
		return fmt.Sprintf("%s\nedition %s\n\n%s\n\n---- %s\n%s", v.title(), v.edition(), v.description(), v.filePath(), file)
	})
}

// A report's news and key are stored: if they change, an upgrade repeats comments.
func TestStatusesOutcomesAndReports(t *testing.T) {
	states.Snapshot(t, "reports", func(s states.State) string {
		v := visitTo(t, s)
		state, description := v.standing(v.note.Commit)
		text := fmt.Sprintf("status %s: %s\nshown %t, listens %t\n", state, description, v.showable(), v.listens())
		if v.p.Over() {
			text += "---- outcome\n" + v.outcomeText() + "\n"
		}
		for _, item := range v.news() {
			text += fmt.Sprintf("---- report %v\nkey %s\n%s", item.report, item.key, item.text)
		}
		return text
	})
}
