package standing

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/validation"
)

func TestAnyNameMakesALabelOfItsOwn(t *testing.T) {
	g, seen := NewWithT(t), map[string]bool{}
	long := strings.Repeat("a", 63)
	for _, name := range []string{"web", long, long + "a", long + "b", "system:web", "system-web", ":", "-", "ü", "a\nb", "web.", strings.Repeat("é", 200)} {
		value := labelValue(name)
		g.Expect(validation.IsValidLabelValue(value)).To(BeEmpty(), name)
		g.Expect(seen).NotTo(HaveKey(value), name)
		seen[value] = true
	}
	g.Expect(labelValue(long)).To(Equal(long))
	g.Expect(labelValue("system:web")).To(MatchRegexp(`^system-web-[0-9a-f]{10}$`))
}
