package gitops

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/target"
)

// ByTool reports whether one of the field managers is a GitOps tool's. Argo CD writes under several names.
func ByTool(managers []string) bool {
	return slices.ContainsFunc(managers, func(manager string) bool {
		return strings.HasPrefix(manager, "argocd") || slices.Contains(slices.Collect(maps.Values(applyManagers)), manager)
	})
}

// Overwritten returns a digest of the values that the owner has written over an applied patch, and that are no plain
// self-heal, or "". They are the first sign of a new commit: Flux reports one only after it has applied it and found
// it healthy. Nobody owns a field that was removed or fell back to its default, so that counts as the owner's doing.
func Overwritten(fields []v1.FieldChange, source standing.Source, live *unstructured.Unstructured) string {
	var found []string
	for _, field := range fields {
		value := fieldpath.Lookup(live.Object, field.Exact())
		recorded, known := source.Recorded(field)
		if field.SideEffect || value == field.After || value == field.Before || source.Ignores(field.Path) || known && recorded.Digest == "" && value == recorded.Value {
			continue
		}
		if managers := target.OwnersOf(live).Managers(fieldpath.Position(live.Object, field.Exact())); len(managers) == 0 || ByTool(managers) {
			found = append(found, field.Exact(), value)
		}
	}
	if found == nil {
		return ""
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256(fmt.Appendf(nil, "%q", found)))
}
