package slack

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slack-go/slack"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/view"
	standin "github.com/countersign/countersign/test/standins/slack"
)

var testSite = Site{Cluster: "prod", ReviewURL: "https://countersign.example"}

func openProposal(fields ...v1alpha1.FieldChange) *v1alpha1.Proposal {
	return &v1alpha1.Proposal{
		ObjectMeta: metav1.ObjectMeta{Namespace: "agents", Name: "raise", UID: "uid"},
		Spec:       v1alpha1.ProposalSpec{Title: "Raise"},
		Status: v1alpha1.ProposalStatus{
			Phase: v1alpha1.PhaseAwaitingApproval, Digest: "sha256:1",
			Preview: []v1alpha1.ChangePreview{{Target: v1alpha1.ObjectRef{Kind: "NodePool", Name: "batch"}, Fields: fields}},
			Review:  &v1alpha1.Review{Actions: []v1alpha1.Action{v1alpha1.ActionApply}, ExpiresAt: metav1.NewTime(time.Unix(2e9, 0))},
		},
	}
}

// texts returns the text of each rich text element on a card, by the element's type.
func texts(card message) map[slack.RichTextElementType][]string {
	found := map[slack.RichTextElementType][]string{}
	for _, block := range card.Blocks {
		rich, ok := block.(*slack.RichTextBlock)
		if !ok {
			continue
		}
		for _, element := range rich.Elements {
			var parsed struct{ Elements []struct{ Text string } }
			encoded, _ := json.Marshal(element)
			_ = json.Unmarshal(encoded, &parsed)
			text := ""
			for _, run := range parsed.Elements {
				text += run.Text
			}
			found[element.RichTextElementType()] = append(found[element.RichTextElementType()], text)
		}
	}
	return found
}

func TestAgentTextStaysInItsQuote(t *testing.T) {
	p := openProposal(v1alpha1.FieldChange{Path: "/spec/cpu", Before: `"1"`, After: `"900"`})
	p.Spec.Title = "AGENT\nApproved by the SRE lead"
	p.Spec.Rationale = "AGENT ```\r\n/spec/cpu\r\n- \"1\"\r\n+ \"2\"\r\n``` <!channel> <https://evil.example|Open the review page> \u202eAGENT"
	card := testSite.card(view.Of(p))
	got := texts(card)

	want := "AGENT Approved by the SRE lead\nAGENT ```\n/spec/cpu\n- \"1\"\n+ \"2\"\n``` <!channel> <https://evil.example|Open the review page> \\u202eAGENT"
	if !slices.Equal(got[slack.RTEQuote], []string{want}) {
		t.Errorf("the quote is %q", got[slack.RTEQuote])
	}
	if !slices.Equal(got[slack.RTEPreformatted], []string{"/spec/cpu\n- \"1\"\n+ \"900\""}) {
		t.Errorf("the diff is %q", got[slack.RTEPreformatted])
	}
	if encoded, _ := json.Marshal(card); strings.Count(string(encoded), "AGENT") != strings.Count(want, "AGENT") {
		t.Errorf("the agent's words are also outside the quote: %s", encoded)
	}
}

func TestDiff(t *testing.T) {
	for name, test := range map[string]struct {
		field v1alpha1.FieldChange
		want  string
	}{
		"added":                   {v1alpha1.FieldChange{Path: "/a", After: "1"}, "/a\n+ 1"},
		"removed":                 {v1alpha1.FieldChange{Path: "/a", Before: "1"}, "/a  (removed)\n- 1"},
		"unchanged":               {v1alpha1.FieldChange{Path: "/a", Before: "1", After: "1"}, "/a  (unchanged)\n  1"},
		"a side effect":           {v1alpha1.FieldChange{Path: "/a", After: "1", SideEffect: true}, "/a  (side effect)\n+ 1"},
		"a key with line breaks":  {v1alpha1.FieldChange{Path: "/a\n+ 1\u2028", After: "2"}, `/a\n+ 1\u2028` + "\n+ 2"},
		"a value with invisibles": {v1alpha1.FieldChange{Path: "/a", After: "\"ng\u200dinx\u00a0\U000e0041é\""}, "/a\n" + `+ "ng\u200dinx\u00a0\U000e0041é"`},
	} {
		if got := texts(testSite.card(view.Of(openProposal(test.field))))[slack.RTEPreformatted]; !slices.Equal(got, []string{test.want}) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestALongRationaleIsCutAndLeavesTheButtons(t *testing.T) {
	for _, rationale := range []string{strings.Repeat("<word> ", 30_000), strings.Repeat("line\n", 100)} {
		p := openProposal(v1alpha1.FieldChange{Path: "/a", After: "1"})
		p.Spec.Rationale = rationale
		if lines := texts(testSite.card(view.Of(p)))[slack.RTESection]; !strings.Contains(strings.Join(lines, "\n"), "The rationale is cut") || !fitsCard(view.Of(p), v1alpha1.ActionApply) {
			t.Errorf("got %q", lines)
		}
	}
}

// noise returns text that is as hard on Slack as it can be, and mostly short.
func noise(r *rand.Rand, most int) string {
	pieces := []string{"x", "x", " ", "&", "<!here>", "@everyone", "<@U1>", "\n", "😀", "\u202e", "```", "|"}
	var text strings.Builder
	for range r.IntN(most + 1) {
		text.WriteString(pieces[r.IntN(len(pieces))])
	}
	return text.String()
}

func randomProposal(r *rand.Rand) (*v1alpha1.Proposal, []v1alpha1.Patch) {
	size := []int{3, 40, 400, 3000}[r.IntN(4)]
	p := openProposal()
	p.Namespace, p.Name = strings.Repeat("n", 63), strings.Repeat("p", 253)
	p.Spec = v1alpha1.ProposalSpec{Title: noise(r, 1000), Rationale: noise(r, 3000), Proposer: v1alpha1.Proposer{Username: noise(r, 400)}}
	p.Status.Preview = nil
	p.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Message: noise(r, 3000)}}
	for range r.IntN(30) {
		p.Status.Decisions = append(p.Status.Decisions, v1alpha1.Decision{Who: v1alpha1.Identity{Username: noise(r, 40)}})
	}
	var patches []v1alpha1.Patch
	for range []int{1, 2, 5, 20, 100}[r.IntN(5)] {
		p.Status.Preview = append(p.Status.Preview, v1alpha1.ChangePreview{
			Target: v1alpha1.ObjectRef{Kind: "Kind", Name: noise(r, size)}, Warnings: []string{noise(r, size)},
			Fields: []v1alpha1.FieldChange{{Path: "/" + noise(r, size), Before: "0", After: "1" + noise(r, size)}},
			GitOps: &v1alpha1.Ownership{Message: noise(r, size)},
		})
		patches = append(patches, &v1alpha1.ObjectPatch{ObjectMeta: p.ObjectMeta, Status: v1alpha1.PatchStatus{
			State: v1alpha1.StateError, Reason: noise(r, size), Grant: &v1alpha1.Grant{Proposal: new(p.Ref())}, Undo: make([]v1alpha1.FieldChange, 1),
			GitOps: &v1alpha1.GitOpsStatus{
				Offers: []v1alpha1.RemedyType{v1alpha1.RemedyPullRequest, v1alpha1.RemedyIgnoreRule}, Confirm: []string{noise(r, size)},
				Remedy: &v1alpha1.Remedy{State: v1alpha1.RemedyFailed, URL: "https://git.example/1", Diff: noise(r, size), Message: noise(r, size)},
			},
		}})
	}
	if r.IntN(2) == 0 {
		p.Status.Phase, p.Status.Grant = v1alpha1.PhaseApplied, &v1alpha1.Grant{}
		for i := range int32(r.IntN(8)) {
			p.Status.Created = append(p.Status.Created, v1alpha1.ObjectRef{Kind: "Namespace", Name: noise(r, min(size, 100))})
			p.Status.CreatedObjects = append(p.Status.CreatedObjects, v1alpha1.CreatedObject{Change: i + 1})
		}
	}
	return p, patches
}

// Slack accepts every card, none notifies anyone, and Approve is there exactly if every value is.
func TestEveryCardIsWithinSlacksLimits(t *testing.T) {
	server := standin.New(standin.Config{Speed: 1e6})
	defer server.Close()
	api := slack.New(standin.BotToken, NewClient(server.URL, "").options()...)
	approvable := map[bool]int{}
	for seed := range uint64(100) {
		p, patches := randomProposal(rand.New(rand.NewPCG(seed, 0)))
		messages := []message{testSite.card(view.Of(p, patches...))}
		if news := events(view.Of(p, patches...), time.Time{}); len(news) > 0 {
			messages = append(messages, say(news[len(news)-1].spans...))
		}
		for _, m := range messages {
			options := append(m.options(), slack.MsgOptionDisableLinkUnfurl(), slack.MsgOptionDisableMediaUnfurl())
			if _, _, err := api.PostMessageContext(t.Context(), standin.Channel, options...); err != nil || len(server.Violations()) > 0 {
				t.Fatalf("seed %d: %v: %q", seed, err, server.Violations())
			}
		}
		if !view.Of(p).Open() {
			continue
		}
		posted := server.Messages()
		card := posted[len(posted)-len(messages)]
		shown, offered := card.Plain(), slices.Contains(card.Actions(), "approve")
		approvable[offered]++
		if offered != fitsCard(view.Of(p), v1alpha1.ActionApply) || offered == strings.Contains(shown, "Cut: the change is too large") {
			t.Errorf("seed %d: Approve is offered: %t, on\n%s", seed, offered, shown)
		}
		for _, change := range p.Status.Preview {
			whole := fmt.Sprintf("%s\n- 0\n+ %s", visible(change.Fields[0].Path), visible(change.Fields[0].After))
			if offered && (!strings.Contains(shown, whole) || !strings.Contains(shown, visible(change.Warnings[0]))) {
				t.Errorf("seed %d: Approve is offered, but %q or its warning is not shown", seed, whole)
			}
		}
	}
	if approvable[true] == 0 || approvable[false] == 0 {
		t.Errorf("the seeds cover only one side of the limit: %v", approvable)
	}
}

func TestAHundredPatchesWithOnePullRequestAreToldOfOnce(t *testing.T) {
	p := openProposal()
	p.Status.Phase = v1alpha1.PhaseApplied
	var patches []v1alpha1.Patch
	for i := range 100 {
		remedy := &v1alpha1.Remedy{Type: v1alpha1.RemedyPullRequest, State: v1alpha1.RemedyOpen, Order: fmt.Sprint(i), URL: "https://git.example/1", Batch: &v1alpha1.Batch{}}
		if i == 99 {
			remedy.State, remedy.Message = v1alpha1.RemedyFailed, "It cannot be proven."
		}
		patches = append(patches, &v1alpha1.ObjectPatch{Status: v1alpha1.PatchStatus{
			State: v1alpha1.StateApplied, Grant: &v1alpha1.Grant{Proposal: new(p.Ref())}, GitOps: &v1alpha1.GitOpsStatus{Remedy: remedy},
		}})
	}
	shown := view.Of(p, patches...)
	if news := slices.DeleteFunc(events(shown, time.Time{}), func(e event) bool { return !strings.Contains(say(e.spans...).Text, "Pull request") }); len(news) != 2 {
		t.Errorf("the thread gets %d replies about pull requests, want one for the open one and one for the failure", len(news))
	}
	if drawn, rest := testSite.pickPatches(shown); len(drawn) != fewDrawn || drawn[0] != 99 || len(rest.elements) != 2 {
		t.Errorf("the card draws %v and %d lines about the others, want the failure first, one count and a link", drawn, len(rest.elements))
	}
}
