package remedy

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/writeback"
)

// reading is one render of the target, compared with what was recorded.
type reading struct {
	revision string
	// recorded is the record as it should now be: a field enters it when its value is first known.
	recorded []v1.GitValue
	// changed are the fields whose value is neither the recorded one nor the patch's.
	changed []v1.GitValue
	// lacks is true if Git is seen not to declare the patch's change.
	lacks bool
	// arriving are the patch's leaves at which Git has the value of a newer patch, which is about to take them over.
	arriving []string
}

// readValues compares without an API server. What it finds changed may yet be another spelling, which normalised tells.
// newer are the changes of the patches that were approved to take fields over from this one.
func readValues(s *situation, source standing.Source, newer []writeback.Change, revision string, rendered *unstructured.Unstructured) reading {
	r, change := reading{revision: revision, arriving: s.arriving(newer, rendered)}, s.change()
	for _, field := range s.fields {
		recorded, wasKnown := source.Recorded(field)
		value, known := change.Declared(rendered, field)
		if known = known && !field.SideEffect; known && !wasKnown {
			recorded.Value = s.firstValue(field, value)
		}
		if recorded.Path, recorded.Pinned = field.Path, field.Pinned; known || wasKnown {
			r.recorded = append(r.recorded, recorded)
		}
		isValue := func(other string) bool {
			return writeback.Alike(field.Path, r.own(s, field, value), r.own(s, field, other))
		}
		if !known || slices.ContainsFunc(change.Wanted(field), isValue) {
			continue
		}
		r.lacks = true
		if same := recorded.Digest == "" && isValue(recorded.Value) || recorded.Digest == digestOf(value); !same {
			r.changed = append(r.changed, v1.GitValue{Path: field.Path, Pinned: field.Pinned, Value: value})
		}
	}
	return r
}

// own returns a value of a field without the parts that are newer patches' business.
func (r reading) own(s *situation, field v1.FieldChange, value string) string {
	return s.without(slices.Concat(cededBy(s.patch), r.arriving), field, value)
}

func (s *situation) arriving(newer []writeback.Change, rendered *unstructured.Unstructured) (paths []string) {
	for _, change := range newer {
		for _, theirs := range change.Fields {
			value, known := change.Declared(rendered, theirs)
			if !known || theirs.SideEffect || !slices.ContainsFunc(change.Wanted(theirs), func(wanted string) bool { return writeback.Alike(theirs.Path, value, wanted) }) {
				continue
			}
			for _, mine := range s.fields {
				if _, inside := s.below(mine, theirs.Path); inside {
					paths = append(paths, theirs.Path)
				} else if _, around := s.below(theirs, mine.Path); around {
					paths = append(paths, mine.Path)
				}
			}
		}
	}
	return paths
}

// firstValue returns what to record for a field that renders to a value. A render may be newer than the approval, even
// that of the basis: a chart's inline values come from the owner as it is now. That shows where the owner had written
// what the approvers saw, and has since written this instead.
func (s *situation) firstValue(field v1.FieldChange, rendered string) string {
	live := fieldpath.Lookup(s.live.Object, field.Exact())
	owners := gitops.ByTool(field.Managers) && !slices.Contains(field.Managers, v1.FieldManager)
	if owners && live != field.Before && live != field.After && live != "" && writeback.Alike(field.Path, rendered, live) {
		return field.Before
	}
	return rendered
}

// earlier returns the recorded values of the changed fields, as far as they were kept.
func (r reading) earlier() []v1.GitValue {
	return slices.DeleteFunc(slices.Clone(r.recorded), func(recorded v1.GitValue) bool {
		return recorded.Digest != "" || !slices.ContainsFunc(r.changed, func(value v1.GitValue) bool { return value.Path == recorded.Path })
	})
}

// normalised drops the changes that make no difference to the API server. now and earlier hold, by path, what it
// stores for the changed values and for the recorded ones. A new spelling of a recorded value takes its place.
func (r reading) normalised(s *situation, now, earlier map[string]string) reading {
	r.recorded = slices.Clone(r.recorded)
	r.changed = slices.DeleteFunc(slices.Clone(r.changed), func(value v1.GitValue) bool {
		field := s.fields[slices.IndexFunc(s.fields, func(field v1.FieldChange) bool { return field.Path == value.Path })]
		stored, known := now[value.Path]
		storedAs := func(other string) bool { return known && r.own(s, field, stored) == r.own(s, field, other) }
		if was, alsoKnown := earlier[value.Path]; alsoKnown && storedAs(was) {
			r.recorded[slices.IndexFunc(r.recorded, func(recorded v1.GitValue) bool { return recorded.Path == value.Path })] = value
			return true
		}
		return storedAs(field.After)
	})
	return r
}
