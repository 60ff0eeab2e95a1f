package beside_test

import (
	"errors"
	"testing"

	"github.com/countersign/countersign/internal/beside"
)

func TestAReadRunsOnceAndBeforeAnyoneWaits(t *testing.T) {
	ran := make(chan struct{}, 2)
	await := beside.Start(func() (int, error) {
		ran <- struct{}{}
		return 7, nil
	})
	<-ran
	for range 2 {
		if got, err := await(); got != 7 || err != nil || len(ran) > 0 {
			t.Fatalf("got %d, %v after %d more reads", got, err, len(ran))
		}
	}
}

func TestEachReportsTheFirstItemThoughALaterOneFailsSooner(t *testing.T) {
	errs := []error{nil, errors.New("second"), errors.New("third")}
	third := make(chan struct{})
	err := beside.Each([]int{0, 1, 2}, func(i int) error {
		if i == 2 {
			defer close(third)
		} else {
			<-third
		}
		return errs[i]
	})
	if !errors.Is(err, errs[1]) {
		t.Fatalf("got %v", err)
	}
}
