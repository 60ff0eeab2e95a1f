package clip_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/internal/text/clip"
)

func TestTextIsCutBetweenCharacters(t *testing.T) {
	g := NewWithT(t)
	g.Expect(clip.Text("café", 5)).To(Equal("café"))
	g.Expect(clip.Text("café", 4)).To(Equal("caf… (cut short)"))
	g.Expect(clip.Commit("0123456789abcdef")).To(Equal("0123456789ab"))
	g.Expect(clip.Commit("")).To(BeEmpty())
}
