package patch

import (
	"context"
	"slices"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
)

// Overlap reports whether two specs for one target could set the same leaf, or a leaf and its parent.
// A malformed spec sets nothing.
func Overlap(a, b *v1alpha1.PatchSpec) bool { return overlap(claims(a), claims(b)) }

func overlap(ours, theirs [][]string) bool {
	return slices.ContainsFunc(ours, func(mine []string) bool {
		return slices.ContainsFunc(theirs, func(other []string) bool {
			shared := min(len(mine), len(other))
			return slices.EqualFunc(mine[:shared], other[:shared], mayBeOne)
		})
	})
}

// claims returns the paths that a spec sets, with each item named as well as the spec tells.
func claims(spec *v1alpha1.PatchSpec) (all [][]string) {
	parsed, err := load(spec)
	if err != nil {
		return nil
	}
	for _, s := range parsed.settings() {
		if !s.ifNew {
			all = append(all, s.claim())
		}
	}
	return all
}

// mayBeOne reports whether two segments could name the same thing. Only two values of one key are sure to be different items.
func mayBeOne(a, b string) bool {
	keyA, _, keyedA := fieldpath.ItemKey(a)
	keyB, _, keyedB := fieldpath.ItemKey(b)
	return a == b || a == fieldpath.Selected || b == fieldpath.Selected || (keyedA || keyedB) && keyA != keyB
}

// Holder is a spec, with what its patch has written and lost so far.
type Holder struct {
	Spec *v1alpha1.PatchSpec
	Record
	// Whole are fields that stay whole, where the spec alone would name only leaves in them. Those on record do so too.
	Whole []v1alpha1.FieldChange
}

// HolderOf returns a patch as it is stored.
func HolderOf(p v1alpha1.Patch) Holder {
	return Holder{Spec: p.GetSpec(), Record: RecordOf(p.GetStatus())}
}

// Apply runs the spec. Once it has been written, it adds no list item but those that it added then.
// An operation whose fields have all been ceded need not fit any more.
func (h Holder) Apply(ctx context.Context, live map[string]any) (*Change, error) {
	parsed, err := load(h.Spec)
	if err != nil {
		return nil, err
	}
	parsed.holder = h
	change, misfit := parsed.apply(ctx, live)
	if misfit == nil || len(h.Ceded) == 0 {
		return change, misfit
	}
	parsed.lenient = true
	if change, err = parsed.apply(ctx, live); err != nil || slices.ContainsFunc(h.Fields, func(f v1alpha1.FieldChange) bool {
		return !f.SideEffect && !slices.ContainsFunc(change.positions, isAt(f, change.After))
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
	claimed := Holder{Spec: h.Spec, Record: rest}.positions(live)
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
	if could := overlap(h.claims(), other.claims()); !could || live == nil {
		return could
	}
	theirs := other.positions(live)
	return slices.ContainsFunc(h.positions(live), func(mine string) bool {
		return slices.ContainsFunc(theirs, func(position string) bool { return fieldpath.Overlap(mine, position) })
	})
}

// claims has the fields on record too, since an item that was added is claimed as a whole.
func (h Holder) claims() [][]string {
	all := claims(h.Spec)
	for _, f := range h.Fields {
		if !f.SideEffect {
			all = append(all, fieldpath.Split(f.Path))
		}
	}
	return all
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
		for _, f := range kept.Fields {
			positions = append(positions, fieldpath.Position(live, f.Path))
		}
	}
	return positions
}
