package hold_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/hold"
)

func TestAHoldsLengthIsSpeltWithoutTrailingZeros(t *testing.T) {
	for limit, want := range map[time.Duration]v1alpha1.Duration{
		0: "72h", 10 * time.Hour: "10h", 70 * time.Minute: "1h10m", 10 * time.Minute: "10m", 90 * time.Second: "1m30s", 10 * time.Second: "10s",
	} {
		NewWithT(t).Expect(hold.Length(limit)).To(Equal(want))
	}
}
