package target

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestWhomAChangeConcerns(t *testing.T) {
	g := NewWithT(t)
	after := func(change func(*metav1.ObjectMeta)) *sighting {
		seen := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
			UID: "first", Generation: 1, ManagedFields: []metav1.ManagedFieldsEntry{{Manager: "flux"}, {Manager: "operator", Subresource: "status"}},
		}}
		change(&seen.ObjectMeta)
		kept, err := toSighting(seen)
		g.Expect(err).NotTo(HaveOccurred())
		return kept.(*sighting)
	}
	before, now := after(func(*metav1.ObjectMeta) {}), metav1.Now()
	for _, c := range []struct {
		name   string
		change func(*metav1.ObjectMeta)
		want   Interest
	}{
		{"a label", func(m *metav1.ObjectMeta) { m.Labels = map[string]string{"a": "b"} }, Marks},
		{"a new object of the same name", func(m *metav1.ObjectMeta) { m.UID = "second" }, Marks},
		{"the spec", func(m *metav1.ObjectMeta) { m.Generation++ }, Content},
		{"a write that leaves no trace", func(m *metav1.ObjectMeta) { m.ResourceVersion = "2" }, Content},
		{"the status and the spec", func(m *metav1.ObjectMeta) { m.ManagedFields[0].Time, m.ManagedFields[1].Time = &now, &now }, Content},
		{"the status", func(m *metav1.ObjectMeta) { m.ResourceVersion, m.ManagedFields[1].Time = "2", &now }, Status},
	} {
		g.Expect(after(c.change).since(before)).To(Equal(c.want), c.name)
	}
}
