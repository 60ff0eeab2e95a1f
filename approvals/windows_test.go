package approvals

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
)

func withWindows(windows ...v1alpha1.Window) *Coverage {
	p := policy("p")
	p.Spec.Windows = windows
	return &Coverage{policies: []v1alpha1.ApprovalPolicy{policy("open"), p}}
}

func TestWindows(t *testing.T) {
	berlin := func(kind, schedule string, duration v1alpha1.Duration) v1alpha1.Window {
		return v1alpha1.Window{Kind: kind, Schedule: schedule, Duration: duration, TimeZone: "Europe/Berlin"}
	}
	night, small, office := berlin("deny", "0 21 * * *", "10h"), berlin("deny", "30 2 * * *", "20m"), berlin("allow", "0 9 * * 1-5", "8h")
	for _, c := range []struct {
		name       string
		windows    []v1alpha1.Window
		now, until string // until is empty where writes are allowed
	}{
		{"before the start", []v1alpha1.Window{night}, "2027-01-11T19:59:59Z", ""},
		{"at the start", []v1alpha1.Window{night}, "2027-01-11T20:00:00Z", "2027-01-12T06:00:00Z"},
		{"past midnight", []v1alpha1.Window{night}, "2027-01-12T05:59:59Z", "2027-01-12T06:00:00Z"},
		{"at the end", []v1alpha1.Window{night}, "2027-01-12T06:00:00Z", ""},
		{"in summer time", []v1alpha1.Window{night}, "2027-07-12T19:00:00Z", "2027-07-13T05:00:00Z"},
		{"across the spring change", []v1alpha1.Window{night}, "2027-03-28T05:30:00Z", "2027-03-28T06:00:00Z"},
		{"a start in the spring gap", []v1alpha1.Window{small}, "2027-03-28T01:35:00Z", "2027-03-28T01:50:00Z"},
		{"the first autumn 02:30", []v1alpha1.Window{small}, "2027-10-31T00:35:00Z", "2027-10-31T00:50:00Z"},
		{"between the autumn starts", []v1alpha1.Window{small}, "2027-10-31T01:00:00Z", ""},
		{"the second autumn 02:30", []v1alpha1.Window{small}, "2027-10-31T01:35:00Z", "2027-10-31T01:50:00Z"},
		{"inside an allow window", []v1alpha1.Window{office}, "2027-01-11T10:00:00Z", ""},
		{"a weekend", []v1alpha1.Window{office}, "2027-01-09T10:00:00Z", "2027-01-11T08:00:00Z"},
		{"either allow window", []v1alpha1.Window{office, berlin("allow", "0 10 * * 6", "2h")}, "2027-01-09T10:00:00Z", ""},
		{"deny beats allow", []v1alpha1.Window{office, berlin("deny", "0 11 * * *", "1h")}, "2027-01-11T10:30:00Z", "2027-01-11T11:00:00Z"},
		{"a leap day", []v1alpha1.Window{{Kind: "allow", Schedule: "0 0 29 2 *", Duration: "24h"}}, "2027-01-11T10:00:00Z", "2028-02-29T00:00:00Z"},
	} {
		t.Run(c.name, func(t *testing.T) {
			g := NewWithT(t)
			now, err := time.Parse(time.RFC3339, c.now)
			g.Expect(err).NotTo(HaveOccurred())
			closed, until, why := withWindows(c.windows...).Closed(now)
			g.Expect(closed).To(Equal(c.until != ""), why)
			if closed {
				g.Expect(until.UTC().Format(time.RFC3339)).To(Equal(c.until))
				g.Expect(why).To(ContainSubstring("ApprovalPolicy p"))
			}
		})
	}
}

func TestAWindowThatCannotBeReadBlocksWrites(t *testing.T) {
	for cause, window := range map[string]v1alpha1.Window{
		"never comes":           {Kind: "deny", Schedule: "0 0 30 2 *", Duration: "1h"},
		"put the zone":          {Kind: "deny", Schedule: "TZ=UTC", Duration: "1h"},
		"five cron fields":      {Kind: "deny", Schedule: "@every 1h", Duration: "1h"},
		"not a cron expression": {Kind: "deny", Schedule: "0 21 * *", Duration: "1h"},
		"Europe/Atlantis":       {Kind: "deny", Schedule: "0 21 * * *", Duration: "1h", TimeZone: "Europe/Atlantis"},
		`"Local"`:               {Kind: "deny", Schedule: "0 21 * * *", Duration: "1h", TimeZone: "Local"},
	} {
		closed, _, why := withWindows(window).Closed(time.Now())
		NewWithT(t).Expect(closed).To(BeTrue(), cause)
		NewWithT(t).Expect(why).To(And(ContainSubstring("spec.windows[0]"), ContainSubstring(cause)))
	}
}
