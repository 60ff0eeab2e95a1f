package web

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestDistance(t *testing.T) {
	for ahead, want := range map[time.Duration]string{
		-5 * time.Second: "just now", 5 * time.Second: "within a minute", -time.Minute: "1 minute ago",
		119 * time.Minute: "in 119 minutes", 47 * time.Hour: "in 47 hours", -72 * time.Hour: "3 days ago",
	} {
		NewWithT(t).Expect(distance(ahead)).To(Equal(want))
	}
}

func TestProseMakesTimesReadableAndLeavesValuesAlone(t *testing.T) {
	NewWithT(t).Expect(prose(`<b> is "2020-03-02T09:00:00Z" until 2020-03-02T10:00:00Z, not at 2020-13-02T10:00:00Z.`)).To(BeEquivalentTo(
		`&lt;b&gt; is &#34;2020-03-02T09:00:00Z&#34; until <time class="clock" datetime="2020-03-02T10:00:00Z">2 Mar 2020, 10:00 UTC</time>, not at 2020-13-02T10:00:00Z.`))
}
