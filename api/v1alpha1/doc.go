// Package v1alpha1 holds the types of the countersign.dev API group.
//
// Specs and grants are signed in their JSON form. A field added to one of them must therefore be
// omitted when empty and must have no CRD default, or stored signatures stop verifying.
//
// +kubebuilder:object:generate=true
// +groupName=countersign.dev
package v1alpha1
