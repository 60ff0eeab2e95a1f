package fault_test

import (
	"errors"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/gitops"
)

func TestEachErrorHasItsKind(t *testing.T) {
	for name, c := range map[string]struct {
		err              error
		refused, lasting bool
	}{
		"none":                 {nil, false, false},
		"a broken connection":  {errors.New("connection reset"), false, false},
		"an outage":            {apierrors.NewServiceUnavailable("down"), false, false},
		"a failed clone":       {&forge.Failure{Message: "502"}, false, false},
		"an obstacle":          {fault.Obstacle("no token"), false, true},
		"a bad request":        {apierrors.NewBadRequest("no"), false, true},
		"a wrapped refusal":    {fmt.Errorf("proving: %w", fault.Refuse("no")), true, true},
		"an owner's refusal":   {&gitops.Refusal{Message: "no"}, true, true},
		"the policies' answer": {approvals.Refuse(approvals.ReasonPolicyNotMet, "no"), true, true},
	} {
		g := NewWithT(t)
		g.Expect(fault.Refused(c.err)).To(Equal(c.refused), name)
		g.Expect(fault.Lasting(c.err)).To(Equal(c.lasting), name)
		g.Expect(fault.Passing(c.err) != nil).To(Equal(c.err != nil && !c.lasting), name)
		g.Expect(fault.ByHand(fault.WithDiff(c.err, "+x"))).To(Equal(map[bool]string{true: "+x"}[c.refused]), name)
	}
}

func TestASentenceIsOneLineWithOneFullStop(t *testing.T) {
	NewWithT(t).Expect(fault.Sentence(errors.New("no\n  room."))).To(Equal("no room."))
	NewWithT(t).Expect(fault.Sentence(errors.New("no room"))).To(Equal("no room."))
}
