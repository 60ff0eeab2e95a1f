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

	// status sums up who wrote the status subresource and when, and rest all other metadata.
	status, rest uint64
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
	restText, err := json.Marshal(rest)
	kept := &sighting{status: maphash.Bytes(seed, statusText), rest: maphash.Bytes(seed, restText)}
	kept.Namespace, kept.Name, kept.ResourceVersion = seen.Namespace, seen.Name, seen.ResourceVersion
	return kept, err
}

// onlyStatusSince asks for evidence of a status write. An unchanged generation would not do, as
// some kinds, PriorityClass among them, never raise theirs.
func (s *sighting) onlyStatusSince(earlier *sighting) bool {
	return s.rest == earlier.rest && s.status != earlier.status
}
