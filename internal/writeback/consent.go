package writeback

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/countersign/countersign/api/v1alpha1"
)

// AnyConsequences is the Request.Accepted that takes whatever consequences there are.
const AnyConsequences = "*"

// Digest names a set of consequences, in whatever order. The values of checksums and hashed names are left
// out: they move with every commit to what they are made from, and tell an approver nothing.
func Digest(consequences []v1.Consequence) string {
	var lines []string
	for _, c := range consequences {
		if c.Kind == v1.ConsequenceChecksum || c.Kind == v1.ConsequenceHashedName {
			c.Before, c.After = "", ""
		}
		lines = append(lines, fmt.Sprintf("%q", []string{string(c.Kind), c.Object.APIVersion, c.Object.String(), c.Path, c.Before, c.After}))
	}
	slices.Sort(lines)
	return fmt.Sprintf("sha256:%x", sha256.Sum256(fmt.Append(nil, lines)))
}

// Describe says a consequence in one line of plain text.
func Describe(c v1.Consequence) string {
	return strings.ReplaceAll(describe(c), "\n", `\n`) // A name or a key may hold a line break.
}

func describe(c v1.Consequence) string {
	switch c.Kind {
	case v1.ConsequenceAutomation:
		return fmt.Sprintf("%s: image automation no longer updates %s", c.Object, c.Path)
	case v1.ConsequenceChecksum:
		return fmt.Sprintf("%s: the checksum %s changes", c.Object, c.Path)
	default:
		return fmt.Sprintf("%s: %s goes from %s to %s", c.Object, c.Path, cmp.Or(c.Before, "unset"), cmp.Or(c.After, "unset"))
	}
}

// unconfirmed refuses an edit whose consequences the request does not accept, or returns nil.
func unconfirmed(result *Result, accepted string) error {
	if len(result.Consequences) == 0 || accepted == AnyConsequences || accepted == Digest(result.Consequences) {
		return nil
	}
	return &Refusal{Reason: "The edit has consequences that have not been accepted.", Diff: result.Diff, Consequences: result.Consequences}
}
