package remedy

import (
	"slices"
	"strings"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/standing"
)

// cededBy returns the leaves that newer patches have taken from a patch's present spec.
func cededBy(patch v1.Patch) []string {
	if !standing.Applied(patch) {
		return nil
	}
	return patch.GetStatus().Ceded
}

// outdated reports whether a remedy was drawn up with fields that its patch has lost since.
func outdated(patch v1.Patch, remedy v1.Remedy) bool {
	return remedy.Ceded != cededDigest(patch)
}

func cededDigest(patch v1.Patch) string {
	if len(cededBy(patch)) == 0 {
		return ""
	}
	return digestOf(strings.Join(cededBy(patch), "\n"))
}

// below returns the rest of a path inside a field of the target, and whether it lies there.
func (s *situation) below(field v1.FieldChange, path string) (rest []string, inside bool) {
	if !fieldpath.Within(fieldpath.Position(s.live.Object, path), fieldpath.Position(s.live.Object, field.Exact())) {
		return nil, false
	}
	return fieldpath.Split(path)[len(fieldpath.Split(field.Path)):], true
}

// without returns a value of a field, less the parts at some paths of the target.
func (s *situation) without(paths []string, field v1.FieldChange, value string) string {
	for _, path := range paths {
		if rest, inside := s.below(field, path); inside {
			left, _ := fieldpath.Put(fieldpath.Decode(value), rest, nil) // Removing what is not there changes nothing.
			value = fieldpath.Encode(left)
		}
	}
	return value
}

// checkWhole refuses a remedy for one of the fields at some paths, if a newer patch holds a part of it.
// Git and ignore rules take such a field, which is a list that was replaced, as a whole or not at all.
func (s *situation) checkWhole(paths []string) error {
	for _, field := range s.fields {
		for _, lost := range cededBy(s.patch) {
			if _, inside := s.below(field, lost); inside && !field.SideEffect && slices.Contains(paths, field.Path) {
				return fault.Refuse("The patch sets %s as a whole, and a newer patch has taken %s over. Propose what is still wanted of it as single fields.", field.Path, lost)
			}
		}
	}
	return nil
}

// keepsRule reports whether a patch still holds one of a rule's fields, and has given up the others only to newer patches.
func keepsRule(patch v1.Patch, rule v1.IgnoreRule) bool {
	held := func(path string) bool {
		return slices.ContainsFunc(changeOf(patch), func(field v1.FieldChange) bool { return field.Path == path })
	}
	// A ceded path may name its list items by other keys.
	letGo := func(path string) bool {
		return !held(path) && !slices.ContainsFunc(cededBy(patch), func(lost string) bool { return fieldpath.Alike(lost, path) })
	}
	return slices.ContainsFunc(rule.Paths, held) && !slices.ContainsFunc(rule.Paths, letGo)
}
