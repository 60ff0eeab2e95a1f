package audit

import (
	"testing"
	"time"

	"github.com/onsi/gomega"
)

func TestParseTime(t *testing.T) {
	g, now := gomega.NewWithT(t), time.Date(2026, 3, 31, 12, 0, 0, 0, time.UTC)
	for text, age := range map[string]time.Duration{"30d": 720 * time.Hour, "1d12h": 36 * time.Hour, "90m": 90 * time.Minute, "0d": 0, "2026-03-31": 12 * time.Hour} {
		g.Expect(ParseTime(text, now)).To(gomega.Equal(now.Add(-age)), text)
	}
	for _, text := range []string{"", "d", "-1d", "1.5d", "1d-1h", "1dd", "99999999d", "30", "yesterday"} {
		g.Expect(ParseTime(text, now)).Error().To(gomega.HaveOccurred(), text)
	}
}

func FuzzParseTime(f *testing.F) {
	f.Add("65535d2562047h")
	f.Fuzz(func(t *testing.T, text string) {
		now := time.Unix(1e9, 0)
		// Only a date can lie ahead.
		if parsed, err := ParseTime(text, now); err == nil && parsed.After(now) && (len(text) < len(time.DateOnly) || text[4] != '-') {
			t.Errorf("the age %q gives %s", text, parsed)
		}
	})
}
