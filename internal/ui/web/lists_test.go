package web

import (
	"context"
	"fmt"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/headline"
	"github.com/countersign/countersign/test/states"
)

func member(name string, groups ...string) v1alpha1.Identity {
	return v1alpha1.Identity{Issuer: "https://id.example", Subject: name, Username: name, Groups: groups}
}

// catalogOf has one policy, under which sre approves what agent proposes in the namespaces that begin with shop.
func catalogOf(who v1alpha1.Identity, all ...states.State) *catalog {
	policy := v1alpha1.ApprovalPolicy{ObjectMeta: metav1.ObjectMeta{Name: "shop"}, Spec: v1alpha1.ApprovalPolicySpec{
		Proposers: []v1alpha1.Subject{{Kind: "Group", Name: "agents"}}, Approvers: []v1alpha1.Subject{{Kind: "Group", Name: "sre"}},
		Targets: []v1alpha1.PolicyTarget{
			{Kind: "ConfigMap", Namespaces: []string{"shop*"}, Verbs: []v1alpha1.Verb{v1alpha1.VerbPatch, v1alpha1.VerbCreate, v1alpha1.VerbDelete}},
			{Group: "karpenter.sh", Kind: "NodePool"},
		},
	}}
	c := &catalog{who: who, gate: &approvals.Gate{Auditors: &approvals.Auditors{"auditors"}}}
	c.gate.Policies = approvals.Policies{Reader: policiesAsRead{policies: []v1alpha1.ApprovalPolicy{policy}}, Protected: approvals.Protected{Namespace: "countersign-system"}}
	for _, s := range all {
		c.proposals, c.patches = append(c.proposals, *s.Proposal), append(c.patches, s.Patches...)
	}
	return c
}

// renamed gives a state's objects a name and UIDs of their own.
func renamed(s states.State, name string) states.State {
	s.Proposal.Name = name
	for i, patch := range s.Patches {
		patch.SetName(fmt.Sprint(name, "-", i))
		patch.SetUID(types.UID(patch.GetName()))
		s.Proposal.Status.Patches[i] = patch.Ref()
	}
	return s
}

func outline(page *listing) (lines []string) {
	for _, section := range page.Sections {
		for _, r := range section.Rows {
			lines = append(lines, section.Heading+": "+r.Name)
		}
	}
	return lines
}

func TestTheInboxHasWhatAPersonCanActOn(t *testing.T) {
	const decision, attention, remedy = "Waiting for your decision: agents/raise", "Needs attention: raise-0", "Waiting for a GitOps remedy: raise-0"
	voter, other := member("approver1", "sre"), member("approver3", "sre")
	for _, c := range []struct {
		state string
		who   v1alpha1.Identity
		want  string
	}{
		{"waiting", other, decision},
		{"waiting", voter, ""},
		{"waiting", member("agent", "sre"), ""},
		{"waiting", member("auditor", "auditors"), ""},
		{"waiting", member("outsider"), ""},
		{"withdrawn", other, ""},
		{"previewed again", other, ""},
		{"applied", other, ""},
		{"reverted", other, ""},
		{"pull request open", other, ""},
		{"being repaired", other, remedy},
		{"out of repairs", other, attention},
		{"out of repairs", member("auditor", "auditors"), ""},
		{"stopped by a change in Git", other, attention},
		{"hold about to end", other, attention},
		{"voting on an ignore rule", other, remedy},
		{"voting on an ignore rule", voter, ""},
		{"undone but for a vote to delete", other, decision},
		{"undone but for a vote to delete", voter, ""},
		{"deletion refused", other, "Needs attention: agents/raise"},
	} {
		page, err := catalogOf(c.who, states.Named(c.state)).inbox(t.Context(), nil)
		if got := fmt.Sprint(outline(page)); err != nil || got != "["+c.want+"]" {
			t.Errorf("%s, for %s: got %s, %v; want [%s]", c.state, c.who.Username, got, err, c.want)
		}
	}
}

func TestTheInboxHasTheMostUrgentFirst(t *testing.T) {
	expiring := func(name string, in time.Duration) states.State {
		s := renamed(states.Named("waiting"), name)
		s.Proposal.Status.Review.ExpiresAt.Time = states.Start.Add(in)
		return s
	}
	page, err := catalogOf(member("approver3", "sre"), renamed(states.Named("being repaired"), "contested"), expiring("late", 9*time.Hour), expiring("soon", time.Hour),
		renamed(states.Named("out of repairs"), "a-stopped"), renamed(states.Named("hold about to end"), "held")).inbox(t.Context(), nil)
	NewWithT(t).Expect(outline(page), err).To(HaveExactElements(
		"Needs attention: held-0", "Needs attention: a-stopped-0",
		"Waiting for your decision: agents/soon", "Waiting for your decision: agents/late", "Waiting for a GitOps remedy: contested-0"))
}

func TestSearchAndFilters(t *testing.T) {
	g := NewWithT(t)
	foreign, bots := renamed(states.Named("waiting"), "hidden"), renamed(states.Named("rejected"), "bots")
	foreign.Proposal.Status.Preview[0].Target.Namespace, bots.Proposal.Spec.Proposer.Username = "bank", "bot"
	c := catalogOf(member("approver3", "sre"), foreign, bots, renamed(states.Named("waiting"), "one"), renamed(states.Named("waiting with several changes"), "three"))
	list := func(query string) *listing {
		values, _ := url.ParseQuery(query)
		page, err := c.allProposals(t.Context(), values)
		g.Expect(err).NotTo(HaveOccurred())
		return page
	}
	for query, want := range map[string]string{
		"":                                      "[: agents/bots : agents/one : agents/three]",
		"q=THREE":                               "[: agents/three]",
		"q=nodepool+/spec/weight":               "[: agents/three]",
		"q=nodepool+bots":                       "[]",
		"q=hidden":                              "[]",
		"state=Rejected":                        "[: agents/bots]",
		"namespace=shop&proposer=agent":         "[: agents/one : agents/three]",
		"namespace=bank":                        "[]",
		"owner=Argo+CD+Application+argocd/shop": "[: agents/three]",
	} {
		g.Expect(fmt.Sprint(outline(list(query)))).To(Equal(want), query)
	}
	page := list("proposer=bot")
	g.Expect(page).To(And(HaveField("Matching", 1), HaveField("Total", 3)))
	g.Expect(page.Filter.Menus[1].Options).To(Equal([]option{{"agents", 1}, {"shop", 1}}), "a menu counts what the other filters leave, and nothing hidden")
	g.Expect(page.Filter.Menus[2].Options).To(Equal([]option{{"agent", 2}, {"bot", 1}}), "and offers its own alternatives")
}

func TestPagesKeepTheFilterAndNeverEndEmpty(t *testing.T) {
	g, rows := NewWithT(t), make([]*row, 120)
	for i := range rows {
		rows[i] = &row{Name: fmt.Sprint("row", i), Time: states.Start.Add(time.Duration(i) * time.Minute)}
	}
	at := func(from string) section {
		return newestFirst(rows, url.Values{"q": {"row"}, "patches": {from}}, "patches", "").Sections[0]
	}
	g.Expect(at("").Rows[0].Name).To(Equal("row119"))
	g.Expect(at("50")).To(And(HaveField("From", 51), HaveField("To", 100), HaveField("Previous", "?patches=0&q=row"), HaveField("Next", "?patches=100&q=row")))
	for _, from := range []string{"100", "120", "9223372036854775807"} {
		g.Expect(at(from)).To(And(HaveField("From", 101), HaveField("To", 120), HaveField("Count", 120), HaveField("Next", "")), from)
	}
}

// BenchmarkLists draws each list from 10,000 patches and their Proposals, which the visitor may all see.
func BenchmarkLists(b *testing.B) {
	kinds := []states.State{states.Named("applied"), states.Named("being repaired"), states.Named("out of repairs"), states.Named("pull request open")}
	for _, kind := range kinds {
		kind.Proposal.Status.Changes = headline.Changes(kind.Proposal, kind.Patches...)
	}
	var all []states.State
	for i := range 10000 {
		kind := kinds[i%len(kinds)]
		patch := kind.Patches[0].DeepCopyObject().(v1alpha1.Patch)
		patch.SetNamespace(fmt.Sprint("shop-", i%100))
		all = append(all, renamed(states.State{Proposal: kind.Proposal.DeepCopy(), Patches: []v1alpha1.Patch{patch}}, fmt.Sprint("change-", i)))
	}
	c, s := catalogOf(member("approver3", "sre"), all...), &Server{Gate: &approvals.Gate{}}
	for _, list := range []struct {
		name  string
		draw  func(context.Context, url.Values) (*listing, error)
		query url.Values
	}{
		{"inbox", c.inbox, nil}, {"patches", c.allPatches, nil}, {"proposals", c.allProposals, nil},
		{"search", c.allPatches, url.Values{"q": {"change-77"}, "namespace": {"shop-77"}}},
	} {
		b.Run(list.name, func(b *testing.B) {
			for b.Loop() {
				page, err := list.draw(b.Context(), list.query)
				if err != nil || page.Matching == 0 {
					b.Fatal(page, err)
				}
				if err := s.render(&visit{Request: httptest.NewRequest("GET", "/", nil), w: httptest.NewRecorder()}, "list", "", page); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func (l list) of(ctx context.Context, c *catalog, query url.Values) (*listing, error) {
	rows, err := l.rows(ctx, c)
	return l.arrange(rows, query), err
}

func (c *catalog) inbox(ctx context.Context, query url.Values) (*listing, error) {
	return inbox.of(ctx, c, query)
}

func (c *catalog) allProposals(ctx context.Context, query url.Values) (*listing, error) {
	return allProposals.of(ctx, c, query)
}

func (c *catalog) allPatches(ctx context.Context, query url.Values) (*listing, error) {
	return allPatches.of(ctx, c, query)
}
