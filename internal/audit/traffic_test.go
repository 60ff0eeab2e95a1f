package audit

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/keys"
)

const changesADay = 500

// traffic makes the segments of approved changes, much as the server writes them: eight
// records in seven segments. Six changes are under way at a time, so their segments are mixed.
// There are 2,000 targets, 12 policies, 8 agents and 40 approvers. Ids, UIDs, digests and image tags
// are random, summaries are drawn from 4,000 made-up words, and signatures are real.
type traffic struct {
	ring   *keys.Ring
	random *rand.Rand
	words  []string
	open   [6][][]Record
	head   Mark
	now    time.Time
}

func newTraffic(ring *keys.Ring) *traffic {
	t := &traffic{ring: ring, random: rand.New(rand.NewPCG(1, 2)), now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}
	for range 4000 {
		t.words = append(t.words, t.draw("eeeettaaooiinnsshrdlcumwfgypbvk", 3+t.random.IntN(7)))
	}
	return t
}

func (t *traffic) draw(alphabet string, n int) string {
	text := make([]byte, n)
	for i := range text {
		text[i] = alphabet[t.random.IntN(len(alphabet))]
	}
	return string(text)
}

func (t *traffic) hex(n int) string { return t.draw("0123456789abcdef", n) }

func (t *traffic) uid() types.UID {
	return types.UID(fmt.Sprintf("%s-%s-4%s-%s%s-%s", t.hex(8), t.hex(4), t.hex(3), t.draw("89ab", 1), t.hex(3), t.hex(12)))
}

// sentence draws words as a language does: the nth is n times rarer than the first.
func (t *traffic) sentence(n int) string {
	zipf, words := rand.NewZipf(t.random, 1.01, 1, uint64(len(t.words)-1)), make([]string, n)
	for i := range words {
		words[i] = t.words[zipf.Uint64()]
	}
	return strings.Join(words, " ")
}

func (t *traffic) field(name string) v1alpha1.FieldChange {
	field := v1alpha1.FieldChange{Path: "/spec/replicas", Before: fmt.Sprint(t.random.IntN(40)), After: fmt.Sprint(t.random.IntN(40)), Managers: []string{"kustomize-controller"}}
	switch container := "/spec/template/spec/containers/[name=" + name + "]"; t.random.IntN(3) {
	case 0:
		image := `"registry.example.com/` + name + ":"
		field.Path, field.Before, field.After = container+"/image", image+t.hex(7)+`"`, image+t.hex(7)+`"`
	case 1:
		field.Path, field.Before, field.After = container+"/resources/limits/memory", fmt.Sprintf(`"%dMi"`, 64*t.random.IntN(64)), fmt.Sprintf(`"%dMi"`, 64*t.random.IntN(64))
	}
	return field
}

func (t *traffic) change() [][]Record {
	n, person, agent := t.random.IntN(2000), t.random.IntN(40), t.words[100+t.random.IntN(8)]
	team, username := t.words[200+n%12], t.words[300+person]+"."+t.words[400+person]
	target := &v1alpha1.ObjectRef{APIVersion: "apps/v1", Kind: "Deployment", Namespace: team + "-" + t.words[500+n%60], Name: t.words[1000+n]}
	proposal := &v1alpha1.ProposalRef{Namespace: "agents", Name: target.Name + "-" + t.draw("bcdfghjklmnpqrstvwxz2456789", 5), UID: t.uid()}
	patch := &v1alpha1.PatchRef{Kind: v1alpha1.KindObjectPatch, Namespace: target.Namespace, Name: proposal.Name + "-" + t.hex(10) + "-0", UID: t.uid()}
	policies := []Policy{{Name: team, Generation: int64(1 + n%12)}}
	_ = json.Unmarshal(fmt.Appendf(nil, `{"proposers":[{"kind":"Group","name":"system:serviceaccounts:agents"}],"targets":[{"group":"apps","kind":"Deployment","namespaces":["%[1]s-*"]}],
		"approvers":[{"kind":"Group","name":"%[1]s"}],"requiredApprovals":1,"expiresAfter":"24h","slack":{"channel":"C%.9[2]s"}}`, team, strings.ToUpper(hash(team))), &policies[0].Spec)
	proposer := &Actor{Username: "system:serviceaccount:agents:" + agent, Groups: []string{"system:serviceaccounts", "system:serviceaccounts:agents", "system:authenticated"}}
	approver := &Actor{Issuer: "https://id.example.com", Subject: hash(username)[:20], Username: username, Email: username + "@example.com", Groups: []string{team}, Channel: v1alpha1.ChannelSlack}
	digest, fields, by := "sha256:"+t.hex(64), []v1alpha1.FieldChange{t.field(target.Name)}, "Approved by "+username+"."
	card := fmt.Sprintf("https://example.slack.com/archives/%s/p%d", policies[0].Spec.Slack.Channel, t.now.UnixMicro())
	verdict := fmt.Sprintf("Flux Kustomization flux-system/%s will revert %s. Git declares this field. It is put back at the next reconciliation, within 10m.", target.Namespace, fields[0].Path)
	steps := [][]Record{
		{{Type: TypeProposal, Actor: proposer, Result: "Proposed", Message: t.sentence(12 + t.random.IntN(24))},
			{Type: TypePreview, Target: target, Digest: digest, Fields: fields, Policies: policies, Result: "Drawn", Message: verdict}},
		{{Type: TypeDecision, Stage: Intent, Actor: approver, Target: target, Digest: digest, Policies: policies, Result: "Approve"}},
		{{Type: TypeDecision, Stage: Outcome, Actor: approver, Digest: digest, Result: "Approve"}},
		{{Type: TypeGrant, Patch: patch, Target: target, Digest: digest, Fields: fields, Policies: policies, Result: "Apply", Message: by}},
		{{Type: TypeWrite, Stage: Intent, Patch: patch, Target: target, Digest: digest, Fields: fields, Policies: policies, Message: by}},
		{{Type: TypeWrite, Stage: Outcome, Patch: patch, Target: target, Digest: digest, Fields: fields, Result: "Applied", Message: "Applied " + fields[0].Path + "."}},
		{{Type: TypeProposal, Stage: Outcome, Target: target, Digest: digest, Result: "Applied", Message: "Applied: patch Deployment " + target.Namespace + "/" + target.Name + ".", Links: []string{card}}},
	}
	for _, step := range steps {
		for i := range step {
			step[i].Proposal = proposal
		}
	}
	return steps
}

// next returns the segment that Append would store next.
func (t *traffic) next(ctx context.Context) (*v1alpha1.AuditSegment, error) {
	change := &t.open[t.random.IntN(len(t.open))]
	if len(*change) == 0 {
		*change = t.change()
	}
	t.now = t.now.Add(time.Duration(t.random.Int64N(int64(2 * 24 * time.Hour / changesADay / 7))))
	segment := &v1alpha1.AuditSegment{Spec: v1alpha1.AuditSegmentSpec{Sequence: t.head.Sequence + 1, Previous: t.head.Hash, LogBytes: t.head.LogBytes + segmentOverhead}}
	spec := &segment.Spec
	segment.Name, segment.Labels = segmentName(spec.Sequence), map[string]string{}
	for _, record := range (*change)[0] {
		record.Version, record.ID, record.Cluster, record.Time = Version, t.hex(32), "production", t.now.Add(time.Duration(t.random.IntN(1e5)))
		line, size, err := record.encode()
		if err != nil {
			return nil, err
		}
		spec.Records, spec.LogBytes = append(spec.Records, line), spec.LogBytes+int64(size+labelSize*len(record.subjects()))
		for _, uid := range record.subjects() {
			segment.Labels[aboutLabel(uid)] = ""
		}
	}
	spec.Hash = segmentHash(spec.Sequence, spec.Previous, recordHashes(spec))
	var err error
	spec.Signature, err = t.ring.Sign(ctx, purposeSegment, []byte(spec.Hash))
	*change, t.head = (*change)[1:], markOf(segment)
	return segment, err
}
