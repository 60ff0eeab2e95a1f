package gitops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
)

// Finder asks every tool about an object. The zero Finder finds no owner.
type Finder struct {
	Tools []Tool
}

// Assess says whether a GitOps tool will put the fields back. The object may be from before or after the write.
func (f Finder) Assess(ctx context.Context, live *unstructured.Unstructured, fields []v1.FieldChange) (v1.Ownership, error) {
	ownership, _, err := f.Examine(ctx, live, fields)
	return ownership, err
}

// Examine is Assess and Find in one reading. The owner is nil unless exactly one is confirmed.
func (f Finder) Examine(ctx context.Context, live *unstructured.Unstructured, fields []v1.FieldChange) (v1.Ownership, *Found, error) {
	claims, err := f.claims(ctx, live)
	if err != nil {
		return v1.Ownership{}, nil, err
	}
	if len(claims) == 0 {
		return v1.Ownership{Conflict: metav1.ConditionFalse, Reason: ReasonNotManaged, Message: "No GitOps tool manages this object."}, nil, nil
	}
	if refusal := doubt(claims); refusal != nil {
		return unknown(claims, refusal, fields), nil, nil
	}
	found := claims[0].Found
	if err := f.climb(ctx, found, nil); err != nil {
		return v1.Ownership{}, nil, err
	}
	return found.Assess(live, fields), found, nil
}

// Find returns the object's owner, or nil if nothing manages it. The error is a *Refusal if several
// owners claim the object or its owner cannot be confirmed.
func (f Finder) Find(ctx context.Context, live *unstructured.Unstructured) (*Found, error) {
	return f.find(ctx, live, nil)
}

func (f Finder) find(ctx context.Context, live *unstructured.Unstructured, below []*Found) (*Found, error) {
	claims, err := f.claims(ctx, live)
	if err != nil || len(claims) == 0 {
		return nil, err
	}
	if refusal := doubt(claims); refusal != nil {
		return nil, refusal
	}
	return claims[0].Found, f.climb(ctx, claims[0].Found, below)
}

// Load reads an owner by name, for when the target may be gone. It returns nil if the owner is gone.
func (f Finder) Load(ctx context.Context, ref v1.GitOpsOwner) (*Found, error) {
	for _, tool := range f.Tools {
		found, err := tool.Load(ctx, ref)
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", Name(ref), err)
		}
		if found != nil {
			return found, f.climb(ctx, found, nil)
		}
	}
	return nil, nil
}

// LoadHolder is Load for finding out what there is to remove. It returns nil only if the rule has gone with its owner:
// a generator keeps the rule, and gives it to the next owner of that name.
func (f Finder) LoadHolder(ctx context.Context, ref v1.GitOpsOwner, rule Rule) (*Found, error) {
	if found, err := f.Load(ctx, ref); err != nil || found != nil || rule.Generator == "" {
		return found, err
	}
	for _, tool := range f.Tools {
		generating, ok := tool.(Generating)
		if !ok {
			continue
		}
		found, err := generating.LoadFormer(ctx, ref, rule.Generator)
		if err != nil {
			return nil, fmt.Errorf("reading what generated %s: %w", Name(ref), err)
		}
		if found != nil {
			return found, f.climb(ctx, found, nil)
		}
	}
	return nil, nil
}

// LoadParent is Load for the parent that a rule has recorded.
func (f Finder) LoadParent(ctx context.Context, rule Rule) (*Found, error) {
	if !rule.ParentOnHub {
		return f.Load(ctx, *rule.Parent)
	}
	for _, tool := range f.Tools {
		if spoke, ok := tool.(Spoke); ok && spoke.HubFinder() != nil {
			return spoke.HubFinder().Load(ctx, *rule.Parent)
		}
	}
	return nil, nil
}

// Hold returns why writes to the object must wait, or "" if they may go on, and when to ask again.
func (f Finder) Hold(ctx context.Context, live *unstructured.Unstructured, now time.Time) (until time.Time, why string, err error) {
	claims, err := f.claims(ctx, live)
	for _, claim := range claims {
		if claim.Found == nil {
			continue
		}
		if until, why := claim.Found.Behaviour.Hold(now); why != "" {
			return until, why, nil
		}
	}
	return time.Time{}, "", err
}

// Surroundings returns what proving an edit of a source takes besides the owner: the objects that
// rendering needs, and the other owners, of any tool, that read the same repository.
func (f Finder) Surroundings(ctx context.Context, found *Found, source Source) (related, siblings []*unstructured.Unstructured, err error) {
	related = slices.Clone(found.Related)
	for _, tool := range f.Tools {
		owners, sources, err := tool.Users(ctx, source.URL)
		if err != nil {
			return nil, nil, fmt.Errorf("listing the other users of %s: %w", source.URL, err)
		}
		siblings, related = append(siblings, owners...), append(related, sources...)
	}
	return distinct(related, found.Object), distinct(siblings, found.Object), nil
}

// distinct drops repeated objects and the owner.
func distinct(objects []*unstructured.Unstructured, owner *unstructured.Unstructured) []*unstructured.Unstructured {
	seen := map[string]bool{identity(owner): true}
	return slices.DeleteFunc(objects, func(obj *unstructured.Unstructured) bool {
		repeated := seen[identity(obj)]
		seen[identity(obj)] = true
		return repeated
	})
}

// identity includes the UID because a hub may hold a namesake of a local object.
func identity(obj *unstructured.Unstructured) string {
	return RefOf(obj).String() + " " + string(obj.GetUID())
}

func (f Finder) claims(ctx context.Context, live *unstructured.Unstructured) ([]Claim, error) {
	if live == nil {
		return nil, nil
	}
	var all []Claim
	for _, tool := range f.Tools {
		claims, err := tool.Claims(ctx, live)
		if err != nil {
			return nil, fmt.Errorf("finding the GitOps owner of %s: %w", RefOf(live), err)
		}
		all = append(all, claims...)
	}
	return all, nil
}

// climb fills in what manages the owner. Below are the owners already passed: one that manages itself,
// as Flux's bootstrap does, is its own parent once, and there the chain ends.
func (f Finder) climb(ctx context.Context, found *Found, below []*Found) error {
	found.Remote = found.Hub != nil || (len(below) > 0 && below[len(below)-1].Remote)
	if slices.ContainsFunc(below, func(b *Found) bool { return identity(b.Object) == identity(found.Object) }) {
		return nil
	}
	if found.ParentDoubt != "" {
		return nil
	}
	if found.Hub != nil {
		f = *found.Hub
	}
	managed := found.Object
	if found.Generator != nil {
		managed = found.Generator
	}
	parent, err := f.find(ctx, managed, append(below, found))
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		found.ParentDoubt = refusal.Message
		return nil
	}
	if err != nil {
		return err
	}
	if parent == nil {
		if controller := metav1.GetControllerOf(managed); controller != nil {
			found.ParentDoubt = fmt.Sprintf("%s %s controls %s and may overwrite it.", controller.Kind, controller.Name, RefOf(managed))
		}
		return nil
	}
	found.adopt(parent)
	return nil
}

// adopt sets the parent. Where the owner installs a chart, its values are in its own manifest, so the parent's source is offered too.
func (f *Found) adopt(parent *Found) {
	f.Parent = parent
	if f.Generator != nil || !f.InlineValues {
		return
	}
	var inherited []Source
	for _, source := range parent.Sources {
		source.Inherited = true
		if !f.Settled {
			source.Commit = ""
		}
		inherited = append(inherited, source)
	}
	f.Sources = append(inherited, f.Sources...)
	f.Related = slices.Concat(f.Related, parent.Related, []*unstructured.Unstructured{parent.Object})
	f.Owner.RepoURL, f.Owner.Path, f.Owner.Revision = f.Sources[0].URL, f.Sources[0].Path, f.Sources[0].Commit
}

// doubt returns why the claims, of which there is at least one, do not settle on one owner.
func doubt(claims []Claim) *Refusal {
	first := claims[0]
	switch {
	case len(claims) > 1:
		var names, doubts []string
		for _, claim := range claims {
			if claim.Found != nil {
				claim.Named = claim.Found.Owner
			}
			names, doubts = append(names, Name(claim.Named)), append(doubts, claim.Doubt)
		}
		message := fmt.Sprintf("Several owners claim this object: %s. Settle which one manages it. %s", strings.Join(names, " and "), strings.Join(doubts, " "))
		return &Refusal{ReasonSeveralOwners, strings.Join(strings.Fields(message), " ")}
	case first.Denied:
		return &Refusal{ReasonUnconfirmed, first.Doubt}
	case first.Found == nil:
		return &Refusal{ReasonOwnerUnreadable, first.Doubt}
	}
	return nil
}

func unknown(claims []Claim, refusal *Refusal, fields []v1.FieldChange) v1.Ownership {
	ownership := v1.Ownership{Conflict: metav1.ConditionUnknown, Reason: refusal.Reason, Message: refusal.Message}
	if refusal.Reason == ReasonOwnerUnreadable {
		ownership.Owner = &claims[0].Named
	}
	for _, field := range fields {
		if !field.SideEffect {
			ownership.Fields = append(ownership.Fields, Unsure(field, "The owner is not known."))
		}
	}
	return ownership
}
