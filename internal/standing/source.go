package standing

import (
	"cmp"
	"slices"

	"github.com/countersign/countersign/api/v1alpha1"
)

// Source is what a status says of Git for the grant that its patch has now. The parts that it lacks are empty.
type Source struct {
	Watch  v1alpha1.SourceWatch
	Record v1alpha1.SourceRecord

	ignored   []string
	contested bool
}

// SourceOf reads a patch's stored status.
func SourceOf(p v1alpha1.Patch) Source { return SourceIn(p, GitOps(p)) }

// SourceIn reads a GitOps status that is about to become the patch's.
func SourceIn(p v1alpha1.Patch, state *v1alpha1.GitOpsStatus) Source {
	if !Granted(p) {
		return Source{}
	}
	s, grant := Source{contested: state.Contested}, p.GetStatus().Grant
	if state.Watch != nil && state.Watch.Grant == grant.Digest {
		s.Watch = *state.Watch
	}
	if state.Source != nil && state.Source.Grant == grant.Digest {
		s.Record = *state.Source
	}
	if change := s.Record.Change; change != nil && !change.Stopped {
		s.Record.Change = stillHeld(p, *change)
	}
	for _, field := range state.Fields {
		// No rule helps a change that reaches the cluster only through Git.
		if field.Ignored && !GitOnly(grant) {
			s.ignored = append(s.ignored, field.Path)
		}
	}
	return s
}

// Ignores reports whether an ignore rule, whoever made it, keeps Git's value out of a field.
func (s Source) Ignores(path string) bool { return slices.Contains(s.ignored, path) }

// Stopped reports whether a change in Git has stopped the patch.
func (s Source) Stopped() bool { return s.Record.Change != nil && s.Record.Change.Stopped }

// Unreached reports whether the change that stopped the patch is in a commit that the owner shows no sign of having.
func (s Source) Unreached() bool {
	return s.Stopped() && s.Watch.Readable && s.Watch.Revision != "" && s.Watch.Revision != s.Record.Change.Revision && !s.Moved() && s.Watch.Overwritten == ""
}

// Followed reports whether Git is read for the patch. It is not for fields that the owner shows no sign of declaring.
func (s Source) Followed() bool {
	return s.Watch.Readable && !s.Stopped() && (s.contested || s.Watch.Overwritten != "" || len(s.ignored) > 0)
}

// Moved reports whether the owner has left the last revision that Git's values are known for, or were approved at.
func (s Source) Moved() bool {
	return s.Watch.Revision != "" && s.Watch.Revision != cmp.Or(s.Record.Examined, s.Watch.Basis)
}

// Exposed reports whether a change in Git that an ignore rule kept out has lost that rule, and has yet to stop the patch.
func (s Source) Exposed() bool {
	return s.Followed() && s.Record.Change != nil &&
		slices.ContainsFunc(s.Record.Change.Values, func(value v1alpha1.GitValue) bool { return !s.Ignores(value.Path) })
}

// Recorded returns Git's value of a field at the approval, if that is known.
func (s Source) Recorded(field v1alpha1.FieldChange) (v1alpha1.GitValue, bool) {
	for _, value := range s.Record.Values {
		if cmp.Or(value.Pinned, value.Path) == field.Exact() || value.Pinned == "" && value.Path == field.Path {
			return value, true
		}
	}
	return v1alpha1.GitValue{}, false
}

// stillHeld returns a change without the fields that newer patches have taken over since, or nil if none is left.
func stillHeld(p v1alpha1.Patch, change v1alpha1.SourceChange) *v1alpha1.SourceChange {
	change.Values = slices.DeleteFunc(slices.Clone(change.Values), func(value v1alpha1.GitValue) bool {
		return slices.Contains(p.GetStatus().Ceded, cmp.Or(value.Pinned, value.Path))
	})
	if len(change.Values) == 0 {
		return nil
	}
	return &change
}
