package why

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/gitops"
)

func TestWhatWasWrittenComesBeforeWhatWasApprovedOrAsked(t *testing.T) {
	g := NewWithT(t)
	live := &unstructured.Unstructured{Object: map[string]any{"data": map[string]any{"size": "small"}}}
	p := &v1.ObjectPatch{Spec: v1.PatchSpec{Patch: &runtime.RawExtension{Raw: []byte(`{"data":{"size":"large"}}`)}}}
	g.Expect(changesOf(p, live)).To(Equal([]v1.FieldChange{{Path: "/data/size", Before: `"small"`, After: `"large"`}}))
	p.Status.Grant = &v1.Grant{}
	p.Status.Grant.Fields = []v1.FieldChange{{Path: "/data/approved"}}
	g.Expect(changesOf(p, live)).To(Equal([]v1.FieldChange{{Path: "/data/approved"}}))
	p.Status.Undo = []v1.FieldChange{{Path: "/data/defaulted", SideEffect: true}, {Path: "/data/written"}}
	g.Expect(changesOf(p, live)).To(Equal([]v1.FieldChange{{Path: "/data/written"}}))
}

func TestAPullRequestGoesToTheFirstSourceThatTakesOne(t *testing.T) {
	g := NewWithT(t)
	offer := func(sources ...gitops.Source) Remedy {
		found := &gitops.Found{}
		found.Sources = sources
		return pullRequest(found)
	}
	chart := gitops.Source{Refusal: "It is a chart."}
	g.Expect(offer(chart)).To(Equal(Remedy{v1.RemedyPullRequest, false, "It is a chart."}))
	g.Expect(offer(chart, gitops.Source{URL: "deploy", Branch: "live"})).To(Equal(Remedy{v1.RemedyPullRequest, true, "To branch live of deploy, if the edit can be proven."}))
	g.Expect(offer(gitops.Source{URL: "deploy"}).Message).To(HavePrefix("To the default branch of deploy,"))
}
