package writeback

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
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
	}
	if min(len(c.Before), len(c.After)) > longValue {
		if changes := changedWords(c.Before, c.After); len(changes) < len(c.Before) {
			return fmt.Sprintf("%s: within %s, %s", c.Object, c.Path, changes)
		}
	}
	return fmt.Sprintf("%s: %s goes from %s to %s", c.Object, c.Path, cmp.Or(c.Before, "unset"), cmp.Or(c.After, "unset"))
}

// longValue is the length from which nobody finds a change by reading a value twice.
const longValue = 200

// piece matches a word of JSON text, or the space or line break after it.
var piece = regexp.MustCompile(`(?:[^ \\]|\\[^n])+| +|\\n`)

// changedWords names every difference between two long values, and nothing that they share.
func changedWords(before, after string) string {
	from, to := piece.FindAllString(before, -1), piece.FindAllString(after, -1)
	if len(from) != len(to) { // All from the first difference to the last is one change.
		for len(from) > 1 && len(to) > 1 && from[0] == to[0] {
			from, to = from[1:], to[1:]
		}
		for len(from) > 1 && len(to) > 1 && from[len(from)-1] == to[len(to)-1] {
			from, to = from[:len(from)-1], to[:len(to)-1]
		}
		from, to = []string{strings.Join(from, "")}, []string{strings.Join(to, "")}
	}
	var changes []string
	for i := range from {
		if from[i] != to[i] {
			changes = append(changes, fmt.Sprintf("‹%s› becomes ‹%s›", from[i], to[i]))
		}
	}
	return strings.Join(changes, ", ")
}

// unconfirmed refuses an edit whose consequences the request does not accept, or returns nil.
func unconfirmed(result *Result, accepted string) error {
	if len(result.Consequences) == 0 || accepted == AnyConsequences || accepted == Digest(result.Consequences) {
		return nil
	}
	return &Refusal{Reason: "The edit has consequences that have not been accepted.", Diff: result.Diff, Consequences: result.Consequences}
}
