package installation

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestOnlyANewInstallationIsOnUnasked(t *testing.T) {
	g := NewWithT(t)
	for _, c := range []struct {
		text               string
		origin             Origin
		enabled, undecided bool
	}{
		{"auto", New, true, false},
		{"auto", Upgraded, false, true},
		{"auto", "", false, true},
		{"on", Upgraded, true, false},
		{"true", Upgraded, true, false},
		{"off", New, false, false},
		{"false", Upgraded, false, false},
	} {
		var s Setting
		g.Expect(s.Set(c.text)).To(Succeed())
		g.Expect([]bool{s.Enabled(c.origin), s.Undecided(c.origin)}).To(Equal([]bool{c.enabled, c.undecided}), "%+v", c)
	}
	g.Expect(new(Setting).String()).To(Equal("auto"))
	g.Expect(new(Setting).Set("yes")).To(MatchError("it must be auto, on or off"))
}
