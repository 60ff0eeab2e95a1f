package approvals

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
)

const anySegment = "*"

// among reports whether a user or one of their groups is in the list.
func among(subjects []v1alpha1.Subject, username string, groups []string) bool {
	return slices.ContainsFunc(subjects, func(s v1alpha1.Subject) bool {
		switch s.Kind {
		case rbacv1.UserKind:
			return s.Name == username
		case rbacv1.GroupKind:
			return slices.Contains(groups, s.Name)
		case rbacv1.ServiceAccountKind:
			return "system:serviceaccount:"+s.Namespace+":"+s.Name == username
		}
		return false
	})
}

// matchesObject reports whether a policy's target names the change's verb and object.
func matchesObject(target *v1alpha1.PolicyTarget, change Change) bool {
	ref := change.Target
	verb := slices.Contains(target.Verbs, change.Verb) || len(target.Verbs) == 0 && change.Verb == v1alpha1.VerbPatch
	// Any kind in any namespace is not meant to take in Nodes and ClusterRoleBindings.
	inScope := ref.Namespace != "" || len(target.Namespaces) == 0 || target.Kind != "*"
	return verb && inScope &&
		(target.Group == "*" || target.Group == ref.GroupVersionKind().Group) &&
		(target.Kind == "*" || target.Kind == ref.Kind) &&
		matchesName(target.Names, ref.Name) && matchesName(target.Namespaces, ref.Namespace)
}

func matchesName(patterns []string, name string) bool {
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool { return matchesStars(pattern, name) })
}

// matchesStars lets each * stand for any text. It compiles nothing, as a list asks for each of its rows.
func matchesStars(pattern, name string) bool {
	part, pattern, starred := strings.Cut(pattern, "*")
	if !starred {
		return part == name
	}
	name, found := strings.CutPrefix(name, part)
	for found {
		if part, pattern, starred = strings.Cut(pattern, "*"); !starred {
			return strings.HasSuffix(name, part)
		}
		_, name, found = strings.Cut(name, part)
	}
	return false
}

func patternSegments(pattern string) []string {
	return fieldpath.Split(strings.TrimSuffix(pattern, "/"))
}

func malformed(pattern string) bool { return !strings.HasPrefix(pattern, "/") }

// contains reports whether the field lies wholly inside the pattern. With tentative, a list item
// that is not known yet is given the benefit of the doubt.
func contains(pattern, path string, tentative bool) bool {
	want, have := patternSegments(pattern), fieldpath.Split(path)
	if malformed(pattern) || len(want) > len(have) {
		return false
	}
	return slices.EqualFunc(want, have[:len(want)], func(w, h string) bool {
		return w == anySegment || w == h || tentative && h == "@" && itemForm(w) != ""
	})
}

// touches reports whether writing the field may alter anything inside the pattern, as replacing a
// parent does. It errs towards yes, so that a strict policy cannot be stepped around.
func touches(pattern, path string) bool {
	if malformed(pattern) {
		return true
	}
	want, have := patternSegments(pattern), fieldpath.Split(path)
	shared := min(len(want), len(have))
	return slices.EqualFunc(want[:shared], have[:shared], func(w, h string) bool {
		// Two ways of naming a list item may well name the same one.
		return w == anySegment || w == h || itemForm(w) != "" && itemForm(h) != "" && itemForm(w) != itemForm(h)
	})
}

// itemForm returns how a segment names a list item: by index, by which key, or as unknown. It is
// empty for a segment that cannot name one.
func itemForm(segment string) string {
	key, _, keyed := strings.Cut(segment, "=")
	switch {
	case segment == "@":
		return segment
	case keyed && strings.HasPrefix(key, "["):
		return key
	case segment != "" && strings.Trim(segment, "0123456789") == "":
		return "index"
	}
	return ""
}
