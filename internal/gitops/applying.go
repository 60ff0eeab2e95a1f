package gitops

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
)

// ServerSideManager returns the field manager under which an owner applies an object on the server side. It is empty
// if the object shows no such apply: the owner then sends three-way merge patches.
func ServerSideManager(live *unstructured.Unstructured, owner v1.GitOpsOwner) string {
	manager := applyManagers[owner.Kind]
	if !(Applier{Managers: []string{manager}}).appliesServerSide(live) {
		return ""
	}
	return manager
}
