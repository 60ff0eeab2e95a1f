package target

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/countersign/countersign/api/v1alpha1"
)

func object(g Gomega, text string) *unstructured.Unstructured {
	parsed := &unstructured.Unstructured{}
	g.Expect(yaml.Unmarshal([]byte(text), parsed)).To(Succeed())
	return parsed
}

// shared has an atomic selector, a keyed list, and a field that two managers own.
const shared = `
apiVersion: example.com/v1
kind: Widget
metadata:
  name: web
  managedFields:
  - manager: flux
    time: "2025-01-01T00:00:00Z"
    fieldsV1: {"f:spec": {"f:selector": {}, "f:size": {}, "f:containers": {'k:{"name":"app"}': {".": {}, "f:name": {}}, 'k:{"name":"proxy"}': {"f:image": {}}}}}
  - manager: keda-operator
    subresource: scale
    time: "2025-01-02T00:00:00Z"
    fieldsV1: {"f:spec": {"f:replicas": {}}}
  - manager: ` + v1alpha1.FieldManager + `
    time: "2025-01-03T00:00:00Z"
    fieldsV1: {"f:spec": {"f:size": {}, "f:containers": {'k:{"name":"app"}': {".": {}, "f:image": {}}}}}
  - manager: operator
    subresource: status
    time: "2025-01-04T00:00:00Z"
    fieldsV1: {"f:status": {}}
spec:
  replicas: 2
  size: large
  defaulted: true
  selector: {app: web}
  containers: [{name: proxy, image: "proxy:1"}, {name: app, image: "web:2"}]
`

const appImage = "/spec/containers/[name=app]/image"

func TestManagersOfAField(t *testing.T) {
	g := NewWithT(t)
	owners := OwnersOf(object(g, shared))
	for path, want := range map[string][]string{
		"/spec/size":                          {v1alpha1.FieldManager, "flux"},
		appImage:                              {v1alpha1.FieldManager},
		"/spec/containers/[name=proxy]/image": {"flux"},
		"/spec/selector/app":                  {"flux"},
		"/spec/selector/absent":               nil,
		"/spec/defaulted":                     nil,
	} {
		g.Expect(owners.Managers(path)).To(Equal(want), path)
	}
	g.Expect(owners.LastWriter()).To(Equal("keda-operator"), "neither Countersign nor a writer of the status")
}

func TestReleaseGivesUpOnlyOurOwnPaths(t *testing.T) {
	g := NewWithT(t)
	live := object(g, shared)
	g.Expect(Release(live, []string{"/spec/replicas", "/spec/defaulted"})).To(BeNil())

	released, err := Release(live, []string{appImage})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(released.GetManagedFields()[2].FieldsV1.MarshalJSON()).To(MatchJSON(`{"f:spec":{"f:size":{}}}`))

	released, err = Release(live, []string{appImage, "/spec/size"})
	g.Expect(err).NotTo(HaveOccurred())
	before := live.GetManagedFields()
	g.Expect(released.GetManagedFields()).To(Equal([]metav1.ManagedFieldsEntry{before[0], before[1], before[3]}))
	g.Expect(live).To(Equal(object(g, shared)))

	live.SetManagedFields(before[2:3])
	released, err = Release(live, []string{appImage, "/spec/size"})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(released.GetManagedFields()).To(Equal([]metav1.ManagedFieldsEntry{{}}), "an empty list would mean no change")
}

func TestOnlyAnAutoscalersScaleCounts(t *testing.T) {
	g := NewWithT(t)
	live, fields := object(g, shared), []v1alpha1.FieldChange{{Path: replicas}, {Path: "/spec/size"}}
	g.Expect(Client{}.Autoscaled(t.Context(), live, fields)).To(Equal(map[string]string{replicas: "KEDA"}))

	managed := live.GetManagedFields()
	managed[1].Manager = "kubectl"
	live.SetManagedFields(managed)
	g.Expect(Client{}.Autoscaled(t.Context(), live, fields)).To(BeEmpty())
}
