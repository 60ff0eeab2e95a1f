package audit

import (
	"context"
	"crypto/ed25519"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/keys"
)

// fixedKey gives a Ring the Secret that it asks for, and can do nothing else.
type fixedKey struct{ client.Client }

func (fixedKey) Get(_ context.Context, _ client.ObjectKey, secret client.Object, _ ...client.GetOption) error {
	secret.(*corev1.Secret).Data = map[string][]byte{"private": make([]byte, ed25519.SeedSize)}
	return nil
}

// chainOf returns one signed segment for each group of ids, such as "a b".
func chainOf(t *testing.T, groups ...string) (ring *keys.Ring, chain []*v1alpha1.AuditSegment) {
	g, ring := NewWithT(t), keys.Open(fixedKey{}, "countersign")
	var head Mark
	for _, group := range groups {
		spec := v1alpha1.AuditSegmentSpec{Sequence: head.Sequence + 1, Previous: head.Hash}
		for id := range strings.FieldsSeq(group) {
			line, _, err := Record{Version: Version, ID: id, Type: TypeWrite, Message: "message " + id}.encode()
			g.Expect(err).NotTo(HaveOccurred())
			spec.Records = append(spec.Records, line)
		}
		spec.Hash = segmentHash(spec.Sequence, spec.Previous, recordHashes(&spec))
		signature, err := ring.Sign(t.Context(), purposeSegment, []byte(spec.Hash))
		g.Expect(err).NotTo(HaveOccurred())
		segment := &v1alpha1.AuditSegment{Spec: spec}
		segment.Name, segment.Spec.Signature = segmentName(spec.Sequence), signature
		chain, head = append(chain, segment), markOf(segment)
	}
	return ring, chain
}

// ExportOf exports such a chain, and returns the key that verifies it.
func ExportOf(t *testing.T, groups ...string) (string, keys.Public) {
	g := NewWithT(t)
	ring, chain := chainOf(t, groups...)
	var out strings.Builder
	e := newExporter(&out, ring, Selection{})
	g.Expect(e.begin(t.Context(), 1)).To(Succeed())
	for _, segment := range chain {
		g.Expect(e.add(segment)).To(Succeed())
	}
	e.Head = e.Last
	g.Expect(e.end(t.Context())).To(Succeed())
	public, err := ring.Public(t.Context())
	g.Expect(err).NotTo(HaveOccurred())
	return out.String(), public
}

func TestASegmentMustBeTheSignedOneAfterTheMark(t *testing.T) {
	g := NewWithT(t)
	ring, chain := chainOf(t, "a", "b", "c")
	_, fork := chainOf(t, "x", "b")
	verify, first := trustRing(t.Context(), ring), markOf(chain[0])
	g.Expect(verify.link(first, chain[1])).To(Succeed())
	g.Expect(verify.link(Mark{}, chain[2])).To(MatchError("the stored audit log lacks segments 1 to 2, which no signed floor covers"))
	g.Expect(verify.link(first, fork[1])).To(MatchError("AuditSegment 000000000002 does not follow 000000000001"))

	edited := chain[1].DeepCopy()
	edited.Spec.Records = chain[2].Spec.Records
	g.Expect(verify.link(first, edited)).To(MatchError("AuditSegment 000000000002 does not match its hash"))
	edited.Spec.Hash = segmentHash(2, first.Hash, recordHashes(&edited.Spec))
	g.Expect(verify.link(first, edited)).To(MatchError(keys.ErrInvalid))
}

func TestASelectionThatCouldMatchNothingIsRefused(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Selection{Proposal: "agents/one", Target: "Deployment/shop/web"}.Check()).To(Succeed())
	for selection, cause := range map[Selection]string{
		{Proposal: "a/b/c"}: "the proposal must be", {Proposal: "agents/"}: "the proposal must be",
		{Target: "web"}: "the target must be", {Target: "Deployment//web"}: "the target must be",
	} {
		g.Expect(selection.Check()).To(MatchError(HavePrefix(cause)))
	}
}

func TestAnIDKeepsItsPartsApart(t *testing.T) {
	g := NewWithT(t)
	g.Expect(ID("ab", "c")).To(Equal("430fb1b4ac43316eca81fab27a1930ab"), "a retry by a later release must repeat the id")
	g.Expect(ID("a", "bc")).NotTo(Equal(ID("ab", "c")))
}
