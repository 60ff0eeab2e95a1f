package patch

import (
	"context"
	"slices"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
)

// claim is a path as a spec spells it. A simple selector says by which key and value its @ is picked.
type claim struct {
	segments   []string
	key, value string
}

// Overlap reports whether two specs for one target could set the same leaf, or a leaf and its parent.
// A malformed spec sets nothing.
func Overlap(a, b *v1alpha1.PatchSpec) bool {
	theirs := claims(b)
	return slices.ContainsFunc(claims(a), func(mine claim) bool { return slices.ContainsFunc(theirs, mine.overlaps) })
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
		all = append(all, claim{slices.Concat(o.list, []string{fieldpath.Selected}, o.below), o.selector.key, o.selector.value})
	}
	return all
}

func (c claim) overlaps(other claim) bool {
	for i := range min(len(c.segments), len(other.segments)) {
		switch mine, theirs := c.segments[i], other.segments[i]; {
		case mine == fieldpath.Selected && theirs == fieldpath.Selected:
			// Only two values of one key are sure to be different items.
			if c.key != "" && c.key == other.key && c.value != other.value {
				return false
			}
		case mine != theirs && mine != fieldpath.Selected && theirs != fieldpath.Selected:
			return false
		}
	}
	return true
}

// Holder is a spec, with what its patch has written and lost so far.
type Holder struct {
	Spec *v1alpha1.PatchSpec
	Record
}

// HolderOf returns a patch as it is stored.
func HolderOf(p v1alpha1.Patch) Holder {
	return Holder{Spec: p.GetSpec(), Record: RecordOf(p.GetStatus())}
}

// Apply runs the spec. An operation whose fields have all been ceded need not fit any more.
func (h Holder) Apply(ctx context.Context, live map[string]any) (*Change, error) {
	parsed, err := load(h.Spec)
	if err != nil {
		return nil, err
	}
	change, misfit := parsed.apply(ctx, live)
	if misfit == nil || len(h.Ceded) == 0 {
		return change, misfit
	}
	parsed.lenient = true
	if change, err = parsed.apply(ctx, live); err != nil || slices.ContainsFunc(h.Fields, func(f v1alpha1.FieldChange) bool {
		return !f.SideEffect && !slices.Contains(change.positions, fieldpath.Position(change.After, f.Exact()))
	}) {
		return nil, misfit
	}
	return change, nil
}

// Yield is Cede, and also gives up what a selector has come to match since the last write, which no field on record names.
func (h Holder) Yield(taken []v1alpha1.FieldChange, live map[string]any) Record {
	rest := h.Cede(taken, live)
	if len(h.Spec.JSONPatch) == 0 {
		return rest
	}
	claimed := Holder{h.Spec, rest}.positions(live)
	for _, t := range taken {
		theirs := fieldpath.Position(live, t.Exact())
		if !t.SideEffect && slices.ContainsFunc(claimed, func(mine string) bool { return fieldpath.Overlap(mine, theirs) }) {
			rest.Ceded = addCeded(rest.Ceded, t.Exact(), live)
		}
	}
	rest.Ceded = slices.Compact(slices.Sorted(slices.Values(rest.Ceded)))
	return rest
}

// Clashes reports whether two patches claim the same leaf of a target. Without the target, any two that could, do.
func (h Holder) Clashes(other Holder, live map[string]any) bool {
	if overlap := Overlap(h.Spec, other.Spec); !overlap || live == nil {
		return overlap
	}
	theirs := other.positions(live)
	return slices.ContainsFunc(h.positions(live), func(mine string) bool {
		return slices.ContainsFunc(theirs, func(position string) bool { return fieldpath.Overlap(mine, position) })
	})
}

// positions returns where the leaves are that the patch claims. One whose spec no longer fits still has those that it wrote.
func (h Holder) positions(live map[string]any) []string {
	var positions []string
	for _, f := range h.Fields {
		if !f.SideEffect {
			positions = append(positions, fieldpath.Position(live, f.Exact()))
		}
	}
	if change, err := h.Apply(context.Background(), live); err == nil {
		kept, _ := change.Keeping(h.Record)
		positions = append(positions, kept.positions...)
	}
	return positions
}
