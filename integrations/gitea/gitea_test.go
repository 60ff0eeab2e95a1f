package gitea

import (
	"testing"

	sdk "code.gitea.io/sdk/gitea"
	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/internal/forge"
)

// The contract is in test/forges.
func TestOnlyTheRepositorysOwnBranchCounts(t *testing.T) {
	pull := func(number, repository int64, label string) *sdk.PullRequest {
		return &sdk.PullRequest{Index: number, Head: &sdk.PRBranchInfo{Name: label, Ref: "refs/pull/1/head", RepoID: repository}, Base: &sdk.PRBranchInfo{RepoID: 1}}
	}
	NewWithT(t).Expect(from("fix", nil, &sdk.PullRequest{}, pull(1, 2, "fix"), pull(2, 1, "other"), pull(3, 1, "fix"))).To(HaveField("Number", 3))
}

func TestARepositoryHasAnOwnerAndAName(t *testing.T) {
	site, err := forge.ParseSite("https://tea.example")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	for url, want := range map[string]string{
		"git@tea.example:org/apps.git": "https://tea.example/org/apps", "https://tea.example/org/apps": "https://tea.example/org/apps",
		"https://tea.example/apps": "", "https://tea.example/org/apps/pulls": "", "https://tea.example/org/.git": "",
	} {
		if got, _ := New(site).Repository(url); got != want {
			t.Errorf("%s is %q, want %q", url, got, want)
		}
	}
}
