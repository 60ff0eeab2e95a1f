package view

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// amount is a number or a quantity in JSON. Exponents are left out, as a large one is slow to work out.
var amount = regexp.MustCompile(`^"?\d{1,19}(\.\d{1,9})?([numkMGTPE]|[KMGTPE]i)?"?$`)

// Size is how much a number or a quantity changes.
type Size struct {
	// Words are such as "+25%", "−50%" or "×128". They are empty unless both values are amounts, and differ.
	Words string
	// Large is set if the amount at least doubles or halves.
	Large bool
}

// Size compares the values before and after.
func (d FieldDiff) Size() Size {
	before, was := amountOf(d.Before)
	after, is := amountOf(d.After)
	switch ratio := after / before; {
	case !was || !is || before == after:
		return Size{}
	case before == 0:
		return Size{"from zero", true}
	case ratio >= 3:
		return Size{"×" + strconv.FormatFloat(math.Round(ratio*10)/10, 'f', -1, 64), true}
	case math.Abs(ratio-1) < 0.01:
		return Size{Words: "under 1%"}
	case ratio > 1:
		return Size{fmt.Sprintf("+%.0f%%", (ratio-1)*100), ratio >= 2}
	case after > 0 && ratio < 0.01:
		return Size{"−99%", true} // Rounding would say that nothing is left.
	default:
		return Size{fmt.Sprintf("−%.0f%%", (1-ratio)*100), ratio <= 0.5}
	}
}

func amountOf(value string) (float64, bool) {
	if !amount.MatchString(value) {
		return 0, false
	}
	quantity, err := resource.ParseQuantity(strings.Trim(value, `"`))
	return quantity.AsApproximateFloat64(), err == nil
}

// Brief reports whether both values are there, and fit on a line together.
func (d FieldDiff) Brief() bool {
	return d.Before != "" && d.After != "" && d.Before != d.After && len(d.Before)+len(d.After) <= 60 && !strings.Contains(d.Before+d.After, `\`)
}
