package v1alpha1

import (
	"slices"
	"testing"
	"time"
)

func TestOnlyAnEndIsFinal(t *testing.T) {
	for phase, want := range map[Phase]bool{
		"": false, PhasePending: false, PhaseAwaitingApproval: false, PhaseApproved: false,
		PhaseApplied: true, PhaseFailed: true, PhaseRejected: true, PhaseExpired: true, PhaseRefused: true, PhaseSuperseded: true,
	} {
		if phase.Final() != want {
			t.Errorf("Phase(%q).Final() is not %t", phase, want)
		}
	}
}

func TestAnUnsetDurationTakesTheFallback(t *testing.T) {
	for text, want := range map[Duration]time.Duration{"": time.Hour, "1d": time.Hour, "90s": 90 * time.Second, "0s": 0} {
		if got := text.Or(time.Hour); got != want {
			t.Errorf("%q is %s, want %s", text, got, want)
		}
	}
}

func TestAPersonIsAnIssuerAndASubject(t *testing.T) {
	person := Identity{Issuer: "https://a.example.com", Subject: "1", Username: "old"}
	if !person.Is(Identity{Issuer: person.Issuer, Subject: "1", Username: "new"}) {
		t.Error("a new user name made another person")
	}
	for _, other := range []Identity{{Issuer: person.Issuer, Subject: "2", Username: "old"}, {Issuer: "https://b.example.com", Subject: "1", Username: "old"}} {
		if person.Is(other) {
			t.Errorf("%+v is taken for %+v", other, person)
		}
	}
}

func TestAnUnknownConsequenceNeedsAPolicy(t *testing.T) {
	free := []ConsequenceKind{ConsequenceChecksum, ConsequenceVersionLabel, ConsequenceHashedName}
	for _, kind := range append([]ConsequenceKind{ConsequenceAutomation, ConsequenceField, "Later", ""}, free...) {
		if want := !slices.Contains(free, kind); (Consequence{Kind: kind}).NeedsPolicy() != want {
			t.Errorf("NeedsPolicy of %q is not %t", kind, want)
		}
	}
}

func TestOnlyAMergeBringsASuccessor(t *testing.T) {
	edit := &GitEdit{Successor: &ObjectRef{Kind: "ConfigMap", Name: "settings-b"}}
	if got := (&Remedy{State: RemedyMerged, Edit: edit}).Successor(); got != edit.Successor {
		t.Errorf("after the merge, the successor is %v", got)
	}
	for _, remedy := range []*Remedy{nil, {State: RemedyMerged}, {State: RemedyOpen, Edit: edit}} {
		if got := remedy.Successor(); got != nil {
			t.Errorf("%+v has the successor %v", remedy, got)
		}
	}
}

func TestAPatchReachesOnlyItsOwnScope(t *testing.T) {
	for namespace, want := range map[string]string{"": "ClusterObjectPatch p changes Dial d", "shop": "ObjectPatch shop/p changes Dial shop/d"} {
		patch := NewPatch(namespace)
		patch.SetNamespace(namespace)
		patch.SetName("p")
		patch.GetSpec().TargetRef = TargetRef{Kind: "Dial", Name: "d"}
		if got := patch.Ref().String() + " changes " + patch.Target().String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
