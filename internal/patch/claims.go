package patch

import (
	"github.com/countersign/countersign/api/v1alpha1"
)

// claim is a path, and for a simple selector the one item of the list at that path.
type claim struct {
	segments   []string
	key, value string
}

// Overlap reports whether two specs for one target claim the same field, or a field and its parent.
// A malformed spec claims nothing.
func Overlap(a, b *v1alpha1.PatchSpec) bool {
	theirs := claims(b)
	for _, mine := range claims(a) {
		for _, other := range theirs {
			if mine.overlaps(other) {
				return true
			}
		}
	}
	return false
}

func claims(spec *v1alpha1.PatchSpec) []claim {
	parsed, err := load(spec)
	if err != nil {
		return nil
	}
	var all []claim
	for _, l := range parsed.leaves {
		all = append(all, claim{segments: l.segments})
	}
	for _, o := range parsed.operations {
		all = append(all, claim{o.list, o.selector.key, o.selector.value})
	}
	return all
}

func (c claim) overlaps(other claim) bool {
	for i := range min(len(c.segments), len(other.segments)) {
		if c.segments[i] != other.segments[i] {
			return false
		}
	}
	// Only two values of one key are sure to be different items.
	sameKey := len(c.segments) == len(other.segments) && c.key != "" && c.key == other.key
	return !sameKey || c.value == other.value
}
