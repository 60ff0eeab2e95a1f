package main

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/internal/installation"
)

func TestDoctorAdvisesTheDeletionOnlyWhereNobodyHasChosen(t *testing.T) {
	g := NewWithT(t)
	auto, off := &retentionPart{after: time.Hour}, &retentionPart{deletion: installation.Off}
	g.Expect(auto.probe(installation.New).Try(t.Context())).To(Succeed())
	advice := auto.probe(installation.Upgraded)
	g.Expect(advice.Try(t.Context())).To(MatchError(ContainSubstring("kept for ever")))
	g.Expect(advice).To(And(HaveField("Advisory", true), HaveField("Mend", ContainSubstring("--delete-retired-patches=on"))))
	g.Expect(off.probe(installation.Upgraded).Try).To(BeNil())
	g.Expect(off.check()).To(MatchError(ContainSubstring("at least 1s")))
}
