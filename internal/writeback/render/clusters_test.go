package render

import (
	"strings"
	"testing"
)

func TestClusterSelection(t *testing.T) {
	const (
		rootSync = "{apiVersion: configsync.gke.io/v1beta1, kind: RootSync, spec: {sourceFormat: unstructured, git: {repo: 'https://git.example/org/apps'}}}"
		registry = `{apiVersion: clusterregistry.k8s.io/v1alpha1, kind: Cluster, metadata: {name: eu, labels: {tier: prod, region: eu}}}
---
{apiVersion: clusterregistry.k8s.io/v1alpha1, kind: Cluster, metadata: {name: us, labels: {tier: prod, region: us}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: american, annotations: {configsync.gke.io/cluster-name-selector: us}}}
`
	)
	selector := func(name, text string) string {
		return "---\n{apiVersion: configmanagement.gke.io/v1, kind: ClusterSelector, metadata: {name: " + name + "}, spec: {selector: {" + text + "}}}\n"
	}
	tree := files{"registry.yaml": registry + selector("prod", "matchLabels: {tier: prod}") + selector("europe", "matchLabels: {region: eu}") +
		selector("not-us", "matchExpressions: [{key: region, operator: NotIn, values: [us]}]")}.tree(t)
	annotated := func(key, value string) string { return "annotations: {" + key + ": " + value + "}" }
	for name, c := range map[string]struct{ metadata, cluster, want string }{
		"by name":                 {annotated(clusterNameSelector, "EU"), "eu", "here"},
		"by several names":        {annotated(clusterNameSelector, "'lab, eu'"), "eu", "here lab"},
		"by another name":         {annotated(clusterNameSelector, "us"), "eu", "us"},
		"by labels":               {annotated(clusterLabelSelector, "europe"), "eu", "here"},
		"by shared labels":        {annotated(clusterLabelSelector, "prod"), "eu", "here us"},
		"by others' labels":       {annotated(clusterLabelSelector, "europe"), "us", "eu"},
		"by a missing label":      {annotated(clusterLabelSelector, "not-us"), "eu", "here " + unlisted},
		"by its namespace":        {"namespace: american", "eu", "us"},
		"without a selector":      {"", "eu", "here us"},
		"on a nameless cluster":   {annotated(clusterNameSelector, "eu"), "", "here eu"},
		"local":                   {annotated("config.kubernetes.io/local-config", "'true'"), "eu", ""},
		"not local":               {annotated("config.kubernetes.io/local-config", "'false'"), "eu", "here us"},
		"by an unknown selector":  {annotated(clusterLabelSelector, "asia"), "eu", "error"},
		"by both names and label": {annotated(clusterLabelSelector, "prod, "+clusterNameSelector+": eu"), "eu", "error"},
	} {
		output := attempt(t, &Renderer{Cluster: c.cluster}, tree.With("a.yaml", []byte(configMapText("a, "+c.metadata, ""))), rootSync)
		var got []string
		if output.Sources[0].Err != nil {
			got = []string{"error"}
		} else if object := output.Objects[0]; object.File == "a.yaml" {
			if got = object.Clusters; !object.Excluded {
				got = append([]string{"here"}, got...)
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q (%v), want %q", name, got, output.Sources[0].Err, c.want)
		}
	}
}
