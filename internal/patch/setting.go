package patch

import (
	"slices"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
)

// setting is a field that a spec sets, as far as that can be told without its target.
type setting struct {
	segments []string
	value    any
	// picked is the name of the item that a simple selector stands for.
	picked string
	// partial is set if the target has a say in the value, and ifNew for an item that is one field only if it is added.
	partial, ifNew bool
}

func (p *program) settings() (all []setting) {
	for _, l := range p.leaves {
		all = append(all, setting{segments: l.segments, value: l.value})
	}
	if p.strategic != nil {
		all = append(all, p.strategic.settings(nil)...)
	}
	for _, o := range p.operations {
		s := setting{segments: slices.Clone(o.below), value: o.value}
		if o.selector != nil {
			s.segments = slices.Concat(o.list, []string{fieldpath.Selected}, o.below)
			if o.selector.key != "" {
				s.picked = "[" + o.selector.key + "=" + o.selector.value + "]"
			}
		}
		// Right below a selected item, the dash is a member.
		if n := len(s.segments) - 1; o.op == v1alpha1.OpAdd && s.segments[n] == end && len(o.below) > 1 {
			s.segments[n] = fieldpath.Selected
		}
		all = append(all, s)
	}
	return all
}

func (m *mapping) settings(at []string) (all []setting) {
	if m.replace || m.retain != nil {
		return []setting{{segments: at, value: m.alone(), partial: !m.replace}}
	}
	for _, member := range m.members {
		here := extend(at, member.name)
		switch {
		case member.mapping != nil:
			all = append(all, member.mapping.settings(here)...)
		case member.items == nil:
			all = append(all, setting{segments: here, value: member.value, partial: member.set})
		}
		for _, item := range member.items {
			here := extend(here, item.name)
			if item.remove {
				all = append(all, setting{segments: here})
				continue
			}
			if !item.replace && item.retain == nil {
				all = append(all, setting{segments: here, value: item.alone(), ifNew: true})
			}
			all = append(all, item.settings(here)...)
		}
	}
	if len(m.members) == 0 {
		return []setting{{segments: at, value: map[string]any{}}}
	}
	return all
}

// field gives an item no name but its own. Which other key people see depends on the rest of its list.
func (s setting) field() v1alpha1.FieldChange {
	segments := slices.Clone(s.segments)
	for i, segment := range segments {
		if key, _, keyed := fieldpath.ItemKey(segment); keyed && key != "name" {
			segments[i] = fieldpath.Selected
		}
	}
	return v1alpha1.FieldChange{Path: fieldpath.Join(segments...), After: fieldpath.Encode(s.value)}
}

func (s setting) claim() []string {
	if s.picked == "" {
		return s.segments
	}
	segments := slices.Clone(s.segments)
	segments[slices.Index(segments, fieldpath.Selected)] = s.picked
	return segments
}
