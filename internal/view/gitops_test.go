package view

import (
	"testing"

	. "github.com/onsi/gomega"

	v1 "github.com/countersign/countersign/api/v1alpha1"
)

func TestAPullRequestThatWasNeverOpenedIsNotCalledMerged(t *testing.T) {
	g := NewWithT(t)
	g.Expect(RemedyState(&v1.Remedy{State: v1.RemedyMerged})).To(Equal("Not needed"))
	g.Expect(RemedyState(&v1.Remedy{State: v1.RemedyMerged, URL: "https://git.example/shop/pull/7"})).To(Equal("Merged"))
}
