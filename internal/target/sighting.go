package target

import (
	"encoding/json"
	"hash/maphash"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var seed = maphash.MakeSeed()

// sighting is the little that an informer keeps of each object of a kind.
type sighting struct {
	metav1.PartialObjectMetadata

	// status sums up who wrote the status subresource and when, rest all other metadata, and marks a part of that.
	status, rest, marks uint64
}

func toSighting(object any) (any, error) {
	seen, ok := object.(*metav1.PartialObjectMetadata)
	if !ok {
		return object, nil
	}
	rest := seen.ObjectMeta
	rest.ResourceVersion, rest.ManagedFields = "", nil
	var status []metav1.ManagedFieldsEntry
	for _, entry := range seen.ManagedFields {
		if entry.Subresource == "status" {
			status = append(status, entry)
		} else {
			rest.ManagedFields = append(rest.ManagedFields, entry)
		}
	}
	statusText, err := json.Marshal(status)
	if err != nil {
		return nil, err
	}
	marksText, err := json.Marshal(metav1.ObjectMeta{UID: seen.UID, Labels: seen.Labels, Annotations: seen.Annotations, OwnerReferences: seen.OwnerReferences})
	if err != nil {
		return nil, err
	}
	restText, err := json.Marshal(rest)
	kept := &sighting{status: maphash.Bytes(seed, statusText), rest: maphash.Bytes(seed, restText), marks: maphash.Bytes(seed, marksText)}
	kept.Namespace, kept.Name, kept.ResourceVersion = seen.Namespace, seen.Name, seen.ResourceVersion
	return kept, err
}

// since returns the least Interest that a change concerns. It asks for evidence of a status write. An
// unchanged generation would not do, as some kinds, PriorityClass among them, never raise theirs.
func (s *sighting) since(earlier *sighting) Interest {
	switch {
	case s.marks != earlier.marks:
		return Marks
	case s.rest == earlier.rest && s.status != earlier.status:
		return Status
	}
	return Content
}
