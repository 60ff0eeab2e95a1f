package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"

	"github.com/countersign/countersign/api/v1alpha1"
)

// object takes any status, so that what `kubectl get -o yaml` printed can be proposed again.
type object[Spec any] struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	Spec            *Spec             `json:"spec"`
	Status          json.RawMessage   `json:"status"`
}

func decodeObject[Spec any](raw json.RawMessage) (*object[Spec], error) {
	var o object[Spec]
	if err := Decode(raw, &o); err != nil {
		return nil, err
	}
	if o.Spec == nil {
		return nil, fmt.Errorf("the %s has no spec", o.Kind)
	}
	return &o, nil
}

func convert(raw json.RawMessage, namespace string) (Document, error) {
	var kind metav1.TypeMeta
	if err := kjson.UnmarshalCaseSensitivePreserveInts(raw, &kind); err != nil || kind.APIVersion == "" || kind.Kind == "" {
		return Document{}, errors.New("a document must be an object with apiVersion and kind")
	}
	document, ours := Document{Kind: kind.Kind}, v1alpha1.GroupVersion.String()
	isPatch := kind.Kind == v1alpha1.KindObjectPatch || kind.Kind == v1alpha1.KindClusterObjectPatch
	var err error
	switch {
	case kind.Kind == v1alpha1.KindProposal && kind.APIVersion == ours:
		document.Proposal, err = fromProposal(raw)
	case isPatch && (kind.APIVersion == ours || kind.APIVersion == kubexVersion):
		document.Proposal, err = fromPatch(raw, namespace)
	default:
		err = fmt.Errorf("%q of %q is not a Proposal, ObjectPatch or ClusterObjectPatch of %s, or a patch of %s; to create an object, list it under a Proposal's spec.objects",
			kind.Kind, kind.APIVersion, ours, kubexVersion)
	}
	return document, err
}

func fromProposal(raw json.RawMessage) (*v1alpha1.Proposal, error) {
	o, err := decodeObject[v1alpha1.ProposalSpec](raw)
	if err != nil {
		return nil, err
	}
	p := newProposal(o.Metadata, o.Spec.Asked())
	p.Name, p.GenerateName, p.Namespace = o.Metadata.Name, o.Metadata.GenerateName, o.Metadata.Namespace
	return p, nil
}

func fromPatch(raw json.RawMessage, namespace string) (*v1alpha1.Proposal, error) {
	o, err := decodeObject[v1alpha1.PatchSpec](raw)
	if err != nil {
		return nil, err
	}
	// The patch that a Proposal makes has no annotation of the proposer's, so it would be applied in spite of the pause.
	for _, key := range []string{v1alpha1.AnnotationPauseUntil, v1alpha1.AnnotationKubexPauseUntil} {
		if _, paused := o.Metadata.Annotations[key]; paused {
			return nil, fmt.Errorf("a Proposal cannot carry the annotation %s: remove it, and pause the target instead", key)
		}
	}
	change := v1alpha1.ProposedPatch{PatchSpec: *o.Spec}
	if o.Kind == v1alpha1.KindObjectPatch {
		if change.Namespace = cmp.Or(o.Metadata.Namespace, namespace); change.Namespace == "" {
			return nil, errors.New("an ObjectPatch needs metadata.namespace")
		}
	}
	p := newProposal(o.Metadata, v1alpha1.ProposalSpec{Title: "Patch " + change.Target().String(), Patches: []v1alpha1.ProposedPatch{change}})
	// A Proposal is immutable, so each edit of the patch needs a new name.
	if p.GenerateName = o.Metadata.GenerateName; o.Metadata.Name != "" {
		p.GenerateName = o.Metadata.Name + "-"
	}
	return p, nil
}

func newProposal(metadata metav1.ObjectMeta, spec v1alpha1.ProposalSpec) *v1alpha1.Proposal {
	maps.DeleteFunc(metadata.Annotations, func(key, _ string) bool {
		return key == corev1.LastAppliedConfigAnnotation || key == v1alpha1.AnnotationKubexApplyPatch || strings.HasPrefix(key, v1alpha1.GroupVersion.Group+"/")
	})
	return &v1alpha1.Proposal{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.KindProposal},
		ObjectMeta: metav1.ObjectMeta{Labels: metadata.Labels, Annotations: metadata.Annotations},
		Spec:       spec,
	}
}

// wrongType speaks of the file's types, not of Go's.
func wrongType(wrong *json.UnmarshalTypeError) error {
	wanted := "a whole number"
	switch wrong.Type.Kind() {
	case reflect.String:
		wanted = "text (put it in quotes)"
	case reflect.Bool:
		wanted = "true or false"
	case reflect.Slice:
		wanted = "a list"
	case reflect.Struct, reflect.Map:
		wanted = "an object"
	}
	return fmt.Errorf("%s must be %s, not %s", cmp.Or(strings.ReplaceAll(wrong.Field, "PatchSpec.", ""), "the value"), wanted, wrong.Value)
}
