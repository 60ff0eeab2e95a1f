package fleet

import (
	"crypto/ed25519"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/keys"
)

func pinOf(key ed25519.PrivateKey) keys.Public {
	public := key.Public().(ed25519.PublicKey)
	return keys.Public{keys.ID(public): public}
}

func TestADecisionIsSignedWholeForOneUseInOneCluster(t *testing.T) {
	g, key, now := NewWithT(t), ed25519.NewKeyFromSeed(newSeed()), time.Unix(2e9, 0).UTC()
	decision := approvals.Request{
		Cluster: "eu", Who: v1alpha1.Identity{Issuer: "https://id.example", Subject: "1", Username: "approver", Groups: []string{"sre"}},
		Channel: v1alpha1.ChannelWeb, Source: "s", Action: v1alpha1.ActionApply, Verdict: v1alpha1.VerdictApprove,
		Proposal: &v1alpha1.ProposalRef{Namespace: "agents", Name: "raise", UID: "1"}, Digest: "sha256:1", Changes: []approvals.Chosen{{Change: 2, Digest: "sha256:2"}},
		Reason: "an <outage>", BreakGlass: true, RevertAfter: "2h", MadeAt: now,
	}
	sealed, err := Seal(Message{Decision: &decision}, "eu", key, now)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(Open(sealed, "eu", pinOf(key), now.Add(Lifetime-time.Second))).To(HaveField("Decision", &decision))

	for i := range sealed.Spec.Message {
		edited, text := sealed.DeepCopy(), []byte(sealed.Spec.Message)
		text[i] ^= 1
		edited.Spec.Message = string(text)
		g.Expect(Open(edited, "eu", pinOf(key), now)).Error().To(MatchError(ContainSubstring("not signed")), "byte %d", i)
	}
	renamed, newer, misused := sealed.DeepCopy(), sealed.DeepCopy(), sealed.DeepCopy()
	renamed.Name += "a"
	newer.Spec.Message = strings.Replace(newer.Spec.Message, `"digest"`, `"onlyAtNight":true,"digest"`, 1)
	newer.Spec.Signature = keys.Sign(key, purposeMessage, []byte(newer.Spec.Message))
	misused.Spec.Signature = keys.Sign(key, "another purpose", []byte(misused.Spec.Message))
	g.Expect(Open(renamed, "eu", pinOf(key), now)).Error().To(MatchError(ContainSubstring("one use")))
	g.Expect(Open(newer, "eu", pinOf(key), now)).Error().To(MatchError(ContainSubstring("upgrade it")))
	g.Expect(Open(misused, "eu", pinOf(key), now)).Error().To(MatchError(ContainSubstring("not signed")))
	g.Expect(Open(sealed, "us", pinOf(key), now)).Error().To(MatchError(ContainSubstring(`for cluster "eu"`)))
	g.Expect(Open(sealed, "eu", nil, now)).Error().To(MatchError(ContainSubstring("fleet join")))
	g.Expect(Open(sealed, "eu", pinOf(ed25519.NewKeyFromSeed(newSeed())), now)).Error().To(MatchError(ContainSubstring("not signed")))
}

func TestAnEnvelopeIsKeptForAsLongAsItCouldBeAdmittedAgain(t *testing.T) {
	g, key, signed := NewWithT(t), ed25519.NewKeyFromSeed(newSeed()), time.Unix(2e9, 0)
	sealed, err := Seal(Message{}, "eu", key, signed)
	g.Expect(err).NotTo(HaveOccurred())
	var admitted []time.Time
	for now := signed.Add(-time.Hour); now.Before(signed.Add(time.Hour)); now = now.Add(5 * time.Second) {
		if _, err := Open(sealed, "eu", pinOf(key), now); err == nil {
			admitted = append(admitted, now)
		}
	}
	g.Expect(admitted).To(ContainElement(signed))
	g.Expect(admitted[len(admitted)-1].Sub(admitted[0])).To(BeNumerically("<=", Retention-time.Minute))
}

func TestAnOldKeySignsOnlyForAMemberThatPinsIt(t *testing.T) {
	g, first := NewWithT(t), ed25519.NewKeyFromSeed(newSeed())
	held := HubKeys{Signing: []ed25519.PrivateKey{first}}
	for range KeptKeys - 1 {
		held = held.Rotated()
		g.Expect(held.For(pinOf(first))).To(Equal(first))
		g.Expect(held.For(pinOf(held.Signing[0]))).To(And(Equal(held.Signing[0]), Not(Equal(first))))
	}
	g.Expect(held.Rotated().For(pinOf(first))).To(BeNil())
	g.Expect(held.For(nil)).To(BeNil())
}
