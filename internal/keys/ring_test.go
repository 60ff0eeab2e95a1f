package keys

import (
	"bytes"
	"crypto/ed25519"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/countersign/countersign/api/v1alpha1"
)

// rotated returns a Ring that holds a new key and the given ones, as it does once a Successor is stored.
func rotated(g Gomega, kept Public) (*Ring, Public) {
	ring := Open(nil, "countersign")
	next, err := ring.successor(&corev1.Secret{}, kept)
	g.Expect(err).NotTo(HaveOccurred())
	set, err := ring.hold(next.secret)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(ID(set.private.Public().(ed25519.PublicKey))).To(Equal(next.ID))
	return ring, set.public
}

func TestASignatureHoldsOnlyForItsPayloadPurposeAndKey(t *testing.T) {
	g, payload := NewWithT(t), []byte("payload")
	ring, public := rotated(g, nil)
	signature, err := ring.Sign(t.Context(), "test", payload)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(ring.Verify(t.Context(), "test", payload, signature)).To(Succeed())
	g.Expect(ring.Verify(t.Context(), "test", []byte("other"), signature)).To(MatchError(ErrInvalid))
	g.Expect(ring.Verify(t.Context(), "other", payload, signature)).To(MatchError(ErrInvalid))
	g.Expect(ring.Verify(t.Context(), "testp", payload[1:], signature)).To(MatchError(ErrInvalid))
	// The last digit has four bits that stand for nothing.
	padded := []byte(signature.Value)
	padded[len(padded)-3]++
	for _, wrong := range []v1alpha1.Signature{{}, {KeyID: signature.KeyID, Value: string(padded)}, {KeyID: "unknown", Value: signature.Value}, {KeyID: signature.KeyID, Value: "not base64"}} {
		g.Expect(public.Verify("test", payload, wrong)).To(MatchError(ErrInvalid))
	}
	_, later := rotated(g, public)
	g.Expect(later.Verify("test", payload, signature)).To(Succeed())
}

func TestADamagedKeyIsDropped(t *testing.T) {
	g := NewWithT(t)
	ring, _ := rotated(g, nil)
	g.Expect(ring.hold(&corev1.Secret{Data: map[string][]byte{privateEntry: []byte("short")}})).Error().To(MatchError(ErrMissing))
	g.Expect(ring.held.Load()).To(BeNil())
}

func TestPEMReadsBackAsPeopleSaveIt(t *testing.T) {
	g := NewWithT(t)
	_, first := rotated(g, nil)
	_, public := rotated(g, first)
	text, err := public.PEM()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(bytes.Count(text, []byte("\n"))).To(Equal(8), "an id and a three-line block for each key, and no private key")
	g.Expect(ParsePEM(text)).To(And(Equal(public), HaveLen(2)))
	g.Expect(ParsePEM(bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n")))).To(Equal(public))
	g.Expect(ParsePEM(text[:len(text)-30])).Error().To(MatchError("a PEM block is damaged"))
	g.Expect(ParsePEM(nil)).Error().To(MatchError(ContainSubstring("no public key")))
	g.Expect(ParsePEM([]byte("-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"))).Error().To(MatchError("PEM block 1 is not an Ed25519 public key"))
}
