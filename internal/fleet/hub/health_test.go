package hub

import (
	"crypto/ed25519"
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/fleet"
	"github.com/countersign/countersign/internal/keys"
)

func TestWhenAMemberIsServed(t *testing.T) {
	g, now := NewWithT(t), time.Unix(2e9, 0)
	held := fleet.HubKeys{Signing: []ed25519.PrivateKey{ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))}}
	sound := fleet.Profile{Cluster: "eu", Role: fleet.RoleMember, Elects: true, HubKey: keys.Public{keys.ID(held.Newest()): held.Newest()}}
	single, unpinned, alone := sound, sound, sound
	single.Role, unpinned.HubKey, alone.Elects = "", nil, false
	behind := now.Add(-50 * time.Second)
	beat := pulse{}.after(behind, now)
	g.Expect(judge("eu", sound, held, beat, now)).To(Succeed())
	g.Expect(judge("us", sound, held, beat, now)).To(MatchError(ContainSubstring(`calls itself "eu"`)))
	g.Expect(judge("eu", single, held, beat, now)).To(MatchError(ContainSubstring("--fleet-role=member")))
	g.Expect(judge("eu", unpinned, held, beat, now)).To(MatchError(errUnpinned))

	later := now.Add(silence + time.Second)
	g.Expect(judge("eu", sound, held, beat.after(behind, later), later)).To(MatchError(ContainSubstring("no server")), "reading the same Lease again is no renewal")
	g.Expect(judge("eu", sound, held, beat.after(behind.Add(time.Second), later), later)).To(Succeed())
	g.Expect(judge("eu", sound, held, pulse{}.after(now.Add(-time.Hour), now), now)).NotTo(Succeed(), "a hub that has just started")
	g.Expect(judge("eu", alone, held, pulse{}, now)).To(Succeed())
}

func TestOnlyAStoredDecisionIsReportedAsCounted(t *testing.T) {
	g := NewWithT(t)
	g.Expect(outcome("eu", &v1alpha1.EnvelopeStatus{Done: true, Quorum: true, Message: "Approved."}, nil)).To(Equal(approvals.Result{Message: "Cluster eu: Approved.", Quorum: true}))
	g.Expect(outcome("eu", &v1alpha1.EnvelopeStatus{Done: true, Refusal: &v1alpha1.InquiryRefusal{Reason: "Stale", Message: "No."}}, nil)).Error().
		To(MatchError(&approvals.Refusal{Reason: "Stale", Message: "Cluster eu: No."}))
	unconfirmed := func(words string) OmegaMatcher {
		return And(BeAssignableToTypeOf(&approvals.Unconfirmed{}), MatchError(ContainSubstring(words)))
	}
	g.Expect(outcome("eu", nil, notTaken{errUnpinned})).Error().To(unconfirmed("nothing was counted"))
	g.Expect(outcome("eu", nil, errors.New("timeout"))).Error().To(unconfirmed("has not said whether"))
	g.Expect(outcome("eu", &v1alpha1.EnvelopeStatus{Message: "Approved.", Quorum: true}, nil)).Error().To(unconfirmed("has not said whether"))
}
