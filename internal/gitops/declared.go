package gitops

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/target"
)

// Applier is how a tool writes objects, and so what traces tell which fields Git declares.
type Applier struct {
	// Managers are the tool's field managers.
	Managers []string
	// ClientSide is set if the tool may use client-side apply, which records the manifest in an annotation.
	ClientSide bool
}

const (
	declared   = "Git declares this field."
	undeclared = "Git does not declare this field."
)

func adopted(field v1.FieldChange) v1.FieldVerdict {
	verdict := Stays(field, "Git already declares this value.")
	verdict.Adopted = true
	return verdict
}

// Judge says whether applying Git's manifest again would undo a change. It knows no rules or schedules.
func (a Applier) Judge(live *unstructured.Unstructured, field v1.FieldChange) v1.FieldVerdict {
	if manifest := a.lastApplied(live); manifest != nil {
		return judgeByManifest(live, manifest, field)
	}
	if a.held(field) || slices.ContainsFunc(live.GetManagedFields(), a.wrote) {
		return a.judgeByManagers(live, field)
	}
	// The tool has left no trace, so what was there is taken to have come from Git.
	if field.Before != "" {
		return Reverts(field, declared)
	}
	return Stays(field, undeclared)
}

// Declares reports whether the tool is seen to set a field, now or before one of our writes.
func (a Applier) Declares(live *unstructured.Unstructured, field v1.FieldChange) bool {
	return a.held(field) || a.among(target.OwnersOf(live).Managers(field.Path))
}

func (a Applier) held(field v1.FieldChange) bool {
	return a.among(field.Managers) || a.among(field.Rivals)
}

func (a Applier) among(managers []string) bool {
	return slices.ContainsFunc(managers, func(manager string) bool { return slices.Contains(a.Managers, manager) })
}

func (a Applier) wrote(entry metav1.ManagedFieldsEntry) bool {
	return entry.Subresource == "" && slices.Contains(a.Managers, entry.Manager)
}

func (a Applier) applied(entry metav1.ManagedFieldsEntry) bool {
	return a.wrote(entry) && entry.Operation == metav1.ManagedFieldsOperationApply
}

func (a Applier) appliesServerSide(live *unstructured.Unstructured) bool {
	return slices.ContainsFunc(live.GetManagedFields(), a.applied)
}

// lastApplied returns the recorded manifest, unless server-side apply has taken over and left it stale.
func (a Applier) lastApplied(live *unstructured.Unstructured) map[string]any {
	var manifest map[string]any
	if !a.ClientSide || a.appliesServerSide(live) || kjson.Unmarshal([]byte(live.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), &manifest) != nil {
		return nil
	}
	return manifest
}

func judgeByManifest(live *unstructured.Unstructured, manifest map[string]any, field v1.FieldChange) v1.FieldVerdict {
	switch fieldpath.Lookup(manifest, field.Path) {
	case "":
	case field.After:
		return adopted(field)
	default:
		return Reverts(field, declared)
	}
	steps := Steps(live, field.Path)
	for i, step := range steps {
		if list := Prefix(steps[:i]); step.Item && !step.Merged && field.After != "" && fieldpath.Lookup(manifest, list) != "" {
			return Reverts(field, inWhole(list))
		}
	}
	return Stays(field, undeclared)
}

func inWhole(parent string) string {
	return fmt.Sprintf("Git declares %s, which is written as a whole.", parent)
}

func (a Applier) judgeByManagers(live *unstructured.Unstructured, field v1.FieldChange) v1.FieldVerdict {
	owners, steps := target.OwnersOf(live), Steps(live, field.Path)
	holds := a.among(owners.Managers(field.Path))
	whole := writtenWhole(live, steps)
	switch {
	case whole < 0 && a.declaresEmptyParent(live, steps):
		return Stays(field, undeclared)
	// Under a hold, the tool comes to own a value that it never sent.
	case holds && a.appliesServerSide(live) && fieldpath.Lookup(live.Object, v1.PathHeld) == "" && fieldpath.Lookup(live.Object, field.Path) == field.After:
		return adopted(field)
	case holds || a.held(field):
		return Reverts(field, declared)
	case slices.Equal(field.Managers, []string{v1.FieldManager}):
		return Unsure(field, "An earlier patch took this field over, so the object no longer shows whether Git declares it.")
	case slices.ContainsFunc(field.Managers, func(manager string) bool { return strings.HasPrefix(manager, "kubectl") }):
		return Unsure(field, "Someone set this field with kubectl, so the object no longer shows whether Git declares it.")
	case whole < 0 || field.Before != "" || field.After == "":
		return Stays(field, undeclared)
	}
	// The field is new, inside something that has one owner as a whole: the tool before our write, and us after it.
	parent := Prefix(steps[:whole])
	managers := owners.Managers(parent)
	ours := slices.Contains(managers, v1.FieldManager)
	switch {
	case a.among(managers) || (ours && steps[whole].Item):
		return Reverts(field, inWhole(parent))
	case ours && hasSiblings(live, steps[:whole]):
		return Unsure(field, fmt.Sprintf("The patch took %s over as a whole, so the object no longer shows whether Git declares it.", parent))
	}
	return Stays(field, undeclared)
}

func hasSiblings(live *unstructured.Unstructured, parent []Step) bool {
	var members map[string]json.RawMessage
	return json.Unmarshal([]byte(fieldpath.Lookup(live.Object, Prefix(parent))), &members) == nil && len(members) > 1
}

// writtenWhole returns the first step that enters a list or object that server-side apply does not merge, or -1.
func writtenWhole(live *unstructured.Unstructured, steps []Step) int {
	builtIn := BuiltIn(live)
	for i := 1; i < len(steps); i++ {
		var whole bool
		switch parent := steps[i-1].Segment; {
		case steps[i].Item && builtIn:
			whole = !steps[i].Merged
		case builtIn:
			whole = parent == "selector" || strings.HasSuffix(parent, "Selector") || strings.HasSuffix(parent, "Ref")
		default:
			// Only the ownership shows a custom resource's schema: nobody owns the parts of what is atomic.
			whole = (steps[i].Item && steps[i].Key == "") ||
				(childless(live.GetManagedFields(), steps[:i]) && fieldpath.Lookup(live.Object, Prefix(steps[:i])) != "{}")
		}
		if whole {
			return i
		}
	}
	return -1
}

// declaresEmptyParent reports whether the tool applies a parent as {}, so that all below it is a default or someone else's.
// Other writes, and custom resources, leave the same trace when their last field is taken over.
func (a Applier) declaresEmptyParent(live *unstructured.Unstructured, steps []Step) bool {
	own := slices.DeleteFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return !a.applied(entry) })
	for i := 1; i < len(steps) && BuiltIn(live); i++ {
		if childless(own, steps[:i]) {
			return true
		}
	}
	return false
}

// childless reports whether some entry owns the member at the steps, and none owns anything in it.
func childless(entries []metav1.ManagedFieldsEntry, steps []Step) bool {
	type fieldSet map[string]fieldSet
	owned := false
	for _, entry := range entries {
		var set fieldSet
		if raw, err := json.Marshal(entry.FieldsV1); err != nil || json.Unmarshal(raw, &set) != nil {
			continue
		}
		for _, step := range steps {
			set = set["f:"+step.Segment]
		}
		if len(set) > 0 {
			return false
		}
		owned = owned || set != nil
	}
	return owned
}
