// Package kindname finds the kind that a word such as deploy or nodepools stands for, as kubectl does.
package kindname

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Discover lists a cluster's kinds. It may return some beside an error.
type Discover func() ([]*metav1.APIResourceList, error)

// builtIn holds Kubernetes' own short names, so that exports can be read without a cluster.
var builtIn = map[string]string{
	"cm": "ConfigMap", "crd": "CustomResourceDefinition", "cj": "CronJob", "deploy": "Deployment", "ds": "DaemonSet",
	"hpa": "HorizontalPodAutoscaler", "ing": "Ingress", "limits": "LimitRange", "netpol": "NetworkPolicy", "no": "Node", "ns": "Namespace",
	"pc": "PriorityClass", "pdb": "PodDisruptionBudget", "po": "Pod", "pv": "PersistentVolume", "pvc": "PersistentVolumeClaim",
	"quota": "ResourceQuota", "rc": "ReplicationController", "rs": "ReplicaSet", "sa": "ServiceAccount", "sc": "StorageClass",
	"sts": "StatefulSet", "svc": "Service",
}

// Expand replaces the word before a name's first slash with its kind. A word that is unknown stays, as the
// audit log also holds kinds that the cluster has lost. discover is nil where there is no cluster.
func Expand(name string, discover Discover) string {
	word, rest, found := strings.Cut(name, "/")
	if !found {
		return name
	}
	if kind := kindOf(strings.ToLower(word), discover); kind != "" && !strings.EqualFold(kind, word) {
		return kind + "/" + rest
	}
	return name
}

func kindOf(word string, discover Discover) string {
	for short, kind := range builtIn {
		if plural, singular := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: kind}); slices.Contains([]string{short, singular.Resource, plural.Resource}, word) {
			return kind
		}
	}
	if discover == nil {
		return ""
	}
	// One aggregated API that is down must not hide the other groups.
	lists, _ := discover()
	word, group, _ := strings.Cut(word, ".")
	byShortName := ""
	for _, list := range lists {
		version, err := schema.ParseGroupVersion(list.GroupVersion)
		if err != nil || group != "" && group != version.Group && group != version.Version+"."+version.Group {
			continue
		}
		for _, resource := range list.APIResources {
			if word == resource.Name || word == resource.SingularName || strings.EqualFold(word, resource.Kind) {
				return resource.Kind
			} else if byShortName == "" && slices.Contains(resource.ShortNames, word) {
				byShortName = resource.Kind
			}
		}
	}
	return byShortName
}
