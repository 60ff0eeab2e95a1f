package web

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/view"
	"github.com/countersign/countersign/test/states"
)

// forty has a state's one change forty times, each on a target of its own.
func forty(name string) states.State {
	s := states.Named(name)
	for i := 1; i < 40; i++ {
		other := renamed(states.Named(name), fmt.Sprint("raise-", i))
		spec, status := other.Proposal.Spec.Patches[0], other.Proposal.Status
		spec.TargetRef.Name = fmt.Sprint("limits-", i)
		status.Preview[0].Target = spec.Target()
		s.Proposal.Spec.Patches, s.Proposal.Status.Preview = append(s.Proposal.Spec.Patches, spec), append(s.Proposal.Status.Preview, status.Preview...)
		s.Proposal.Status.Patches, s.Patches = append(s.Proposal.Status.Patches, status.Patches...), append(s.Patches, other.Patches...)
	}
	s.Name += " forty times"
	return s
}

func proposalPageOf(s states.State) *proposalPage {
	return &proposalPage{Proposal: view.Of(s.Proposal, s.Patches...), Access: allowed, stored: s.Proposal}
}

func TestWhatChangesShareIsSaidOnce(t *testing.T) {
	s := forty("waiting with Keep on offer")
	html, message := drawn(t, "proposal", proposalPageOf(s)), s.Proposal.Status.Preview[0].GitOps.Message
	if diffs, said := strings.Count(html, "<ins>"), strings.Count(html, message); diffs != 1 || said != 1 || strings.Count(html, "the same as 1<") != 39 {
		t.Errorf("%d diffs, and %q %d times", diffs, message, said)
	}
	s.Proposal.Status.Preview[20].GitOps.Message = "Another story."
	s.Proposal.Status.Preview[30].Fields[0].After = `"201"`
	html = drawn(t, "proposal", proposalPageOf(s))
	if !strings.Contains(html, "Another story.") || strings.Count(html, message) != 2 || !strings.Contains(html, "<ins>&#34;201&#34;</ins>") || strings.Contains(html, "the same as 31<") {
		t.Error("a change that differs must stand apart")
	}
}

func TestOneChangedLineOfManyIsAtTheTop(t *testing.T) {
	s, filler := states.Named("waiting"), strings.Repeat(`same\n`, 200)
	s.Proposal.Status.Preview[0].Fields = []v1alpha1.FieldChange{{Path: "/data/file", Before: `"` + filler + `old\n"`, After: `"` + filler + `new\n"`}}
	html := drawn(t, "proposal", proposalPageOf(s))
	if _, shown, _ := strings.Cut(html, "</details>"); !strings.HasPrefix(shown, strings.Repeat("<span>same</span>", 3)+"<del>old</del>") || strings.Count(html, "<span>same</span>") != 200 {
		t.Errorf("the unchanged lines must be folded, and all be there: %s", html)
	}
}

// aDaysWork fills an inbox. The README's picture shows it.
func aDaysWork() (all []states.State) {
	for _, c := range []struct {
		state, name, title, target string
		age                        time.Duration
	}{
		{"out of repairs", "raise-cpu", "", "limits", 3 * time.Hour},
		{"waiting", "raise-workers", "Raise the checkout worker limit", "checkout", 21*time.Hour + 30*time.Minute},
		{"waiting with several changes", "batch-capacity", "Make room for tonight's batch jobs", "limits", 12 * time.Minute},
		{"voting on an ignore rule", "tune-cache", "", "cache", 40 * time.Minute},
	} {
		s, made := renamed(states.Named(c.state), c.name), metav1.NewTime(time.Now().Add(-c.age))
		s.Proposal.Spec.Title, s.Proposal.CreationTimestamp, s.Proposal.Status.Review.ExpiresAt.Time = c.title, made, made.Add(24*time.Hour)
		s.Proposal.Status.Preview[0].Target.Name = c.target
		for _, patch := range s.Patches {
			patch.GetSpec().TargetRef.Name = c.target
			patch.SetCreationTimestamp(made)
		}
		all = append(all, s)
	}
	return all
}

// Gallery draws every page in every state, by a name for a file. It is exported for the specs that run in Chromium.
func Gallery() (map[string]string, error) {
	var failed error
	s, who, gallery := &Server{Gate: &approvals.Gate{Cluster: "prod-eu"}}, member("approver3", "sre"), map[string]string{}
	add := func(name, template, title string, page any) {
		w := httptest.NewRecorder()
		failed = errors.Join(failed, s.render(&visit{Request: httptest.NewRequest("GET", "/", nil), w: w, who: &who}, template, title, page))
		gallery[template+"-"+strings.ReplaceAll(name, " ", "-")] = w.Body.String()
	}
	for _, state := range append(states.All(), forty("waiting with Keep on offer"), forty("out of repairs")) {
		proposal := proposalPageOf(state)
		add(state.Name, "proposal", state.Proposal.Spec.Title, proposal)
		if len(state.Patches) > 0 {
			patch := view.OfPatch(state.Patches[0])
			add(state.Name, "patch", "Patch of "+patch.Target.String(), &patchPage{Patch: patch, Access: allowed, Approved: proposal})
		}
	}
	long, filler := states.Named("waiting"), strings.Repeat(`workers: 4\n`, 200)
	long.Proposal.Status.Preview[0].Fields = []v1alpha1.FieldChange{
		{Path: "/data/file", Before: `"` + filler + `queue: old\n` + filler + `"`, After: `"` + filler + `queue: new\n` + filler + `"`},
		{Path: "/spec/containers", Before: `[{"name":"app","image":"shop:1.3","env":[{"name":"A"}]},{"name":"proxy"}]`, After: `[{"name":"app","image":"shop:1.4"}]`},
	}
	add("with long values", "proposal", "Long values", proposalPageOf(long))
	for name, query := range map[string]url.Values{"inbox": nil, "filtered": {"namespace": {"shop"}, "q": {"limit"}}} {
		page, err := catalogOf(who, aDaysWork()...).inbox(context.Background(), query)
		failed = errors.Join(failed, err)
		add(name, "list", "Inbox", page)
	}
	table, _, err := rightSizing(who)
	failed = errors.Join(failed, err)
	add("right-sizing", "batch", table.Spec.Title, table)
	every, err := catalogOf(who, states.All()...).allProposals(context.Background(), nil)
	add("every state", "list", "Proposals", every)
	return gallery, errors.Join(failed, err)
}
