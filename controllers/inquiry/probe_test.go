package inquiry

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
)

func TestEachProbeGivesOneCheckInOrder(t *testing.T) {
	NewWithT(t).Expect(runProbes(t.Context(), []Probe{
		{Area: "OIDC", Subject: "The provider", Works: "answers", Mend: "Check the issuer.", Try: func(context.Context) error { return nil }},
		{Area: "Slack", Subject: "The token", Works: "works", Mend: "Replace it.", Try: func(context.Context) error { return errors.New(strings.Repeat("x", 600)) }},
		{Area: "GitHub", Subject: "It is not set up"},
		{Area: "Audit", Subject: "Packing", Advisory: true, Mend: "Turn it on.", Try: func(context.Context) error { return errors.New("it is off") }},
	})).To(Equal([]v1alpha1.Check{
		{Area: "OIDC", Result: v1alpha1.CheckOK, Message: "The provider answers"},
		{Area: "Slack", Result: v1alpha1.CheckFailed, Message: "The token: " + strings.Repeat("x", 500), Mend: "Replace it."},
		{Area: "GitHub", Result: v1alpha1.CheckOff, Message: "It is not set up"},
		{Area: "Audit", Result: v1alpha1.CheckWarning, Message: "Packing: it is off", Mend: "Turn it on."},
	}))
}

func TestAServiceThatHangsHoldsUpNoOther(t *testing.T) {
	reached := make(chan struct{})
	hanging := Probe{Area: "Slack", Try: func(ctx context.Context) error {
		select {
		case <-reached:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}}
	other := Probe{Area: "GitHub", Try: func(context.Context) error { close(reached); return nil }}
	checks := runProbes(t.Context(), append(slices.Repeat([]Probe{hanging}, 10*probesAtOnce), other))
	NewWithT(t).Expect(checks).To(HaveEach(HaveField("Result", v1alpha1.CheckOK)))
}

func TestAnUnstampedInquiryIsNotAnswered(t *testing.T) {
	NewWithT(t).Expect((&Reconciler{}).answer(t.Context(), &v1alpha1.Inquiry{Spec: v1alpha1.InquirySpec{Policies: true}})).Error().To(MatchError(ContainSubstring("not stamped with its asker")))
}
