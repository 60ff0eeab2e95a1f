package pullrequest

import (
	"fmt"
	"math/rand/v2"
	"testing"

	. "github.com/onsi/gomega"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/forge"
)

func TestWhatAPullRequestNeedsNext(t *testing.T) {
	pushed := v1.PullRequest{Commits: []string{"old", "new"}, Head: "old", ProvenAt: "base"}
	for name, c := range map[string]struct {
		pull    v1.PullRequest
		current *forge.PullRequest
		state   State
		next    course
	}{
		"stored, and never opened": {pushed, nil, Open, proveAgain},
		"not needed":               {v1.PullRequest{ProvenAt: "base"}, nil, Needless, proveIfMoved},
		"as it was proven":         {pushed, &forge.PullRequest{Open: true, HeadSHA: "old"}, Open, proveIfMoved},
		"pushed before a crash":    {pushed, &forge.PullRequest{Open: true, HeadSHA: "new"}, Open, proveAgain},
		"amended":                  {pushed, &forge.PullRequest{Open: true, HeadSHA: "theirs"}, Amended, leaveAlone},
		"merged":                   {pushed, &forge.PullRequest{Merged: true, HeadSHA: "theirs"}, Merged, leaveAlone},
		"closed":                   {pushed, &forge.PullRequest{HeadSHA: "old"}, Closed, leaveAlone},
	} {
		news, next := decideCourse(&c.pull, c.current)
		NewWithT(t).Expect(news.State).To(Equal(c.state), name)
		NewWithT(t).Expect(next).To(Equal(c.next), name)
	}
}

func TestWhenABranchIsPushed(t *testing.T) {
	pull := &v1.PullRequest{Commits: []string{"old", "new"}, Head: "old", Edit: "edit"}
	for name, c := range map[string]struct {
		proof          forge.Proof
		push, obstacle bool
	}{
		"the same edit":         {forge.Proof{Edit: "edit", BranchSHA: "old"}, false, false},
		"another edit":          {forge.Proof{Edit: "other", BranchSHA: "old"}, true, false},
		"no branch":             {forge.Proof{Edit: "edit"}, true, false},
		"an unfinished push":    {forge.Proof{Edit: "edit", BranchSHA: "new"}, true, false},
		"someone else's commit": {forge.Proof{Edit: "other", BranchSHA: "theirs"}, false, true},
	} {
		push, err := decidePush(pull, c.proof)
		NewWithT(t).Expect([]bool{push, fault.Lasting(err)}).To(Equal([]bool{c.push, c.obstacle}), name)
	}
}

func TestTheBranchStaysOursHoweverManyPushesFail(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(1, 0))
	var commits []string
	branch := ""
	for range 1000 {
		proof := forge.Proof{BranchSHA: branch, Commit: fmt.Sprint(random.IntN(40))}
		commits = remember(commits, proof)
		if random.IntN(20) == 0 || branch == "" {
			branch = proof.Commit
		}
		g.Expect(commits).To(ContainElement(branch))
		g.Expect(len(commits)).To(BeNumerically("<=", keptCommits))
	}
}
