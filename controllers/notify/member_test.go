package notify

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/test/states"
)

func TestWhatEndedBeforeAJoinGetsACardOnlyWhenItNeedsAPerson(t *testing.T) {
	ended := time.Unix(2e9, 0)
	for name, quiet := range map[string]bool{"applied": true, "rejected": true, "out of repairs": false, "hold about to end": false} {
		s := states.Named(name)
		p := s.Proposal.DeepCopy()
		p.Status.FinishedAt, p.Status.Notifications = new(metav1.NewTime(ended)), nil
		if oldNews(p, s.Patches, ended) != quiet {
			t.Errorf("%s: want quiet to be %t", name, quiet)
		}
		if oldNews(p, s.Patches, ended.Add(-time.Second)) || oldNews(p, s.Patches, time.Time{}) {
			t.Errorf("%s: it ended after the join, or in a single installation, and gets no card", name)
		}
	}
}
