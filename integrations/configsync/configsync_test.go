package configsync_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/integrations/configsync"
	"github.com/countersign/countersign/internal/gitops"
	. "github.com/countersign/countersign/test/standins/gitops"
)

const (
	managed = "/metadata/annotations/configmanagement.gke.io~1managed"
	manager = "/metadata/annotations/configsync.gke.io~1manager"
	id      = "/metadata/annotations/configsync.gke.io~1resource-id"
)

var tier = []v1.FieldChange{{Path: Tier, Before: `"bronze"`, After: `"gold"`}}

func web(pairs ...string) *unstructured.Unstructured {
	return Object(Deployment, append([]string{managed, "enabled", manager, "':root'", id, "apps_deployment_shop_web"}, pairs...)...)
}

func sync(pairs ...string) *unstructured.Unstructured {
	return Object(`{apiVersion: configsync.gke.io/v1beta1, kind: RootSync, metadata: {name: root-sync, namespace: config-management-system},
spec: {git: {repo: "https://git.example.com/org/apps", dir: /prod/}}, status: {lastSyncedCommit: abc}}`, pairs...)
}

func finder(cluster ...*unstructured.Unstructured) gitops.Finder {
	return gitops.Finder{Tools: []gitops.Tool{&configsync.Tool{Cluster: gitops.Fixed(cluster)}}}
}

func TestVerdicts(t *testing.T) {
	f := finder(sync(), sync("/metadata/name", "extra"), sync("/kind", "RepoSync", "/metadata", "{name: repo-sync, namespace: shop}"))
	for _, c := range []struct {
		pairs   []string
		reverts metav1.ConditionStatus
		says    string
	}{
		{nil, "True", "RootSync config-management-system/root-sync"},
		{[]string{manager, "':root_extra'"}, "True", "RootSync config-management-system/extra"},
		{[]string{manager, "shop"}, "True", "RepoSync shop/repo-sync"},
		{[]string{manager, "shop_gone"}, "Unknown", "RepoSync shop/gone"},
		{[]string{"/apiVersion", "v1", "/kind", "Namespace", "/metadata/namespace", "", id, "_namespace_web"}, "True", "at once"},
		{[]string{"/metadata/name", "copy"}, "False", "No GitOps tool"},
		{[]string{managed, "disabled"}, "False", "No GitOps tool"},
		{[]string{"/metadata/annotations/client.lifecycle.config.k8s.io~1mutation", "ignore"}, "False", "never updates"},
	} {
		got, err := f.Assess(t.Context(), web(c.pairs...), tier)
		if err != nil || got.Conflict != c.reverts || !strings.Contains(got.Message, c.says) {
			t.Errorf("%v: got %s %q (%v), want %s with %q", c.pairs, got.Conflict, got.Message, err, c.reverts, c.says)
		}
	}
}

func TestRemedies(t *testing.T) {
	g := NewWithT(t)
	find := func(pairs ...string) *gitops.Found {
		found, err := finder(sync(pairs...)).Find(t.Context(), web())
		g.Expect(err).NotTo(HaveOccurred())
		return found
	}
	g.Expect(find().Sources).To(ConsistOf(gitops.Source{URL: "https://git.example.com/org/apps", Branch: "master", Path: "prod", Commit: "abc"}))
	g.Expect(find("/spec/git/revision", "next").Sources[0].Branch).To(Equal("next"))
	g.Expect(find("/spec/git/revision", "v1.0.0").Sources[0].Refusal).To(ContainSubstring("pinned"))
	g.Expect(find("/spec/sourceType", "oci").Sources[0].Refusal).To(ContainSubstring("OCI"))
	_, err := find().Ignore(web(), tier, nil)
	g.Expect(err).To(MatchError(ContainSubstring("no field-level ignore rule")))

	other := sync("/metadata/name", "other", "/spec/git/repo", "git@git.example.com:org/apps.git")
	_, siblings, err := finder(sync(), other).Surroundings(t.Context(), find(), find().Sources[0])
	g.Expect(siblings, err).To(ConsistOf(other))
}
